//! Which objects of a cluster name a Secret.

use serde_json::Value as Json;

use crate::cluster::{Address, Api, Discovery};
use crate::error::{Error, Result};
use crate::manifest::{Fields, group_of, is_built_in};
use crate::parallel;

/// The built-in kinds that can need a Secret. A ReplicaSet that runs anything shows in its pods.
const USERS: [&str; 9] = [
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "ReplicationController",
    "Ingress",
    "ServiceAccount",
];

pub struct Usage {
    objects: Vec<User>,
    /// The kinds of custom resources that could not be listed.
    pub unread: Vec<String>,
}

struct User {
    kind: String,
    is_custom: bool,
    body: Json,
}

impl Usage {
    /// Reads a namespace's objects, and the custom resources that have no namespace.
    pub fn read(api: &Api, discovery: &Discovery, namespace: &str) -> Result<Self> {
        let mut kinds = Vec::new();
        for resource in discovery.deletable() {
            let is_custom = !is_built_in(group_of(&resource.api_version));
            if is_custom || USERS.contains(&resource.kind.as_str()) {
                let scope = if resource.is_namespaced { namespace } else { "" };
                kinds.push((
                    &resource.kind,
                    is_custom,
                    Address::new(&resource.api_version, &resource.plural, scope, ""),
                ));
            }
        }
        let lists = parallel::requests(kinds.iter().collect(), |(.., address)| api.list(address, ""));
        let mut usage = Self { objects: Vec::new(), unread: Vec::new() };
        for ((kind, is_custom, address), list) in kinds.into_iter().zip(lists) {
            match list? {
                Some(items) => usage.objects.extend(items.into_iter().map(|body| User {
                    kind: kind.clone(),
                    is_custom,
                    body,
                })),
                None if is_custom => usage.unread.push(kind.clone()),
                None => {
                    let plural = address.plural;
                    return Err(Error::new(format!(
                        "cannot list the {plural} in {namespace}, to see which Secrets they use"
                    )));
                }
            }
        }
        Ok(usage)
    }

    /// An object that names a Secret, as `Kind/name`.
    pub fn user_of(&self, secret: &str) -> Option<String> {
        let names_it = |user: &&User| {
            let mut fields =
                user.body.entries().filter(|(field, _)| !matches!(field.as_str(), "metadata" | "status"));
            // No schema tells which fields of a custom resource are names of Secrets, so any may be.
            let topic = if user.is_custom { Topic::Secrets } else { Topic::Other };
            fields.any(|(field, value)| names(value, secret, topic.within(field)))
                || names(&user.body["metadata"]["annotations"], secret, Topic::Other)
        };
        let user = self.objects.iter().find(names_it)?;
        Some(format!("{}/{}", user.kind, user.body["metadata"]["name"].text()))
    }
}

/// Whether the fields above a value say that it is about Secrets.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Secrets,
    Other,
}

impl Topic {
    fn within(self, text: &str) -> Self {
        if text.to_lowercase().contains("secret") { Self::Secrets } else { self }
    }
}

fn names(value: &Json, secret: &str, topic: Topic) -> bool {
    match value {
        // It may follow a namespace or a flag, as in `--tls-secret=apps/name`.
        Json::String(text) => match text.rsplit_once(['/', '=']) {
            Some((before, last)) => last == secret && topic.within(before) == Topic::Secrets,
            None => text == secret && topic == Topic::Secrets,
        },
        Json::Array(items) => items.iter().any(|item| names(item, secret, topic)),
        Json::Object(fields) => fields.iter().any(|(field, inner)| {
            // A variable's name says what its value is.
            let named = if field == "value" { value["name"].text() } else { field };
            field != "key" && names(inner, secret, topic.within(named))
        }),
        _ => false,
    }
}
