use super::{Finding, Fix, Level, Role, Rule, Subject, Withheld};
use crate::secrets::delivery::Delivery;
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
        match withheld.delivery {
            Delivery::Sealed if subject.policy.routes.seals(withheld.secret) => {
                finding.at_level(Level::Off).untold()
            }
            Delivery::Sealed => finding.at_level(Level::Off).untold().fixed_by(Fix::Withhold),
            _ => finding.at_level(level).briefly(brief).fixed_by(Fix::Withhold),
        }
    };
    subject.withheld.iter().map(finding).collect()
}
