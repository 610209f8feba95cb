use super::{Finding, Fix, Level, Policy, Role, Rule, Subject, Withheld};
use crate::manifest::LAST_APPLIED;
use crate::secrets::recipe::Class;

pub const RULE: Rule = Rule {
    id: "secret",
    level: Level::Error,
    role: Role::Render("withheld"),
    summary: "A Secret is empty, new on each render, or in plain sight",
    risk: "An empty Secret wipes what an operator wrote into it at each sync. A generated one gets a new \
        password or certificate each time. A static one leaks if the output is committed, which is only \
        a warning. A render withholds all three.",
    remedy: "Take the name of an existing Secret as a value, or have the program create its own.",
    before: "kind: Secret
metadata: {name: db}
stringData:
  password: {{ randAlphaNum 24 }}",
    after: "kind: Pod
spec:
  containers:
    - envFrom: [{secretRef: {name: {{ .Values.existingSecret }} }}]",
    check,
};

/// A Secret is printed whole or not at all: a key that left the render would be deleted from the live Secret.
pub fn must_withhold(found: &Withheld<'_>, policy: &Policy) -> bool {
    let all = |class: Class| found.keys.iter().all(|key| key.class == class);
    let varies = found.secret.generated.iter().any(|(pointer, _)| !pointer.starts_with("/metadata"));
    // Content under a misspelt field, or in the copy that kubectl keeps, is content all the same.
    let is_plain =
        found.secret.body.as_object().into_iter().flatten().all(|(field, value)| match field.as_str() {
            "apiVersion" | "kind" | "type" | "immutable" => true,
            "metadata" => value["annotations"].get(LAST_APPLIED).is_none(),
            _ => value.is_null() || (value.is_object() && matches!(field.as_str(), "data" | "stringData")),
        });
    let is_token_request =
        found.secret.body["type"] == "kubernetes.io/service-account-token" && all(Class::Empty) && is_plain;
    let is_kept = is_plain && found.keys.iter().all(|key| policy.keeps(found.secret, key));
    let is_let_through = (policy.render_sensitive || is_kept) && !found.keys.is_empty() && all(Class::Static);
    !policy.drops(found.secret)
        && !policy.secrets_left_alone.contains(&found.index)
        && (varies || !(is_token_request || is_let_through))
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let finding = |withheld: &Withheld<'_>| {
        let mut classes: Vec<Class> = withheld.keys.iter().map(|key| key.class).collect();
        classes.sort();
        classes.dedup();
        let brief = match &classes[..] {
            [] => "empty".to_owned(),
            _ => classes.iter().map(|class| class.name()).collect::<Vec<_>>().join(" and "),
        };
        let first = |class: Class| withheld.keys.iter().find(|key| key.class == class);
        let (key, level, message) = match first(Class::Generated).or(first(Class::Derived)) {
            Some(key) => (Some(key), Level::Error, format!("gets a new {} on every render", key.name)),
            None if classes == [Class::Empty] => (
                first(Class::Empty),
                Level::Error,
                "is empty, and wipes the live content at each sync".to_owned(),
            ),
            None if classes.is_empty() => (None, Level::Note, "has no keys".to_owned()),
            None => (first(Class::Static), Level::Warning, "leaks if the output is committed".to_owned()),
        };
        let finding = Finding::new(withheld.index, key.map_or("", |key| &key.pointer), message);
        finding.at_level(level).briefly(brief).fixed_by(Fix::Withhold)
    };
    subject.withheld.iter().map(finding).collect()
}
