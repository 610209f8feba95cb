//! What a recipe says of the objects around a release's Secrets.

use std::collections::{BTreeMap, BTreeSet};

use super::{Target, short_digest};
use crate::manifest::{Fields, Object, Phase, Pod};
use crate::rules::Subject;
use crate::secrets::delivery::Delivery;
use crate::secrets::recipe::{Footprint, ObjectName, Recipe, SecretRecipe};

/// The name of a release that nobody has named.
const UNNAMED: &str = "release-name";
const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
const WITNESSES: usize = 3;

fn reference(subject: &Subject<'_>, object: &Object) -> ObjectName {
    let namespace = subject.release.namespace_of(object).to_owned();
    ObjectName { kind: object.kind().to_owned(), namespace, name: object.name().to_owned() }
}

/// The objects of these kinds that stay for as long as the release does.
fn lasting<'a>(subject: &Subject<'a>, kinds: &[&str]) -> impl Iterator<Item = &'a Object> {
    let of_kinds = kinds.iter().flat_map(|kind| subject.release.of_kind(kind)).map(|(_, object)| object);
    of_kinds.filter(|object| object.phase() == Phase::Main && !object.name().is_empty())
}

/// Argo CD renders every source of an Application under the Application's name.
pub fn may_share_name(release: &str, target: Target) -> bool {
    release == UNNAMED || target == Target::Argocd
}

/// What tells a source from others that are rendered under the same name.
pub fn source(subject: &Subject<'_>, target: Target) -> String {
    let release = subject.release;
    let template = release.objects.iter().find_map(|object| object.origin.name.split_once("/templates/"));
    let chart = template.and_then(|(path, _)| path.split('/').next()).filter(|_| release.is_templated);
    let chart = chart.unwrap_or_default();
    if !may_share_name(&release.name, target) {
        return chart.to_owned();
    }
    // Two sources cannot have one object, and a workload's name is the least likely to change.
    let workload = lasting(subject, &WORKLOADS).map(Object::name).min();
    let secret = || subject.withheld.iter().map(|withheld| withheld.secret.name()).min();
    let anchor = workload.or_else(secret).or_else(|| release.objects.iter().map(Object::name).min());
    format!("{chart}#{}", short_digest(anchor.unwrap_or_default()))
}

pub fn footprint(subject: &Subject<'_>) -> Footprint {
    let is_kept = |object: &&Object| crate::cluster::marks::is_kept_by_chart(&object.body);
    let kinds = [&WORKLOADS[..], &["Service", "ConfigMap", "ServiceAccount"]].concat();
    let witnesses = lasting(subject, &kinds).filter(|object| !is_kept(object)).take(WITNESSES);
    let mut claims = BTreeSet::new();
    for object in lasting(subject, &["PersistentVolumeClaim", "StatefulSet"]) {
        let claim = |name| ObjectName {
            kind: "PersistentVolumeClaim".to_owned(),
            name,
            ..reference(subject, object)
        };
        if object.is("PersistentVolumeClaim") {
            claims.insert(claim(object.name().to_owned()));
        }
        for template in object.body["spec"]["volumeClaimTemplates"].items() {
            claims.insert(claim(format!("{}-{}-", template["metadata"]["name"].text(), object.name())));
        }
    }
    let printed = subject.release.secrets().filter(|(index, _)| {
        subject.withholds(*index).is_none_or(|withheld| withheld.delivery == Delivery::Sealed)
    });
    Footprint {
        witnesses: witnesses.map(|object| reference(subject, object)).collect(),
        claims,
        printed: printed.map(|(_, secret)| reference(subject, secret)).collect(),
    }
}

/// Gives each Secret that is to be written the workloads that are tied to it, and the others that read it.
pub fn add_workloads(subject: &Subject<'_>, recipe: &mut Recipe) {
    let release = subject.release;
    let mut secrets: BTreeMap<String, &mut SecretRecipe> = recipe
        .secrets
        .iter_mut()
        .filter(|secret| secret.shell.is_some())
        .map(|secret| (secret.id(), secret))
        .collect();
    if secrets.is_empty() {
        return;
    }
    let id = |object: &Object, name: &str| format!("{}/{name}", release.namespace_of(object));
    for tie in release.ties() {
        let (workload, secret) = (&release.objects[tie.workload], &release.objects[tie.secret]);
        if WORKLOADS.iter().any(|kind| workload.is(kind))
            && let Some(secret) = secrets.get_mut(&id(secret, secret.name()))
        {
            let set = if subject.policy.leaves_workloads { &mut secret.readers } else { &mut secret.tied };
            set.insert(reference(subject, workload));
        }
    }
    for workload in lasting(subject, &WORKLOADS) {
        let (references, reader) = (workload.pod().map(Pod::references), reference(subject, workload));
        for read in references.iter().flatten().filter(|read| read.kind == "Secret") {
            if let Some(secret) =
                secrets.get_mut(&id(workload, read.name)).filter(|secret| !secret.tied.contains(&reader))
            {
                secret.readers.insert(reader.clone());
            }
        }
    }
}
