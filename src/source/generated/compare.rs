//! Marks the fields in which two runs of a file differ.

use serde_json::Value as Json;

use super::explain::Explainer;
use crate::error::{Error, Result};
use crate::manifest::{Fields, Object, child};
use crate::secrets::recipe::Expr;

/// Without an explainer, a field that is newly found to differ is marked as unknown.
pub fn mark(objects: &mut [Object], others: &[Object], explainer: Option<&Explainer>) -> Result<()> {
    if objects.len() != others.len() {
        let Some(first) = objects.first_mut() else {
            let error = Error::new(
                "a generated value decides whether this template prints anything, so no two renders would agree",
            );
            return Err(error.at(&others[0].origin.path, others[0].line("")));
        };
        first.generated = vec![(String::new(), Expr::Unknown)];
        return Ok(());
    }
    for (object, other) in objects.iter_mut().zip(others).filter(|(object, other)| object.text != other.text)
    {
        let (mut found, first, second) = (Vec::new(), object.whole()?, other.whole()?);
        differences(&first, &second, "", &mut found);
        let is_encoded = |pointer: &str| {
            (object.is_secret() && pointer.starts_with("/data/")) || pointer.ends_with("/caBundle")
        };
        let explain = |(pointer, first, second): (String, &Json, &Json)| {
            let is_scalar = [first, second].iter().all(|value| !value.is_object() && !value.is_array());
            let expr = match explainer {
                Some(explainer) if is_scalar && is_encoded(&pointer) => {
                    explainer.encoded(&first.scalar(), &second.scalar())
                }
                Some(explainer) if is_scalar => {
                    explainer.text(first.scalar().as_bytes(), second.scalar().as_bytes())
                }
                _ => Expr::Unknown,
            };
            (pointer, expr)
        };
        let new: Vec<_> = found
            .into_iter()
            .filter(|(pointer, ..)| object.expr_at(pointer).is_none())
            .map(explain)
            .collect();
        object.generated.extend(new);
    }
    Ok(())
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
            let (mut found, first, second) = (Vec::new(), object.whole()?, other.whole()?);
            differences(&first, &second, "", &mut found);
            object.looked_up = found.into_iter().map(|(pointer, ..)| pointer).collect();
        }
    }
    Ok(())
}

fn differences<'a>(
    first: &'a Json,
    second: &'a Json,
    pointer: &str,
    found: &mut Vec<(String, &'a Json, &'a Json)>,
) {
    match (first, second) {
        (Json::Object(a), Json::Object(b))
            if a.len() == b.len() && a.keys().all(|key| b.contains_key(key)) =>
        {
            for (key, value) in a.iter().filter(|(key, value)| **value != b[*key]) {
                differences(value, &b[key], &child(pointer, key), found);
            }
        }
        (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
            for (index, (a, b)) in a.iter().zip(b).enumerate().filter(|(_, (a, b))| a != b) {
                differences(a, b, &child(pointer, index), found);
            }
        }
        _ if first != second => found.push((pointer.to_owned(), first, second)),
        _ => {}
    }
}
