//! A conversion that is written before its backend serves makes its resources unreadable until then.

use super::{Finding, Fix, Rule, Subject};
use crate::manifest::remove;

pub const RULE: Rule =
    Rule { id: "deferred-conversion", action: "left to the gate the conversion of", check };

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let deferred = subject.printed().filter(|(_, object)| subject.policy.defers(object));
    deferred
        .map(|(index, _)| {
            Finding::new(
                index,
                "/spec/conversion",
                "its backend must serve first",
                Fix::Patch(vec![remove("/spec/conversion")]),
            )
        })
        .collect()
}
