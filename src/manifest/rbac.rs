//! What a workload's service account may do, by the roles in the release.

use serde_json::Value as Json;

use super::{Fields, Object, Release, selector};

impl Release {
    /// Whether a workload may use one of these verbs on an object. An empty name stands for any.
    pub fn may(&self, workload: &Object, verbs: &[&str], group: &str, resource: &str, name: &str) -> bool {
        let Some(pod) = workload.pod() else { return false };
        let allows = |rule: &Json| {
            let names = rule["resourceNames"].items();
            rule["apiGroups"].covers(group)
                && rule["resources"].covers(resource)
                && verbs.iter().any(|verb| rule["verbs"].covers(verb))
                && (names.is_empty() || name.is_empty() || names.iter().any(|listed| listed == name))
        };
        // Only the core group's resources are asked about within a namespace.
        let bindings = self.bindings_of(self.namespace_of(workload), pod.service_account());
        bindings
            .filter(|binding| {
                binding.is("ClusterRoleBinding") || (group.is_empty() && binding.is("RoleBinding"))
            })
            .any(|binding| {
                let reference = &binding.body["roleRef"];
                let (kind, name) = (reference["kind"].text(), reference["name"].text());
                let role =
                    self.find(kind, if kind == "Role" { self.namespace_of(binding) } else { "" }, name);
                let namesake = || self.named(name).find(|(_, role)| role.kind() == kind);
                name == "cluster-admin"
                    || role.or_else(namesake).is_some_and(|(_, role)| self.rules_of(role).any(allows))
            })
    }

    fn rules_of<'a>(&'a self, role: &'a Object) -> impl Iterator<Item = &'a Json> {
        let selectors = role.body["aggregationRule"]["clusterRoleSelectors"].items().iter();
        let parts = selectors.flat_map(|wanted| {
            self.of_kind("ClusterRole").filter(|(_, part)| selector::matches(wanted, part.labels()))
        });
        parts.map(|(_, part)| part).chain([role]).flat_map(|role| role.body["rules"].items())
    }

    pub fn may_patch(&self, workload: &Object, object: &Object) -> bool {
        self.may(workload, &["update", "patch"], object.group(), &self.plural_of(object), object.name())
    }
}
