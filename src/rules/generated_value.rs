use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::manifest::{Fields, GeneratedNames, Object, is_content, is_name, metadata_key};
use crate::rewrite::is_trigger;
use crate::secrets::credential::{mentions_credential, names_credential, names_trigger};
use crate::secrets::delivery::Destination;
use crate::secrets::recipe::{Expr, Generator};

pub const RULE: Rule = Rule {
    id: "generated-value",
    level: Level::Error,
    role: Role::Render("printed a fixed value in place of a random one in"),
    summary: "A random value stands outside a Secret",
    risk: "The field changes at each sync. In a name, label or annotation, a render prints a fixed stand-in, \
        which is only a warning. In a container's environment, arguments or command, or in a ConfigMap that pods \
        use, it moves the value to a Secret. Anyone can compute a stand-in, so anywhere else the render is refused.",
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
    if subject.policy.routes.destination == Destination::HelmRelease || release.steps.is_empty() {
        return Vec::new();
    }
    let (judge, mut findings) = (FieldJudge::new(subject), Vec::new());
    for (index, object) in
        release.each().filter(|(_, object)| !object.generated.is_empty() && !subject.policy.drops(object))
    {
        let bundles: HashSet<String> =
            object.clients().iter().map(|client| client.bundle_pointer()).collect();
        let is_secret_key =
            |pointer: &str| object.is_secret() && is_content(pointer) && pointer.matches('/').count() > 1;
        for (pointer, expr) in &object.generated {
            if bundles.contains(pointer) || is_secret_key(pointer) {
                continue;
            }
            findings.push(match judge.objection(object, pointer, expr) {
                Some(objection) => objection.refusal(index, pointer),
                None => Finding::new(index, pointer, "has a field that changes on every run of Helm")
                    .at_level(Level::Warning),
            });
        }
    }
    findings
}

enum Objection {
    Structure,
    Credential,
    Time,
    Guessable,
}

impl Objection {
    fn refusal(&self, index: usize, pointer: &str) -> Finding {
        let message = match self {
            Self::Structure => "has keys or items that depend on a generated value",
            Self::Credential => "holds a generated credential, which belongs only in a Secret",
            Self::Time => "holds the time, and a render that is the same on every run knows none",
            Self::Guessable => {
                "holds a generated value, for which trueup could print only one that anyone can guess"
            }
        };
        let finding = Finding::new(index, pointer, message).fixed_by(Fix::Refuse);
        let from_a_value = "most charts take this from a value or an existing Secret instead: set that";
        match self {
            Self::Structure | Self::Credential => finding.noting(from_a_value),
            Self::Time => finding.noting("to render it for a time of your choice, set SOURCE_DATE_EPOCH"),
            Self::Guessable => finding.noting(from_a_value).offering_harmless(),
        }
    }
}

/// Tells whether a stand-in may be printed in a generated field.
struct FieldJudge<'a> {
    subject: &'a Subject<'a>,
    /// The steps that withheld Secrets are made from.
    in_secrets: BTreeSet<usize>,
    /// Each hash that a withheld Secret holds, as its expression prints.
    hashes_in_secrets: HashSet<String>,
    /// The stand-ins of the keys whose making is not known.
    unexplained: Vec<String>,
    names: GeneratedNames<'a>,
    has_credential_step: bool,
}

impl<'a> FieldJudge<'a> {
    fn new(subject: &'a Subject<'a>) -> Self {
        let steps = &subject.release.steps;
        let mut judge = Self {
            subject,
            in_secrets: BTreeSet::new(),
            hashes_in_secrets: HashSet::default(),
            unexplained: Vec::new(),
            names: GeneratedNames::of(subject.release),
            has_credential_step: steps.iter().any(|step| step.generator.makes_credential()),
        };
        for key in subject.withheld.iter().flat_map(|withheld| &withheld.keys) {
            let Some(expr) = key.expr else { continue };
            judge.in_secrets.extend(expr.steps(steps));
            judge.hashes_in_secrets.extend(hashes(expr).into_iter().map(|hash| format!("{hash:?}")));
            if !expr.is_known() && key.content.len() >= 8 {
                judge.unexplained.push(String::from_utf8_lossy(&key.content).into_owned());
            }
        }
        judge
    }

    fn objection(&self, object: &Object, pointer: &str, expr: &Expr) -> Option<Objection> {
        let steps = &self.subject.release.steps;
        let Some(value) =
            object.body.pointer(pointer).filter(|value| !value.is_object() && !value.is_array())
        else {
            return Some(Objection::Structure);
        };
        let shown = expr.steps_shown(steps);
        let is_secret = |step: &usize| match steps[*step].generator {
            Generator::Now => false,
            Generator::SecretKey => true,
            generator => generator.makes_credential() || self.in_secrets.contains(step),
        };
        if shown.iter().flatten().any(is_secret) || self.repeats_hashed_key(&value.scalar(), expr) {
            return Some(Objection::Credential);
        }
        if self.subject.policy.is_harmless(object, pointer) || self.names.is_reference(value.text(), expr) {
            return None;
        }
        if expr.follows_clock(steps) && hashes(expr).is_empty() {
            return (!is_trigger(object, pointer, expr, steps)).then_some(Objection::Time);
        }
        let key = metadata_key(pointer).or(is_name(pointer).then_some(""));
        let sounds_secret =
            |key: &str| (mentions_credential(key) || names_credential(key)) && !names_trigger(key);
        let may_be_credential = shown.is_none() && (!self.in_secrets.is_empty() || self.has_credential_step);
        (key.is_none_or(sounds_secret) || may_be_credential).then_some(Objection::Guessable)
    }

    /// A hash hides what it was taken of, unless the hash is itself what a Secret holds.
    fn repeats_hashed_key(&self, text: &str, expr: &Expr) -> bool {
        let is_in_secret =
            |hash: &&Expr| hash.is_known() && self.hashes_in_secrets.contains(&format!("{hash:?}"));
        (!self.hashes_in_secrets.is_empty() && hashes(expr).iter().any(is_in_secret))
            || (!expr.is_known() && self.unexplained.iter().any(|content| text.contains(content)))
    }
}

fn hashes(expr: &Expr) -> Vec<&Expr> {
    if expr.is_hash() { vec![expr] } else { expr.parts().iter().flat_map(hashes).collect() }
}
