//! The places where the API server calls out: admission webhooks, conversions and aggregated APIs.

use serde_json::{Value as Json, json};

use super::{Fields, Object, Release, selector};

/// One such place.
pub struct Client<'a> {
    /// The webhook that it belongs to, or null.
    pub webhook: &'a Json,
    /// The map that holds `service` and `caBundle`, and its pointer.
    pub config: &'a Json,
    pub pointer: String,
}

impl Client<'_> {
    pub fn bundle_pointer(&self) -> String {
        format!("{}/caBundle", self.pointer)
    }

    pub fn fails_closed(&self) -> bool {
        self.webhook["failurePolicy"] != "Ignore"
    }
}

impl Object {
    pub fn clients(&self) -> Vec<Client<'_>> {
        if self.is_built_in() { Self::clients_of(&self.body) } else { Vec::new() }
    }

    pub fn clients_of(body: &Json) -> Vec<Client<'_>> {
        let alone = |pointer: &str| {
            let config = body.pointer(pointer).filter(|config| config.is_object())?;
            Some(Client { webhook: &Json::Null, config, pointer: pointer.to_owned() })
        };
        match body["kind"].text() {
            "CustomResourceDefinition" => {
                let places =
                    ["/spec/conversion/webhook/clientConfig", "/spec/conversion/webhookClientConfig"];
                places.into_iter().filter_map(alone).collect()
            }
            "APIService" => alone("/spec").into_iter().collect(),
            "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
                (body["webhooks"].items().iter().enumerate())
                    .map(|(index, webhook)| Client {
                        webhook,
                        config: &webhook["clientConfig"],
                        pointer: format!("/webhooks/{index}/clientConfig"),
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether cert-manager or OpenShift has been asked to fill its caBundles.
    pub fn has_injector(&self) -> bool {
        self.annotations().entries().any(|(key, _)| {
            key.starts_with("cert-manager.io/inject-") || key == "service.beta.openshift.io/inject-cabundle"
        })
    }
}

impl Release {
    pub fn service_of(&self, client: &Client<'_>) -> Option<(usize, &Object)> {
        let service = &client.config["service"];
        self.find("Service", service["namespace"].as_str().unwrap_or(&self.namespace), service["name"].text())
    }

    /// The workloads that answer a client. A chart that names the wrong namespace still means its own Service.
    pub fn backends_of(&self, client: &Client<'_>) -> Vec<usize> {
        let by_name =
            || self.named(client.config["service"]["name"].text()).find(|(_, object)| object.is("Service"));
        self.service_of(client)
            .or_else(by_name)
            .map(|(_, service)| self.selected_by(service))
            .unwrap_or_default()
    }

    /// Whether a webhook is called when this object is created or updated.
    pub fn intercepts(&self, webhook: &Json, object: &Object) -> bool {
        let covers_group =
            webhook["rules"].items().iter().any(|rule| rule["apiGroups"].covers(object.group()));
        covers_group
            && !object.is_webhook_configuration()
            && self.matches(
                webhook,
                object.group(),
                &self.plural_of(object),
                self.namespace_of(object),
                object.labels(),
            )
    }

    pub fn intercepts_pods_of(&self, webhook: &Json, workload: &Object) -> bool {
        let sees_creation = |rule: &Json| rule["apiGroups"].covers("") && rule["operations"].covers("CREATE");
        webhook["rules"].items().iter().any(sees_creation)
            && workload
                .pod()
                .is_some_and(|pod| self.matches(webhook, "", "pods", self.namespace_of(workload), pod.labels))
    }

    fn matches(&self, webhook: &Json, group: &str, resource: &str, namespace: &str, labels: &Json) -> bool {
        let applies = |rule: &Json| {
            rule["apiGroups"].covers(group)
                && (rule["operations"].covers("CREATE") || rule["operations"].covers("UPDATE"))
                && (rule["resources"].covers(resource) || rule["resources"].items().contains(&json!("*/*")))
                && rule["scope"] != if namespace.is_empty() { "Namespaced" } else { "Cluster" }
        };
        webhook["rules"].items().iter().any(applies)
            && selector::matches(&webhook["objectSelector"], labels)
            && (namespace.is_empty()
                || selector::matches(&webhook["namespaceSelector"], &self.namespace_labels(namespace)))
    }

    fn namespace_labels(&self, name: &str) -> Json {
        let declared = self
            .find("Namespace", "", name)
            .into_iter()
            .flat_map(|(_, namespace)| namespace.labels().entries());
        declared
            .map(|(key, value)| (key.clone(), value.clone()))
            .chain([("kubernetes.io/metadata.name".to_owned(), name.into())])
            .collect()
    }
}
