//! Keeps what is known about a chart's fields true once an overlay has moved them, or copied them into other text.
//!
//! A build says which fields hold generated text, and the stand-ins in them say how each is made. For the credentials
//! that the user gave, the overlay is run a second time on the objects that show them, and the results are compared.

use std::sync::Arc;

use data_encoding::BASE64;
use foldhash::HashMap;

use super::generated::differences;
use crate::encoding::decode_base64;
use crate::error::Result;
use crate::kustomize::{Built, source_number};
use crate::manifest::{Fields, GivenField, Object, Provenance, secret_contents};
use crate::secrets::recipe::Expr;

/// A shorter stand-in could be part of a text by chance.
const TELLING_LENGTH: usize = 8;

/// The marks that objects had before an overlay.
#[derive(Default)]
pub struct Marks {
    generated: Vec<Mark>,
    /// How many objects have had generated fields.
    numbered: usize,
    /// Where a list's length, a map's keys or the number of objects is generated.
    shapes: Vec<(Home, String, Expr)>,
    given: Vec<(Home, GivenField)>,
    /// By the key and its content.
    provenance: HashMap<(Home, String, Vec<u8>), Provenance>,
}

/// An object's file and kind, which an overlay leaves as they are.
type Home = (Arc<str>, String);

fn home(object: &Object) -> Home {
    (object.origin.path.clone(), object.kind().to_owned())
}

struct Mark {
    /// The field with its stand-ins.
    text: String,
    /// Of the decoded text, where the field is one that holds base64.
    expr: Expr,
    is_encoded: bool,
    /// Two short stand-ins can be the same by chance. The field that has not moved then keeps its own.
    pointer: String,
    source: u8,
}

fn is_encoded(object: &Object, pointer: &str) -> bool {
    (object.is_secret() && pointer.starts_with("/data/")) || pointer.ends_with("/caBundle")
}

impl Mark {
    fn of_text(&self) -> Expr {
        if self.is_encoded { Expr::call("b64enc", self.expr.clone()) } else { self.expr.clone() }
    }
}

/// The objects with the real content in each field that depends on a credential.
pub fn revealed(objects: &[Object]) -> Result<Vec<Object>> {
    let mut objects = objects.to_vec();
    objects.iter_mut().try_for_each(|object| object.reveal(|_| true))?;
    Ok(objects)
}

impl Marks {
    pub fn learn(&mut self, objects: &[Object]) {
        for object in objects {
            for (pointer, expr) in &object.generated {
                let (pointer, expr) = (pointer.clone(), expr.clone());
                match object.body.pointer(&pointer).filter(|value| !value.is_object() && !value.is_array()) {
                    Some(value) => self.generated.push(Mark {
                        text: value.scalar(),
                        expr,
                        is_encoded: is_encoded(object, &pointer),
                        pointer,
                        source: source_number(self.numbered),
                    }),
                    None => self.shapes.push((home(object), pointer, expr)),
                }
            }
            self.numbered += usize::from(!object.generated.is_empty());
            self.given.extend(object.given.iter().map(|field| (home(object), field.clone())));
            if !object.is_secret() {
                continue;
            }
            for (key, content) in secret_contents(&object.body) {
                let own = object.provenance.get(key).copied().unwrap_or_default();
                let known = self.provenance.entry((home(object), key.to_owned(), content)).or_insert(own);
                if *known != own {
                    *known = Provenance::Given;
                }
            }
        }
    }

    /// Whether the overlay must be run on the [`revealed`] objects too.
    pub fn has_given(&self) -> bool {
        !self.given.is_empty()
    }

    /// `real` is what the overlay made of the revealed objects.
    pub fn restore(&self, built: &mut Built, real: Option<&[Object]>) -> Result<()> {
        for (index, object) in built.objects.iter_mut().enumerate() {
            self.restore_generated(object, &|pointer| {
                built.sources.get(&(index, pointer.to_owned())).copied()
            });
            if object.is_secret() {
                let known = secret_contents(&object.body).filter_map(|(key, content)| {
                    Some((key.to_owned(), *self.provenance.get(&(home(object), key.to_owned(), content))?))
                });
                object.provenance = known.collect();
            }
        }
        real.map_or(Ok(()), |real| self.restore_given(&mut built.objects, real))
    }

