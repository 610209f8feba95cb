//! How Helm cuts a template's output into documents, and the order in which it prints them.

use serde_json::Value as Json;

use super::Helm;
use super::load::Definition;
use crate::error::{Error, Result};
use crate::manifest::{self, Fields, HELM_HOOK, Object, Origin, Section};
use crate::source::{Manner, Printed, PrintedManifest, Request};

const EVENTS: &str = "pre-install post-install pre-delete post-delete pre-upgrade post-upgrade pre-rollback post-rollback test test-success";

/// What Helm takes for one manifest. It may hold only comments, or more than one YAML document.
pub struct Document {
    /// Its text, unless that is what its only object has below the header.
    content: Option<String>,
    place: Place,
    pub objects: Vec<Object>,
}

/// What Helm sorts a manifest by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    section: Section,
    rank: usize,
    kind: String,
    file: std::sync::Arc<str>,
    is_test: bool,
}

pub fn header(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return ["# Source: ", name, "\n"].concat();
    }
    format!("# Source: {}\n", name.replace(char::is_control, " "))
}

/// The offset and text of each manifest. Helm cuts at any line that starts with `---`, unless it follows another.
pub fn cut(output: &str, helm: Helm) -> impl Iterator<Item = (usize, &str)> {
    let is_space = |character: char| character.is_ascii_whitespace();
    let output = if helm.trims_output { output.trim_end() } else { output };
    let mut rest = output.trim_start();
    rest = rest.strip_prefix("---").map_or(rest, |after| after.trim_start_matches(is_space));
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let (piece, after) = match memchr::memmem::find(rest.as_bytes(), b"\n---") {
                Some(at) => {
                    (rest[..at].trim_end_matches(is_space), rest[at + 4..].trim_start_matches(is_space))
                }
                None => (rest, ""),
            };
            let offset = output.len() - rest.trim_start().len();
            rest = after;
            if !piece.trim().is_empty() {
                return Some((offset, piece.trim_start()));
            }
        }
        None
    })
}

/// One of the pieces that `cut` gives, with a line feed after it.
pub fn read(content: &str, origin: &Origin) -> Result<Option<Document>> {
    crate::limits::hold(size_of::<Document>())?;
    let header = header(&origin.name);
    let mut objects = manifest::documents(content, &header, origin)?;
    objects.iter().try_for_each(check_head)?;
    // Helm drops a hook of an event that it does not know.
    let Some(place) = place(objects.first().map_or(&Json::Null, |object| &object.body), origin) else {
        return Ok(None);
    };
    objects.iter_mut().for_each(|object| object.origin.section = place.section);
    let is_held = matches!(&objects[..], [only] if only.text.strip_prefix(&header) == Some(content));
    Ok(Some(Document { content: (!is_held).then(|| content.to_owned()), place, objects }))
}

fn check_head(object: &Object) -> Result<()> {
    let (body, is_scalar) = (&object.body, |value: &Json| !value.is_array() && !value.is_object());
    let is_map = |value: &Json| value.is_object() || value.is_null();
    let annotations = object.annotations();
    let (pointer, expected) = if !is_map(body) {
        ("", "a document must be a map of keys to values")
    } else if !is_scalar(&body["kind"]) || !is_scalar(&body["apiVersion"]) {
        ("/kind", "`apiVersion` and `kind` must be strings")
    } else if !is_map(&body["metadata"]) {
        ("/metadata", "`metadata` must be a map")
    } else if !is_scalar(&body["metadata"]["name"]) {
        ("/metadata/name", "`name` must be a string")
    } else if !is_map(annotations) || !annotations.entries().all(|(_, value)| is_scalar(value)) {
        ("/metadata/annotations", "`annotations` must be a map of strings")
    } else {
        return Ok(());
    };
    Err(Error::new(expected).at(&object.origin.path, object.line(pointer)))
}

fn place(body: &Json, origin: &Origin) -> Option<Place> {
    let hook = body["metadata"]["annotations"].get(HELM_HOOK).map(|events| events.scalar().to_lowercase());
    let events = || hook.iter().flat_map(|events| events.split(',')).map(str::trim);
    let kind = body["kind"].scalar();
    events().all(|event| EVENTS.split(' ').any(|known| known == event)).then(|| Place {
        section: if hook.is_some() { Section::Hooks } else { Section::Manifests },
        rank: manifest::install_rank(&kind).unwrap_or(usize::MAX),
        kind,
        file: origin.name.clone(),
        is_test: events().any(|event| event.starts_with("test")),
    })
}

fn arrange<T>(mut placed: Vec<(Place, T)>, request: &Request) -> Vec<(Place, T)> {
    placed.retain(|(place, _)| {
        !(request.no_hooks && place.section == Section::Hooks || request.skip_tests && place.is_test)
    });
    if request.helm.sorts_webhooks_as_unknown {
        for (place, _) in placed.iter_mut().filter(|(place, _)| place.kind.ends_with("WebhookConfiguration"))
        {
            place.rank = usize::MAX;
        }
    }
    placed.sort_by(|(a, _), (b, _)| {
        (a.section, a.rank, &a.kind, &a.file).cmp(&(b.section, b.rank, &b.kind, &b.file))
    });
    placed
}

pub fn arrange_objects(files: Vec<Vec<Object>>, request: &Request) -> Result<Vec<Object>> {
    let place_of = |object: &Object| {
        // A List is sorted as a whole, and its items are no hooks whatever they say.
        let list = object.list.as_ref().map(|list| serde_json::json!({ "kind": list.kind }));
        place(list.as_ref().unwrap_or(&object.body), &object.origin)
    };
    let placed = files.into_iter().flatten().filter_map(|object| Some((place_of(&object)?, object)));
    let mut objects: Vec<Object> =
        arrange(placed.collect(), request).into_iter().map(|(_, object)| object).collect();
    // Helm trims the end of the last manifest, which a block scalar there can feel.
    if let Some(last) = objects.iter_mut().rfind(|object| object.origin.section == Section::Manifests) {
        let trimmed = last.text.trim_end().len();
        let is_felt =
            last.text[trimmed..].contains(' ') || last.text.contains("|+") || last.text.contains(">+");
        last.text.replace_range(trimmed.., "\n");
        if is_felt && let Some(again) = manifest::documents(&last.text, "", &last.origin)?.pop() {
            last.body = again.body;
        }
    }
    Ok(objects)
}

pub fn print_as_helm(
    definitions: &[Definition],
    documents: Vec<Document>,
    request: &Request,
) -> Result<Printed> {
    let print = |file: &str, section: Section, content: &[&str]| PrintedManifest {
        text: ["---\n", &header(file), &content.concat()].concat(),
        file: file.to_owned(),
        section,
    };
    let mut manifests = Vec::new();
    for file in definitions {
        manifests.push(print(
            &file.name,
            Section::Definitions,
            &[crate::source::text::as_text(file.content.read()?, &file.path)?, "\n"],
        ));
    }
    let placed = documents.into_iter().map(|Document { content, place, objects }| {
        let content = content.unwrap_or_else(|| objects[0].text[header(&place.file).len()..].to_owned());
        (place, content)
    });
    let documents = arrange(placed.collect(), request);
    manifests.extend(documents.iter().map(|(place, content)| print(&place.file, place.section, &[content])));
    Ok(Printed { manifests, manner: Manner::Helm })
}
