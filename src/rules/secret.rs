//! A printed Secret either leaks its content or overwrites the live one on every sync.

use super::{Finding, Fix, Policy, Rule, Subject, Withheld};
use crate::manifest::{Class, LAST_APPLIED};

pub const RULE: Rule = Rule { id: "secret", action: "withheld", check };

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
    let is_let_through = policy.render_sensitive && !found.keys.is_empty() && all(Class::Static);
    !policy.drops(found.secret) && (varies || !(is_token_request || is_let_through))
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let finding = |withheld: &Withheld<'_>| {
        let mut classes: Vec<Class> = withheld.keys.iter().map(|key| key.class).collect();
        classes.sort();
        classes.dedup();
        let message = match &classes[..] {
            [] => "empty".to_owned(),
            _ => classes.iter().map(|class| class.name()).collect::<Vec<_>>().join(" and "),
        };
        Finding::new(withheld.index, "", message, Fix::Withhold)
    };
    subject.withheld.iter().map(finding).collect()
}
