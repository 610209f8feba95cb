//! Flux reads each stage with Kustomize, whose YAML is not Helm's.

use foldhash::HashSet;

use crate::error::Result;
use crate::manifest::Object;
use crate::yaml::{self, Node, Reader, Spelling};

/// Writes an object anew if Kustomize would refuse its text, or read it otherwise than Helm does.
pub fn respell(object: &mut Object) -> Result<()> {
    let document = Reader::new(&object.text).keeping_spelling().next_document();
    if matches!(&document, Ok(Some(document)) if is_misread(&document.root)) {
        let comments: String =
            object.text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
        object.text = comments + &yaml::write_json(&*object.whole()?);
        object.list = None;
    }
    Ok(())
}

fn is_misread(node: &Node<'_>) -> bool {
    match node {
        // To Kustomize `yes` is a string, and a date is a time.
        Node::Spelled(text, Spelling::Plain) => match yaml::resolve(text) {
            Some(Node::Bool(_)) => !["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)),
            Some(_) => false,
            None => yaml::is_timestamp(text),
        },
        Node::List(items) => items.iter().any(is_misread),
        Node::Map(entries) => {
            let mut keys = HashSet::default();
            entries.iter().any(|entry| !keys.insert(&entry.key) || is_misread(&entry.value))
        }
        _ => false,
    }
}
