//! An applier that knows no hooks would run an uninstall Job, or a test, at install.

use super::{Finding, Fix, Rule, Subject};

pub const RULE: Rule = Rule { id: "stray-hook", action: "dropped the hook", check };

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let stray = subject.release.each().filter(|(_, object)| subject.policy.drops(object));
    stray
        .map(|(index, object)| {
            Finding::new(index, "/metadata/annotations", object.hooks().join(", "), Fix::Drop)
        })
        .collect()
}
