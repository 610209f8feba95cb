use std::collections::BTreeSet;

use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::manifest::{Fields, Object, names_credential};
use crate::secrets::delivery::Destination;
use crate::secrets::recipe::{Expr, Generator};

pub const RULE: Rule = Rule {
    id: "generated-value",
    level: Level::Error,
    role: Role::Render("printed a fixed value in place of a random one in"),
    summary: "A random value stands outside a Secret",
    risk: "The field changes at each sync. A render prints a fixed stand-in in a name, label or annotation, \
        which is only a warning. Anyone can compute a stand-in, so anywhere else the render is refused.",
    remedy: "Move a credential into a Secret, and take anything else from a value. If the field is no secret, \
        declare it `harmless`.",
    before: "kind: ConfigMap
metadata: {name: app}
data:
  clusterId: {{ uuidv4 }}",
    after: "kind: ConfigMap
metadata: {name: app}
data:
  clusterId: {{ .Values.clusterId | quote }}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let release = subject.release;
    if subject.policy.routes.destination == Destination::HelmRelease {
        return Vec::new();
    }
    let keys = subject.withheld.iter().flat_map(|withheld| &withheld.keys);
    let in_secrets: BTreeSet<usize> =
        keys.filter_map(|key| key.expr).flat_map(|expr| expr.steps(&release.steps)).collect();
    let names = release
        .objects
        .iter()
        .filter_map(|object| Some((object.name(), object.expr_at("/metadata/name")?.steps(&release.steps))));
    let judge = Judge { subject, in_secrets, names: names.collect() };
    let mut findings = Vec::new();
    for (index, object) in
        release.each().filter(|(_, object)| !object.generated.is_empty() && !subject.policy.drops(object))
    {
        let bundles: Vec<String> = object.clients().iter().map(|client| client.bundle_pointer()).collect();
        let is_secret_key = |pointer: &str| {
            object.is_secret() && (pointer.starts_with("/data/") || pointer.starts_with("/stringData/"))
        };
        for (pointer, expr) in object
            .generated
            .iter()
            .filter(|(pointer, _)| !bundles.contains(pointer) && !is_secret_key(pointer))
        {
            findings.push(match judge.objection(object, pointer, expr) {
                Some(objection) => Finding::new(index, pointer, objection).fixed_by(Fix::Refuse),
                None => Finding::new(index, pointer, "has a field that changes on every run of Helm")
                    .at_level(Level::Warning),
            });
        }
    }
    findings
}

struct Judge<'a> {
    subject: &'a Subject<'a>,
    /// The steps that withheld Secrets are made from.
    in_secrets: BTreeSet<usize>,
    /// Each generated name, and its steps.
    names: Vec<(&'a str, BTreeSet<usize>)>,
}

impl Judge<'_> {
    fn objection(&self, object: &Object, pointer: &str, expr: &Expr) -> Option<&'static str> {
        let steps = &self.subject.release.steps;
        let Some(value) =
            object.body.pointer(pointer).filter(|value| !value.is_object() && !value.is_array())
        else {
            return Some("has keys or items that depend on a generated value");
        };
        let shown = expr.steps_shown(steps);
        let is_secret = |step: &usize| {
            steps[*step].generator != Generator::Now
                && (self.in_secrets.contains(step) || steps[*step].generator.makes_credential())
        };
        if shown.as_ref().is_some_and(|shown| shown.iter().any(is_secret))
            || self.repeats_hashed_key(&value.scalar(), expr)
        {
            return Some("holds a generated credential, which belongs only in a Secret");
        }
        if self.subject.policy.is_harmless(object, pointer) {
            return None;
        }
        let named = self.names.iter().filter(|(name, _)| value.text().contains(name));
        let of_names: BTreeSet<usize> = named.flat_map(|(_, steps)| steps).copied().collect();
        let refers_to_name =
            expr.is_known() && !of_names.is_empty() && expr.steps(steps).is_subset(&of_names);
        let is_safe = match pointer
            .rsplit_once("/metadata/")
            .map(|(_, field)| field.split_once('/').unwrap_or((field, "")))
        {
            _ if refers_to_name => true,
            Some(("name" | "generateName" | "labels" | "annotations", key)) => match shown {
                Some(shown) => {
                    !sounds_secret(key) || shown.iter().all(|step| steps[*step].generator == Generator::Now)
                }
                None => {
                    self.in_secrets.is_empty()
                        && !sounds_secret(key)
                        && !steps.iter().any(|step| step.generator.makes_credential())
                }
            },
            _ => false,
        };
        (!is_safe)
            .then_some("holds a generated value, for which trueup could print only one that anyone can guess")
    }

    /// A hash hides what it was taken of, unless the hash is itself what the Secret holds.
    fn repeats_hashed_key(&self, text: &str, expr: &Expr) -> bool {
        let keys = self.subject.withheld.iter().flat_map(|withheld| &withheld.keys);
        let mut hashed = keys.filter(|key| {
            key.expr
                .is_some_and(|made| shares_hash(made, expr) || (key.content.len() >= 8 && !made.is_known()))
        });
        hashed.any(|key| {
            key.expr.is_some_and(Expr::is_known) || text.contains(&*String::from_utf8_lossy(&key.content))
        })
    }
}

fn hashes(expr: &Expr) -> Vec<&Expr> {
    if expr.is_hash() { vec![expr] } else { expr.parts().iter().flat_map(hashes).collect() }
}

fn shares_hash(first: &Expr, second: &Expr) -> bool {
    hashes(first).iter().any(|hash| hash.is_known() && hashes(second).contains(hash))
}

fn sounds_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    let is_trigger =
        ["checksum", "hash", "sha", "roll", "restart", "revision"].iter().any(|word| key.contains(word));
    (names_credential(&key) || key.ends_with("key")) && !is_trigger
}
