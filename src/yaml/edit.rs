//! Applies a JSON patch to YAML text, keeping the comments and layout around the change.

use std::ops::Range;

use json_patch::PatchOperation;
use serde_json::{Value as Json, json};

use super::{Node, read_first, write_json};

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error(transparent)]
    Yaml(#[from] super::Error),
    #[error(transparent)]
    Patch(#[from] json_patch::PatchError),
}

/// The patched text and its value. Where lines cannot simply be added and removed (flow style, aliases),
/// the document is written anew below its opening comments.
pub fn patch_text(text: &str, operations: &[PatchOperation]) -> Result<(String, Json), PatchError> {
    let root = read_first(text)?;
    let spliced = splice(text, &root, operations);
    let mut wanted = root.into_json();
    json_patch::patch(&mut wanted, operations)?;
    let faithful = |edited: &String| read_first(edited).is_ok_and(|node| node.into_json() == wanted);
    let patched = spliced.filter(faithful).unwrap_or_else(|| {
        let comments: String = text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
        comments + &write_json(&wanted)
    });
    Ok((patched, wanted))
}

fn splice(text: &str, root: &Node<'_>, operations: &[PatchOperation]) -> Option<String> {
    let mut edits =
        operations.iter().map(|operation| edit(text, root, operation)).collect::<Option<Vec<_>>>()?;
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut out, mut copied) = (String::with_capacity(text.len() + 128), 0);
    for (range, replacement) in edits {
        out += text.get(copied..range.start)?;
        out += &replacement;
        copied = range.end;
    }
    Some(out + text.get(copied..)?)
}

fn edit(text: &str, root: &Node<'_>, operation: &PatchOperation) -> Option<(Range<usize>, String)> {
    let value = match operation {
        PatchOperation::Add(add) => Some(&add.value),
        PatchOperation::Replace(replace) => Some(&replace.value),
        PatchOperation::Remove(_) => None,
        _ => return None,
    };
    let (parent, key) = operation.path().split_back()?;
    let parent = parent.tokens().try_fold(root, |node, step| node.child(&step.decoded()))?;
    let Node::Map(entries) = parent else { return None };
    let existing = parent.entry(&key.decoded());
    let span = &existing.or(entries.last())?.span;
    let line_start = text.get(..span.start)?.rfind('\n').map_or(0, |newline| newline + 1);
    let lead = &text[line_start..span.start];
    if !lead.bytes().all(|byte| byte == b' ' || byte == b'-') {
        return None;
    }
    let content_end = text.get(..span.end)?.trim_end().len();
    let line_end = text[content_end..].find('\n').map(|newline| content_end + newline + 1)?;
    let lines = value.map(|value| write_json(&json!({ key.decoded(): value }))).unwrap_or_default();
    let indent = " ".repeat(lead.len());
    let lines: String = lines.split_inclusive('\n').flat_map(|line| [&indent, line]).collect();
    match existing {
        None => Some((line_end..line_end, lines)),
        Some(_) if value.is_some() => Some((span.start..line_end, lines[lead.len()..].to_owned())),
        Some(_) => Some((line_start..line_end, lines)),
    }
}