    fn restore_generated(&self, object: &mut Object, source_of: &dyn Fn(&str) -> Option<u8>) {
        let mut generated = std::mem::take(&mut object.generated);
        for (pointer, expr) in generated.iter_mut().filter(|(_, expr)| *expr == Expr::Unknown) {
            let source = source_of(pointer);
            let marks =
                self.generated.iter().filter(|mark| source.is_none_or(|source| mark.source == source));
            *expr = explain(&Vec::from_iter(marks), object, pointer).unwrap_or(Expr::Unknown);
        }
        for (place, shaped, expr) in &self.shapes {
            let is_within = |pointer: &str| {
                pointer.strip_prefix(shaped).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            // An empty collection has no scalar by which the build could have followed it.
            let is_empty = object
                .body
                .pointer(shaped)
                .is_some_and(|it| it.items().is_empty() && it.entries().next().is_none());
            if *place == home(object) && (is_empty || generated.iter().any(|(pointer, _)| is_within(pointer)))
            {
                generated.retain(|(pointer, _)| !is_within(pointer));
                generated.push((shaped.clone(), expr.clone()));
            }
        }
        object.generated = generated;
    }

    fn restore_given(&self, objects: &mut [Object], real: &[Object]) -> Result<()> {
        if objects.len() != real.len() {
            return Err("a credential decides which objects the patches select".into());
        }
        for (object, twin) in objects.iter_mut().zip(real) {
            let deciding =
                self.given.iter().filter(|(place, field)| field.pointer.is_empty() && *place == home(object));
            let mut given = Vec::from_iter(deciding.map(|(_, field)| field.clone()));
            if object.text != twin.text {
                let (public, real) = (object.whole()?, twin.whole()?);
                for (pointer, sides) in differences(vec![&public, &real]) {
                    let holds = |field: &&GivenField| {
                        !field.pointer.is_empty() && sides[0].scalar().contains(&field.public.scalar())
                    };
                    let held = Vec::from_iter(self.given.iter().map(|(_, field)| field).filter(holds));
                    given.push(GivenField {
                        pointer,
                        public: sides[0].clone(),
                        real: sides[1].clone(),
                        source: held.iter().find_map(|field| field.source.clone()),
                        is_hashed: !held.is_empty() && held.iter().all(|field| field.is_hashed),
                    });
                }
            }
            object.given = given;
        }
        Ok(())
    }
}

/// How the field at `pointer` is made, if it is one of the marked texts or is joined from them.
fn explain(marks: &[&Mark], object: &Object, pointer: &str) -> Option<Expr> {
    let (text, is_encoded) = (object.body.pointer(pointer)?.scalar(), is_encoded(object, pointer));
    let mut same = Vec::from_iter(marks.iter().copied().filter(|mark| mark.text == text));
    let is_unmoved = |mark: &&Mark| mark.pointer == pointer;
    if same.iter().any(is_unmoved) {
        same.retain(is_unmoved);
    }
    let of_text = match same.first() {
        Some(mark) if same.iter().any(|other| other.of_text() != mark.of_text()) => return None,
        Some(mark) if mark.is_encoded == is_encoded => return Some(mark.expr.clone()),
        Some(mark) => mark.of_text(),
        None => joined(marks, &text)?,
    };
    let is_base64 = || decode_base64(text.as_bytes()).is_some_and(|bytes| BASE64.encode(&bytes) == text);
    if is_encoded { is_base64().then(|| Expr::call("b64dec", of_text)) } else { Some(of_text) }
}

/// The text as whole stand-ins, with fixed text between them.
fn joined(marks: &[&Mark], mut rest: &str) -> Option<Expr> {
    let mut parts = Vec::new();
    let next = |rest: &str| {
        let telling = marks.iter().copied().filter(|mark| mark.text.len() >= TELLING_LENGTH);
        let found = telling.filter_map(|mark| Some((rest.find(&mark.text)?, mark)));
        found.min_by_key(|(at, mark)| (*at, std::cmp::Reverse(mark.text.len())))
    };
    while let Some((at, mark)) = next(rest) {
        if marks.iter().copied().any(|other| other.text == mark.text && other.of_text() != mark.of_text()) {
            return None;
        }
        if at > 0 {
            parts.push(Expr::Text(rest[..at].to_owned()));
        }
        parts.push(mark.of_text());
        rest = &rest[at + mark.text.len()..];
    }
    if parts.is_empty() {
        return None;
    }
    if !rest.is_empty() {
        parts.push(Expr::Text(rest.to_owned()));
    }
    Some(Expr::Join(Arc::from(parts)))
}
