//! The parts of a field that may not be printed.

use std::ops::Range;

use serde_json::Value as Json;

use crate::manifest::{Fields, GeneratedNames, Object, Provenance, Release};
use crate::rules::Policy;
use crate::secrets::credential::{base64_word, stand_ins};
use crate::secrets::delivery::Destination;
use crate::secrets::recipe::{Expr, Generator, Step};

pub struct Hidden {
    /// With the real credentials, and with stand-ins for what is generated.
    pub text: String,
    /// Where the given credentials stand in it.
    pub given: Vec<Range<usize>>,
    /// How all of it is made, if some of it is generated.
    pub expr: Option<Expr>,
    pub provenance: Provenance,
}

pub struct Finder<'a> {
    release: &'a Release,
    policy: &'a Policy,
    names: GeneratedNames<'a>,
}

pub fn is_scalar(value: &Json) -> bool {
    !value.is_object() && !value.is_array()
}

impl<'a> Finder<'a> {
    pub fn new(release: &'a Release, policy: &'a Policy) -> Self {
        Self { release, policy, names: GeneratedNames::of(release) }
    }

    /// Whether an object may have anything to move.
    pub fn looks_at(&self, object: &Object) -> bool {
        !(object.given.is_empty() && object.generated.is_empty())
            && object.is_built_in()
            && !self.policy.drops(object)
    }

    /// `None` for a field that can be printed, or that nobody could make in the cluster.
    pub fn at(&self, object: &Object, pointer: &str) -> Option<Hidden> {
        let is_for_git = self.policy.routes.destination == Destination::Git;
        let shown = object.body.pointer(pointer).filter(|value| is_scalar(value))?;
        let given = object.given_at(pointer).filter(|field| is_for_git && !field.is_hashed);
        let expr = object.expr_at(pointer).filter(|expr| !self.names.is_reference(shown.text(), expr));
        if (given.is_none() && expr.is_none()) || self.policy.is_harmless(object, pointer) {
            return None;
        }
        let steps = &self.release.steps;
        let can_be_made = |expr: &Expr| {
            expr.is_known()
                && expr.steps(steps).iter().all(|step| steps[*step].arguments.iter().all(Expr::is_known))
        };
        if !expr.is_none_or(can_be_made) || !given.is_none_or(|field| is_scalar(&field.real)) {
            return None;
        }
        let text = given.map_or(shown, |field| &field.real).scalar();
        // With --render-sensitive nothing has told where the given credentials are.
        let may_hold_given = given.is_some() || (!is_for_git && !self.release.credentials.is_empty());
        let may_print = !may_hold_given && expr.is_some_and(|expr| is_printable(expr, steps));
        Some(Hidden {
            given: given.map(|field| given_spans(&field.public.scalar(), &text)).unwrap_or_default(),
            expr: expr.cloned(),
            provenance: match given {
                Some(_) => Provenance::Credential,
                None if may_print => Provenance::Printable,
                None => Provenance::Given,
            },
            text,
        })
    }
}

/// Whether an expression spells out nothing but what the field showed around its generated parts. The input of a
/// hash may be a whole Secret.
fn is_printable(expr: &Expr, steps: &[Step]) -> bool {
    match expr {
        Expr::Output(step, _) => {
            matches!(steps[*step].generator, Generator::Now | Generator::SecretKey)
                || steps[*step].is_public(steps)
        }
        Expr::Call(_, arguments) if expr.is_hash() => {
            !arguments[0].is_composite() && is_printable(&arguments[0], steps)
        }
        other => other.parts().iter().all(|part| is_printable(part, steps)),
    }
}

/// The places of `real` that `public` does not show. They are cut by the public text, so that the rest says nothing
/// about the credentials, not even a first letter that they share with their stand-ins.
fn given_spans(public: &str, real: &str) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for place in stand_ins(public) {
        parts.extend([Expr::Text(public[start..place.start].to_owned()), Expr::Unknown]);
        start = place.end;
    }
    parts.push(Expr::Text(public[start..].to_owned()));
    parts.retain(|part| part.as_text() != Some(""));
    if let Some(spans) = Expr::Join(parts.into()).spans(real).filter(|spans| !spans.is_empty()) {
        return spans.into_iter().map(|(span, _)| span).collect();
    }
    // The credential was encoded on its way.
    let length = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(first, second)| first == second).map(|(first, _)| first.len_utf8()).sum()
    };
    let before = length(&mut public.chars().zip(real.chars()));
    let after = length(&mut public[before..].chars().rev().zip(real[before..].chars().rev()));
    let word = base64_word(public, before..public.len() - after);
    Vec::from_iter(Some(word.start..real.len() - (public.len() - word.end)))
}
