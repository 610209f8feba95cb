use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::manifest::{Fields, remove};

pub const RULE: Rule = Rule {
    id: "aggregated-rules",
    level: Level::Error,
    role: Role::Render("dropped the empty rules of"),
    summary: "An aggregated ClusterRole has empty rules",
    risk: "Each apply empties the role until the controller fills it again, and requests are denied \
        meanwhile. A render drops the field.",
    remedy: "Leave `rules` out.",
    before: r#"kind: ClusterRole
metadata: {name: view-all}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {view: "true"}}]
rules: []"#,
    after: r#"kind: ClusterRole
metadata: {name: view-all}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {view: "true"}}]"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let roles =
        subject.release.of_kind("ClusterRole").filter(|(_, role)| role.body["aggregationRule"].is_object());
    let emptied =
        roles.filter(|(_, role)| role.body.get("rules").is_some_and(|rules| rules.items().is_empty()));
    let finding = |(index, _)| {
        Finding::new(index, "/rules", "is emptied by each apply")
            .briefly("aggregated")
            .fixed_by(Fix::Patch(vec![remove("/rules")]))
    };
    emptied.map(finding).collect()
}
