//! The least that each Job must be allowed to do.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;

use crate::secrets::recipe::{Bundle, Caller, CallerKind, Recipe};

/// Names, by namespace (empty for the whole cluster), group, resource and verbs. No names means any.
#[derive(Default)]
pub struct Access(BTreeMap<String, BTreeMap<Grant, BTreeSet<String>>>);

type Grant = (&'static str, String, &'static [&'static str]);

impl Access {
    pub fn allow(&mut self, namespace: &str, grant: Grant, name: Option<&str>) {
        self.0
            .entry(namespace.to_owned())
            .or_default()
            .entry(grant)
            .or_default()
            .extend(name.map(str::to_owned));
    }

    fn allow_secret(&mut self, namespace: &str, verbs: &'static [&'static str], name: Option<&str>) {
        self.allow(namespace, ("", "secrets".to_owned(), verbs), name);
    }

    fn allow_caller(&mut self, caller: &Caller, verbs: &'static [&'static str]) {
        // Kubernetes cannot limit `create` to a name.
        self.allow(
            "",
            (caller.kind.group(), caller.kind.plural(), verbs),
            (verbs != ["create"]).then_some(&caller.name),
        );
    }

    pub fn of_bootstrap(recipe: &Recipe) -> Self {
        let mut access = Self::default();
        let state = recipe.has_state().then(|| (&recipe.namespace, recipe.state_name(), true));
        let secrets = recipe
            .secrets
            .iter()
            .map(|secret| (&secret.namespace, secret.name.clone(), secret.shell.is_some()));
        for (namespace, name, creates) in secrets.chain(state) {
            access.allow_secret(namespace, &["get", "update"], Some(&name));
            if creates {
                access.allow_secret(namespace, &["create"], None);
            }
        }
        for caller in &recipe.callers {
            let is_all_printed = caller.kind != CallerKind::CustomResourceDefinition
                && caller.calls.iter().all(|call| call.bundle == Bundle::Render);
            access.allow_caller(caller, if is_all_printed { &["get"] } else { &["get", "update"] });
            if recipe.creates_webhooks
                && caller.kind.has_webhooks()
                && caller.calls.iter().any(|call| call.made().is_some())
            {
                access.allow_caller(caller, &["create"]);
            }
        }
        access
    }

    pub fn of_gate(recipe: &Recipe) -> Self {
        let mut access = Self::default();
        for (caller, call) in recipe.calls() {
            let writes = call.made().is_some() || caller.kind == CallerKind::CustomResourceDefinition;
            access.allow_caller(caller, if writes { &["get", "update"] } else { &["get"] });
            if let Some(service) = &call.service {
                access.allow(
                    &service.namespace,
                    ("", "services/proxy".to_owned(), &["get"]),
                    Some(&service.proxy_name()),
                );
            }
            if call.made().is_some() && recipe.has_state() {
                access.allow_secret(&recipe.namespace, &["get"], Some(&recipe.state_name()));
            }
        }
        recipe
            .secrets_behind_bundles()
            .for_each(|secret| access.allow_secret(&secret.namespace, &["get"], Some(&secret.name)));
        access
    }

    pub fn rules(&self) -> impl Iterator<Item = (&str, Vec<PolicyRule>)> {
        let rule = |((group, resource, verbs), names): (&Grant, &BTreeSet<String>)| PolicyRule {
            api_groups: Some(vec![(*group).to_owned()]),
            resources: Some(vec![resource.clone()]),
            resource_names: (!names.is_empty()).then(|| names.iter().cloned().collect()),
            verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
            ..PolicyRule::default()
        };
        self.0.iter().map(move |(namespace, grants)| (namespace.as_str(), grants.iter().map(rule).collect()))
    }
}
