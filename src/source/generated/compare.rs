//! Marks the fields in which the runs of a file differ.

use serde_json::Value as Json;

use super::Runs;
use super::explain::Explainer;
use crate::error::{Error, Result};
use crate::manifest::{Fields, Object, child, is_name, metadata_key};
use crate::secrets::recipe::Expr;

/// `others` has the file's objects in each later run. Returns how many runs it takes to be sure of the marks, or `None`
/// where it does not matter how any of the fields is made.
pub(super) fn mark(
    objects: &mut [Object],
    others: &[&[Object]],
    explainer: &Explainer<'_>,
) -> Result<Option<Runs>> {
    if let Some(other) = others.iter().find(|other| other.len() != objects.len()) {
        let Some(first) = objects.first_mut() else {
            let error = Error::new(
                "a generated value decides whether this template prints anything, so no two renders would agree",
            );
            return Err(error.at(&other[0].origin.path, other[0].line("")));
        };
        first.generated = vec![(String::new(), Expr::Unknown)];
        return Ok(None);
    }
    let mut needs = None;
    for (index, object) in objects.iter_mut().enumerate() {
        if others.iter().all(|other| other[index].text == object.text) {
            continue;
        }
        let twins = [&*object].into_iter().chain(others.iter().map(|other| &other[index]));
        let bodies = twins.map(Object::whole).collect::<Result<Vec<_>>>()?;
        let mut marks = Vec::new();
        for (pointer, values) in differences(bodies.iter().map(AsRef::as_ref).collect()) {
            if values.iter().any(|value| value.is_object() || value.is_array()) {
                marks.push((pointer, Expr::Unknown));
                continue;
            }
            let texts = Vec::from_iter(values.iter().map(|value| value.scalar()));
            let is_encoded = (object.is_secret() && pointer.starts_with("/data/"))
                || pointer.starts_with("/binaryData/")
                || pointer.ends_with("/caBundle");
            let made = if is_encoded { explainer.encoded(&texts) } else { explainer.text(&texts) };
            // Nothing is ever made from the expression of a name or an annotation.
            if metadata_key(&pointer).is_none() && !is_name(&pointer) {
                needs = needs.max(Some(made.needs));
            }
            marks.push((pointer, made.expr));
        }
        drop(bodies);
        object.generated = marks;
    }
    Ok(needs)
}

/// `others` were rendered with altered answers from `lookup`.
pub fn mark_looked_up(objects: &mut [Object], others: &[Object]) -> Result<()> {
    let is_alike = objects.len() == others.len();
    for (index, object) in objects.iter_mut().enumerate() {
        let twin = if is_alike {
            others.get(index)
        } else {
            others.iter().find(|other| other.to_string() == object.to_string())
        };
        if let Some(other) = twin.filter(|other| other.text != object.text) {
            let (first, second) = (object.whole()?, other.whole()?);
            let pointers =
                differences(vec![&first, &second]).into_iter().map(|(pointer, _)| pointer).collect();
            object.looked_up = pointers;
        }
    }
    Ok(())
}

/// The pointer of each smallest part in which some trees differ, and that part of each.
pub fn differences(trees: Vec<&Json>) -> Vec<(String, Vec<&Json>)> {
    let mut found = Vec::new();
    if trees.iter().any(|tree| *tree != trees[0]) {
        add_differences(trees, String::new(), &mut found);
    }
    found
}

fn add_differences<'a>(trees: Vec<&'a Json>, pointer: String, found: &mut Vec<(String, Vec<&'a Json>)>) {
    let has_shape_of_first = |other: &&Json| match (trees[0], other) {
        (Json::Object(first), Json::Object(other)) => {
            first.len() == other.len() && first.keys().all(|key| other.contains_key(key))
        }
        (Json::Array(first), Json::Array(other)) => first.len() == other.len(),
        _ => false,
    };
    if !trees[1..].iter().all(has_shape_of_first) {
        found.push((pointer, trees));
        return;
    }
    for (key, first) in trees[0].entries() {
        if trees[1..].iter().any(|tree| tree[key] != *first) {
            add_differences(trees.iter().map(|tree| &tree[key]).collect(), child(&pointer, key), found);
        }
    }
    for (at, first) in trees[0].items().iter().enumerate() {
        if trees[1..].iter().any(|tree| tree[at] != *first) {
            add_differences(trees.iter().map(|tree| &tree[at]).collect(), child(&pointer, at), found);
        }
    }
}
