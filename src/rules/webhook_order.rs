//! A webhook that is registered before its pods serve rejects what it intercepts, its own release included.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{BundleSource, Finding, Fix, Rule, Stage, Subject, bundle_source};
use crate::manifest::{Client, Fields, Object, Phase, Release, leaves};

pub const RULE: Rule = Rule { id: "webhook-order", action: "placed after the install", check };

/// Kinds that a pod depends on without naming them.
const FOUNDATIONS: [&str; 14] = [
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "LimitRange",
    "Namespace",
    "NetworkPolicy",
    "PersistentVolume",
    "PriorityClass",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "RuntimeClass",
    "StorageClass",
];

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let release = subject.release;
    let configurations = subject
        .printed()
        .filter(|(_, object)| object.is_webhook_configuration() && !object.clients().is_empty());
    let configurations: Vec<_> =
        configurations.filter(|(_, object)| object.phase() != Phase::Never).collect();
    let (mut findings, mut waited_for) = (Vec::new(), Vec::new());
    for (index, configuration) in configurations {
        let (stage, reason) = stage_of(subject, configuration);
        findings.push(Finding::new(index, "", reason, Fix::Move(stage)));
        // Where the backend is not in the release, what is intercepted may be what creates it.
        let served = configuration.clients().into_iter().filter(|client| is_served_in_time(release, client));
        waited_for.extend(
            served.filter(|_| stage != Stage::LateWebhooks).map(|client| (configuration, client.webhook)),
        );
    }
    let waiting = waiting(subject, &waited_for);
    findings.extend(
        waiting
            .into_iter()
            .map(|(index, reason)| Finding::new(index, "", reason, Fix::Move(Stage::Intercepted))),
    );
    findings
}

fn is_served_in_time(release: &Release, client: &Client<'_>) -> bool {
    release.backends_of(client).iter().any(|backend| release.objects[*backend].phase() <= Phase::Main)
}

fn stage_of(subject: &Subject<'_>, configuration: &Object) -> (Stage, &'static str) {
    let (release, clients) = (subject.release, configuration.clients());
    let mut backends = clients.iter().flat_map(|client| release.backends_of(client));
    if backends.any(|backend| release.may_patch(&release.objects[backend], configuration)) {
        (Stage::WithBackend, "its backend may need it to start")
    } else if gets_ca_late(subject, configuration) {
        (Stage::LateWebhooks, "its CA comes from a later Job")
    } else {
        (Stage::Webhooks, "its backend must serve first")
    }
}

/// Whether an object has no CA until a post-install Job of the release sets it.
pub fn gets_ca_late(subject: &Subject<'_>, object: &Object) -> bool {
    let mut late_jobs =
        subject.release.workloads().filter(|(_, job, _)| job.runs_once() && job.phase() == Phase::After);
    object.clients().iter().any(|client| bundle_source(subject, object, client) == BundleSource::Runtime)
        && late_jobs.any(|(_, job, _)| subject.release.may_patch(job, object))
}

/// The objects that have to wait for a webhook or a conversion, and why.
fn waiting(subject: &Subject<'_>, webhooks: &[(&Object, &Json)]) -> BTreeMap<usize, String> {
    let release = subject.release;
    let is_converted = |definition: &Object| {
        !gets_ca_late(subject, definition)
            && definition.clients().iter().any(|client| is_served_in_time(release, client))
    };
    let converted: BTreeSet<usize> = release
        .of_kind("CustomResourceDefinition")
        .filter(|(_, crd)| is_converted(crd))
        .map(|(at, _)| at)
        .collect();
    let mut waiting = BTreeMap::new();
    if webhooks.is_empty() && converted.is_empty() {
        return waiting;
    }
    let needed = needed_by_backends(release);
    let movable = subject.printed().filter(|(index, object)| {
        object.phase() == Phase::Main && !needed.contains(index) && !object.is_webhook_configuration()
    });
    let movable: Vec<_> = movable.collect();
    for (index, object) in &movable {
        let caught = webhooks.iter().find(|(_, webhook)| {
            release.intercepts(webhook, object) || release.intercepts_pods_of(webhook, object)
        });
        if let Some((configuration, _)) = caught {
            waiting.insert(*index, format!("{configuration} intercepts it"));
        } else if !object.is_built_in()
            && release.definition_of(object).is_some_and(|(at, _)| converted.contains(&at))
        {
            waiting.insert(*index, "a webhook converts it".to_owned());
        }
    }
    let needs: Vec<_> = movable
        .iter()
        .filter(|_| !waiting.is_empty())
        .map(|(index, object)| (*index, needs_of(release, object)))
        .collect();
    loop {
        let pending = needs.iter().filter(|(index, _)| !waiting.contains_key(index));
        let followers = pending.filter_map(|(index, needs)| {
            Some((*index, *needs.iter().find(|need| waiting.contains_key(need))?))
        });
        let followers: Vec<_> = followers
            .map(|(index, need)| (index, format!("it may wait for {}", release.objects[need])))
            .collect();
        if followers.is_empty() {
            return waiting;
        }
        waiting.extend(followers);
    }
}

