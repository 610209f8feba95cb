//! The least that each Job must be allowed to do.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;

use crate::secrets::recipe::{Caller, CallerKind, Recipe};

/// Names, by scope, group, resource and verbs. No names means any.
#[derive(Default)]
pub struct Access(BTreeMap<RoleScope, BTreeMap<Grant, BTreeSet<String>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum RoleScope {
    Cluster,
    /// With an empty name, the one that the Job is applied to.
    Namespace(String),
}

type Grant = (&'static str, String, &'static [&'static str]);

impl Access {
    pub fn allow(&mut self, scope: RoleScope, grant: Grant, name: Option<&str>) {
        self.0.entry(scope).or_default().entry(grant).or_default().extend(name.map(str::to_owned));
    }

    fn allow_core(
        &mut self,
        namespace: &str,
        resource: &str,
        verbs: &'static [&'static str],
        name: Option<&str>,
    ) {
        self.allow(RoleScope::Namespace(namespace.to_owned()), ("", resource.to_owned(), verbs), name);
    }

    fn allow_secret(&mut self, namespace: &str, verbs: &'static [&'static str], name: Option<&str>) {
        self.allow_core(namespace, "secrets", verbs, name);
    }

    /// To change the Secrets that exist and their copies, and to roll the workloads that are tied to them.
    fn allow_changes(&mut self, recipe: &Recipe) {
        for secret in &recipe.secrets {
            self.allow_secret(&secret.namespace, &["get", "update"], Some(&secret.name));
            for workload in &secret.tied {
                let scope = RoleScope::Namespace(workload.namespace.clone());
                self.allow(scope, ("apps", workload.plural(), &["get", "patch"]), Some(&workload.name));
            }
        }
        for namespace in recipe.state_namespaces() {
            self.allow_secret(namespace, &["get", "update"], Some(&recipe.state_name(namespace)));
        }
    }

    fn allow_caller(&mut self, caller: &Caller, verbs: &'static [&'static str]) {
        // Kubernetes cannot limit `create` to a name.
        self.allow(
            RoleScope::Cluster,
            (caller.kind.group(), caller.kind.plural(), verbs),
            (verbs != ["create"]).then_some(&caller.name),
        );
    }

    pub fn of_bootstrap(recipe: &Recipe) -> Self {
        let mut access = Self::default();
        access.allow_changes(recipe);
        for namespace in recipe.state_namespaces() {
            access.allow_secret(namespace, &["create"], None);
        }
        if recipe.has_state() {
            access.allow_core(&recipe.namespace, "events", &["create"], None);
        }
        for (_, source, _) in recipe.reads() {
            access.allow_secret(&recipe.namespace, &["get"], Some(source));
        }
        for caller in recipe.callers.iter().filter(|caller| caller.needs_bootstrap()) {
            access.allow_caller(caller, &["get", "update"]);
            if recipe.creates_webhooks && caller.kind.has_webhooks() && caller.has_made_bundle() {
                access.allow_caller(caller, &["create"]);
            }
        }
        access
    }

    /// These rights are permanent, so they name each object and create nothing.
    pub fn of_renewal(certificates: &Recipe) -> Self {
        let mut access = Self::default();
        access.allow_changes(certificates);
        for caller in &certificates.callers {
            access.allow_caller(caller, &["get", "update"]);
        }
        access
    }

    pub fn of_gate(recipe: &Recipe) -> Self {
        let mut access = Self::default();
        for (caller, call) in recipe.calls() {
            let writes = call.made().is_some() || caller.kind == CallerKind::CustomResourceDefinition;
            access.allow_caller(caller, if writes { &["get", "update"] } else { &["get"] });
            if let Some(service) = &call.service {
                access.allow_core(
                    &service.namespace,
                    "services/proxy",
                    &["get"],
                    Some(&service.proxy_name()),
                );
            }
            if call.made().is_some() && recipe.has_state() {
                access.allow_secret(&recipe.namespace, &["get"], Some(&recipe.state_name(&recipe.namespace)));
            }
        }
        recipe
            .secrets_behind_bundles()
            .for_each(|secret| access.allow_secret(&secret.namespace, &["get"], Some(&secret.name)));
        access
    }

    pub fn rules(&self) -> impl Iterator<Item = (&RoleScope, Vec<PolicyRule>)> {
        let rule = |((group, resource, verbs), names): (&Grant, &BTreeSet<String>)| PolicyRule {
            api_groups: Some(vec![(*group).to_owned()]),
            resources: Some(vec![resource.clone()]),
            resource_names: (!names.is_empty()).then(|| names.iter().cloned().collect()),
            verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
            ..PolicyRule::default()
        };
        self.0.iter().map(move |(scope, grants)| (scope, grants.iter().map(rule).collect()))
    }
}
