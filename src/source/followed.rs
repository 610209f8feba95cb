//! Says again how each generated field is made, after patches have moved it or copied it into other text.

use std::sync::Arc;

use data_encoding::BASE64;

use crate::encoding::decode_base64;
use crate::manifest::{Fields, Object};
use crate::secrets::recipe::Expr;

/// The stand-in text of each generated field, and how that text is made.
#[derive(Default)]
pub struct Marks(Vec<Mark>);

struct Mark {
    text: String,
    /// Of the decoded text, where the field is one that holds base64.
    expr: Expr,
    is_encoded: bool,
    /// Two short stand-ins can be the same by chance. The field that has not moved then keeps its own.
    place: (String, String),
}

fn is_encoded(object: &Object, pointer: &str) -> bool {
    (object.is_secret() && pointer.starts_with("/data/")) || pointer.ends_with("/caBundle")
}

impl Mark {
    fn of_text(&self) -> Expr {
        if self.is_encoded { Expr::call("b64enc", self.expr.clone()) } else { self.expr.clone() }
    }
}

impl Marks {
    pub fn learn(&mut self, objects: &[Object]) {
        for object in objects {
            self.0.extend(object.generated.iter().filter_map(|(pointer, expr)| {
                let text = object
                    .body
                    .pointer(pointer)
                    .filter(|value| !value.is_object() && !value.is_array())?
                    .scalar();
                let place = (object.to_string(), pointer.clone());
                Some(Mark { text, expr: expr.clone(), is_encoded: is_encoded(object, pointer), place })
            }));
        }
    }

    /// Replaces each `Expr::Unknown` that a build left, where the field holds whole stand-ins.
    pub fn explain(&self, objects: &mut [Object]) {
        for object in objects {
            let mut generated = std::mem::take(&mut object.generated);
            for (pointer, expr) in generated.iter_mut().filter(|(_, expr)| *expr == Expr::Unknown) {
                if let Some(found) = self.find(object, pointer) {
                    *expr = found;
                }
            }
            object.generated = generated;
        }
    }

    fn find(&self, object: &Object, pointer: &str) -> Option<Expr> {
        let (text, is_encoded) = (object.body.pointer(pointer)?.scalar(), is_encoded(object, pointer));
        let same = Vec::from_iter(self.0.iter().filter(|mark| mark.text == text));
        let unmoved = same.iter().find(|mark| mark.place.1 == pointer && mark.place.0 == object.to_string());
        let of_text = match unmoved.or(same.first()) {
            Some(mark) if unmoved.is_none() && same.iter().any(|other| other.expr != mark.expr) => {
                return None;
            }
            Some(mark) if mark.is_encoded == is_encoded => return Some(mark.expr.clone()),
            Some(mark) => mark.of_text(),
            None => self.joined(&text)?,
        };
        let is_base64 = || decode_base64(text.as_bytes()).is_some_and(|bytes| BASE64.encode(&bytes) == text);
        if is_encoded { is_base64().then(|| Expr::call("b64dec", of_text)) } else { Some(of_text) }
    }

    /// The text as stand-ins with fixed text between them.
    fn joined(&self, mut rest: &str) -> Option<Expr> {
        let mut parts = Vec::new();
        let next = |rest: &str| {
            let found = self
                .0
                .iter()
                .filter(|mark| mark.text.len() >= 8)
                .filter_map(|mark| Some((rest.find(&mark.text)?, mark)));
            found.min_by_key(|(at, mark)| (*at, std::cmp::Reverse(mark.text.len())))
        };
        while let Some((at, mark)) = next(rest) {
            parts.extend((at > 0).then(|| Expr::Text(rest[..at].to_owned())));
            parts.push(mark.of_text());
            rest = &rest[at + mark.text.len()..];
        }
        parts.first()?;
        parts.extend((!rest.is_empty()).then(|| Expr::Text(rest.to_owned())));
        Some(Expr::Join(Arc::from(parts)))
    }
}
