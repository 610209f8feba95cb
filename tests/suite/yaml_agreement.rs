//! Holds the shortcut for common YAML against the parser, for the tests and the fuzzer.

use trueup::yaml::{Node, Reader};

/// A block scalar's span may or may not take in the blank lines after it.
fn trim_spans(node: &mut Node<'_>, text: &str) {
    match node {
        Node::List(items) => items.iter_mut().for_each(|item| trim_spans(item, text)),
        Node::Map(entries) => entries.iter_mut().for_each(|entry| {
            entry.span.end = text[..entry.span.end].trim_end().len();
            trim_spans(&mut entry.value, text);
        }),
        _ => {}
    }
}

pub fn assert_agreement(text: &str) {
    // In `[a:]` the shortcut reads a text, as Helm does, and the parser reads a key.
    if [":,", ":]", ":}"].iter().any(|mark| text.contains(mark)) {
        return;
    }
    let read = |reader: Reader<'_>| {
        let mut reader = reader.hollowing("h");
        let documents = std::iter::from_fn(|| reader.next_document().transpose()).map(|document| {
            let mut document = document.map_err(|error| error.to_string())?;
            trim_spans(&mut document.root, text);
            Ok(format!("{} {:?}", document.span.start, document.root))
        });
        documents.collect::<Result<Vec<_>, String>>()
    };
    assert_eq!(read(Reader::new(text)), read(Reader::new(text).without_shortcut()), "{text:?}");
}
