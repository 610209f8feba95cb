//! Differences that the user does not want to see.

use std::str::FromStr;

use json_patch::jsonptr::Pointer;
use serde_json::Value as Json;

use super::Pair;

/// `Kind/name` or `Kind/name:/json/pointer`. A `*` stands for any kind, key or index, or for the end of a name.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Ignore {
    kind: String,
    name: String,
    steps: Vec<String>,
}

impl FromStr for Ignore {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected Kind/name or Kind/name:/json/pointer";
        let (object, pointer) =
            text.find(":/").map_or((text, ""), |colon| (&text[..colon], &text[colon + 1..]));
        let (kind, name) = object.split_once('/').ok_or(FORM)?;
        let steps = Pointer::parse(pointer)
            .map_err(|_| FORM)?
            .tokens()
            .map(|step| step.decoded().into_owned())
            .collect();
        Ok(Self { kind: kind.to_lowercase(), name: name.to_owned(), steps })
    }
}

impl TryFrom<String> for Ignore {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == text, |start| text.starts_with(start))
}

impl Ignore {
    /// Takes the field out of both sides. Returns whether the whole object is ignored.
    pub(super) fn apply(&self, pair: &mut Pair) -> bool {
        if !fits(&self.kind, &pair.identity.kind.to_lowercase()) || !fits(&self.name, &pair.identity.name) {
            return false;
        }
        pair.before.iter_mut().chain(&mut pair.after).for_each(|side| remove(side, &self.steps));
        self.steps.is_empty()
    }
}

/// A map that this empties goes too, as it would differ from one that was never there.
fn remove(value: &mut Json, steps: &[String]) {
    let Some((step, rest)) = steps.split_first() else { return };
    match value {
        Json::Object(fields) => fields.retain(|key, inner| {
            let is_named = fits(step, key);
            if is_named {
                remove(inner, rest);
            }
            !is_named || !(rest.is_empty() || inner.as_object().is_some_and(serde_json::Map::is_empty))
        }),
        Json::Array(items) => {
            let named = items.iter_mut().enumerate().filter(|(index, _)| fits(step, &index.to_string()));
            named.for_each(|(_, item)| if rest.is_empty() { *item = Json::Null } else { remove(item, rest) });
        }
        _ => {}
    }
}
