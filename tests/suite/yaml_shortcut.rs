//! The shortcut for common YAML must agree with the parser on every text.

use proptest::prelude::*;
use trueup::yaml::{Node, Reader};

use crate::support::runner;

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
    let read = |reader: Reader<'_>| {
        let mut reader = reader.hollowing("h");
        let documents = std::iter::from_fn(|| reader.next_document().transpose()).map(|document| {
            let mut root = document.map_err(|error| error.to_string())?.root;
            trim_spans(&mut root, text);
            Ok(format!("{root:?}"))
        });
        documents.collect::<Result<Vec<_>, String>>()
    };
    assert_eq!(read(Reader::new(text)), read(Reader::new(text).without_shortcut()), "{text:?}");
}

#[test]
fn the_shortcut_agrees_with_the_parser() {
    let starts = vec![
        "a:", "a: ", "b: ", "h: ", "- ", "- ", "-", "- a: ", "- - ", "\"q\": ", "'s' : ", "1: ", "y: ",
        "<<: ", "", "", "# ", "? ",
    ];
    let parts = vec![
        "x",
        "x y",
        " ",
        "1",
        "0x1F",
        "~",
        "no",
        "-1",
        ".inf",
        "a:b",
        ": ",
        " #c",
        "#",
        "|",
        "|",
        "|-",
        "|+",
        ">",
        ">-",
        ">+",
        "|2",
        "\"",
        "'",
        "\"d\\n\"",
        "'it''s'",
        "\\",
        "\\ ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "[a, 'b']",
        "{k: v, \"j\":1}",
        "[]",
        "{}",
        "&x ",
        "*x",
        "!!str ",
        "\t",
        "é",
        "\u{85}",
        "\r",
        "---",
        "...",
        "-",
        "%",
    ];
    let line = (
        0..4usize,
        proptest::sample::select(starts),
        proptest::collection::vec(proptest::sample::select(parts), 0..3),
    );
    let line = line.prop_map(|(indent, start, parts)| {
        format!("{}{start}{}", " ".repeat([0, 0, 2, 4][indent]), parts.concat())
    });
    let text = (proptest::collection::vec(line, 1..6), any::<bool>())
        .prop_map(|(lines, ends)| lines.join("\n") + if ends { "\n" } else { "" });
    runner(20_000)
        .run(&text, |text| {
            assert_agreement(&text);
            assert_agreement(&format!("top:\n  k: {text}"));
            Ok(())
        })
        .unwrap();
}
