//! A JSON or YAML document within a string, into which a replacement's path can lead.

use super::node::Node;
use super::parse;
use super::print::{self, JsonLayout};
use super::text::Text;
use crate::manifest::{Origin, Section};
use crate::yaml::{self, Layout};

/// `None` for a text that is empty or not YAML.
pub fn parse(text: &Text) -> Option<Node> {
    let origin = Origin::verbatim("", "", Section::Manifests, "".into());
    parse::tree(text, &origin).ok().filter(|_| !text.trim().is_empty())
}

/// The changed document, in the language of the text that it was read from.
pub fn write(document: &Node, original: &Text) -> Result<String, String> {
    let value = print::resolved(document)?;
    if original.trim_start().starts_with(['{', '[']) {
        let is_indented = original.contains('\n') && original.contains("  ");
        return print::go_json(&value, if is_indented { JsonLayout::Indented } else { JsonLayout::Compact });
    }
    Ok(yaml::write(&value, Layout::Plain).trim().to_owned())
}
