use super::{Finding, Fix, Level, Mark, Role, Rule, Subject};
use crate::engine::Target;
use crate::manifest::{Fields, Object};
use crate::yaml::after_spaces;

pub const RULE: Rule = Rule {
    id: "large-object",
    level: Level::Warning,
    role: Role::Render("too large for a client-side apply:"),
    summary: "An object is too large for a client-side apply",
    risk: "kubectl and Argo CD keep a copy of each object in an annotation, and the API server allows 256 KiB \
        of those. A render for Argo CD has it apply such an object server-side. The size is estimated, and \
        errs on the large side.",
    remedy: "Use `kubectl apply --server-side`, or split the object.",
    before: r#"kind: ConfigMap
data:
  dashboard: {{ repeat 300000 "x" }}"#,
    after: r#"kind: ConfigMap
data:
  dashboard: {{ repeat 100000 "x" }}"#,
    check,
};

/// What the API server allows, less room for the object's other annotations.
const LIMIT: usize = 250 << 10;

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (brief, mark) = match subject.policy.applier {
        Target::Argocd => ("applied server-side", Some(Mark::ServerSide)),
        Target::Kubectl => ("use kubectl apply --server-side", None),
        Target::Flux | Target::Helm => return Vec::new(),
    };
    let is_settled = |object: &Object| {
        let options = object.annotations()["argocd.argoproj.io/sync-options"].text();
        mark.is_some() && (options.contains("ServerSideApply=") || options.contains("Replace=true"))
    };
    let large = subject.printed().filter(|(_, object)| is_too_large(object) && !is_settled(object));
    let finding = |(index, _)| {
        let finding = Finding::new(index, "", "does not fit the annotation of a client-side apply");
        finding.briefly(brief).fixed_by(mark.map_or(Fix::None, Fix::Mark))
    };
    large.map(finding).collect()
}

/// Estimates the length of its JSON from its text, since a large CRD takes long to read.
pub fn is_too_large(object: &Object) -> bool {
    // No byte takes more than the six of `\u003c`.
    if object.text.len() * 6 < LIMIT {
        return false;
    }
    if !object.is("CustomResourceDefinition") {
        let escapes = |text: &str| 5 * memchr::memchr3_iter(b'<', b'>', b'&', text.as_bytes()).count();
        // Apart from those escapes, JSON is at most twice as long as the YAML.
        if object.text.len() * 2 + escapes(&object.text) < LIMIT {
            return false;
        }
        let json = object.body.to_string();
        return json.len() + escapes(&json) > LIMIT;
    }
    if object.text.len() < LIMIT * 3 / 4 {
        return false;
    }
    // A line loses its indentation and its end, and gains up to four quotes and a comma.
    let text = object.text.as_bytes();
    let (mut start, mut length) = (0, 0);
    for end in memchr::memchr_iter(b'\n', text) {
        length += end - after_spaces(text, start) + 4;
        start = end + 1;
        if length > LIMIT {
            return true;
        }
    }
    false
}
