//! `rules: []` on an aggregated ClusterRole empties it on every apply, until the controller fills it again.

use super::{Finding, Fix, Rule, Subject};
use crate::manifest::{Fields, remove};

pub const RULE: Rule = Rule { id: "aggregated-rules", action: "dropped the empty rules of", check };

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let roles =
        subject.release.of_kind("ClusterRole").filter(|(_, role)| role.body["aggregationRule"].is_object());
    let emptied =
        roles.filter(|(_, role)| role.body.get("rules").is_some_and(|rules| rules.items().is_empty()));
    emptied
        .map(|(index, _)| Finding::new(index, "/rules", "aggregated", Fix::Patch(vec![remove("/rules")])))
        .collect()
}