/// The backends of all webhooks and conversions, and whatever they may need in order to become ready.
pub fn needed_by_backends(release: &Release) -> BTreeSet<usize> {
    let called =
        release.objects.iter().filter(|object| !object.is("APIService") && !object.clients().is_empty());
    let called: Vec<&Object> = called.collect();
    let mut pending: Vec<usize> = called
        .iter()
        .flat_map(|object| object.clients())
        .flat_map(|client| release.backends_of(&client))
        .collect();
    let mounted: Vec<&str> = pending
        .iter()
        .filter_map(|at| release.objects[*at].pod())
        .flat_map(|pod| pod.secret_volumes())
        .map(|volume| volume.secret)
        .collect();
    // Whoever may write a CA or a backend's Secret is probably how it gets there.
    let provides = |workload: &Object| {
        called.iter().any(|object| object.is_webhook_configuration() && release.may_patch(workload, object))
            || mounted
                .iter()
                .any(|secret| release.may(workload, &["create", "update", "patch"], "", "secrets", secret))
    };
    pending
        .extend(release.workloads().filter(|(_, workload, _)| provides(workload)).map(|(index, ..)| index));
    let mut needed: BTreeSet<usize> =
        FOUNDATIONS.iter().flat_map(|kind| release.of_kind(kind)).map(|(index, _)| index).collect();
    let routes: Vec<_> =
        release.of_kind("Service").map(|(index, service)| (index, release.selected_by(service))).collect();
    while let Some(index) = pending.pop() {
        if needed.insert(index) {
            pending.extend(needs_of(release, &release.objects[index]));
            pending.extend(
                routes
                    .iter()
                    .filter(|(_, workloads)| workloads.contains(&index))
                    .map(|(service, _)| *service),
            );
        }
    }
    needed
}

/// The objects that must be there before this one can become ready.
fn needs_of(release: &Release, object: &Object) -> Vec<usize> {
    let mut needs = Vec::new();
    for (kind, name) in object.pod().map(|pod| pod.references()).unwrap_or_default() {
        needs.extend(release.find(kind, release.namespace_of(object), name).map(|(index, _)| index));
        if kind == "Secret" {
            needs.extend(
                release.each().filter(|(_, maker)| makes_secret(maker, name)).map(|(index, _)| index),
            );
        }
    }
    if object.is("Service") {
        needs.extend(release.selected_by(object));
    }
    // An address in an argument or a configuration file, or a reference such as a Certificate's issuerRef.
    let (text, wanted): (_, fn(&Object) -> bool) = match object.pod() {
        Some(pod) => (&pod.spec["containers"], |other| other.is("Service")),
        None if object.is("ConfigMap") => (&object.body["data"], |other| other.is("Service")),
        None if object.is_built_in() => return needs,
        None => (&object.body["spec"], |other| {
            other.kind().ends_with("Issuer") || other.kind().ends_with("SecretStore")
        }),
    };
    for pointer in leaves(text, &Json::is_string)
        .iter()
        .filter(|pointer| !pointer.ends_with("/image") && !pointer.ends_with("/0/name"))
    {
        let words = text
            .pointer(pointer)
            .map_or("", Json::text)
            .split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '-');
        needs.extend(
            words
                .flat_map(|word| release.named(word))
                .filter(|(_, other)| wanted(other))
                .map(|(index, _)| index),
        );
    }
    needs
}

/// Whether a custom resource has a controller write this Secret: a Certificate, an ExternalSecret, a SealedSecret.
fn makes_secret(maker: &Object, name: &str) -> bool {
    let spec = &maker.body["spec"];
    !maker.is_built_in()
        && (spec["secretName"] == name
            || spec["target"]["name"] == name
            || (maker.kind().ends_with("Secret") && maker.name() == name))
}
