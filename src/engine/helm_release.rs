//! The rules' fixes as the post-renderer of a Flux HelmRelease.
//!
//! That is a real Helm install: `lookup` works, no Secret reaches Git, and Helm runs the generators itself.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use json_patch::{PatchOperation, TestOperation};
use serde_json::{Value as Json, json};

use super::helm::blocks_install;
use super::jobs::{Jobs, Task, fitted, short_digest};
use super::{Arrangement, Controller, Placed, Target, flux};
use crate::error::Result;
use crate::manifest::{Fields, HELM_HOOK, Object, Release, Selector};
use crate::rules::{BundleSource, Fix, Stage, Subject, bundle_source};
use crate::yaml::write_json;

/// Starts the text of each patch of ours.
pub const OUR_PATCH: &str = "# trueup";

#[derive(Default)]
pub struct PostRender {
    patches: Vec<Json>,
    /// The fields that others write, for drift detection to pass over.
    ignored: Vec<Json>,
    /// A generated caBundle is left out, which only a server-side upgrade takes without clearing the live one.
    needs_server_side: bool,
    /// An entry of `valuesFrom` that exists only once bootstrap has run.
    awaited: Option<Json>,
    pub notes: Vec<String>,
}

impl PostRender {
    pub fn new(subject: &Subject<'_>, controller: Controller) -> Result<Self> {
        let (release, mut result) = (subject.release, Self::default());
        let (mut findings, mut rules) = (subject.findings(), BTreeMap::<usize, Vec<&str>>::new());
        findings.retain(|(rule, finding)| {
            let object = &release.objects[finding.object];
            let is_wanted = match finding.fix {
                Fix::None => false,
                Fix::Move(_) => {
                    object.is_webhook_configuration() && !object.is_hook() && blocks_install(subject, object)
                }
                _ => true,
            };
            let is_possible = controller.can_patch(object)
                && (controller.has_helm_4 || !matches!(finding.fix, Fix::Move(_)));
            match (is_wanted, is_possible) {
                (true, true) => rules.entry(finding.object).or_default().push(rule.id),
                (true, false) => result
                    .notes
                    .push(format!("no patch can mend {object} under this controller [{}]", rule.id)),
                _ => {}
            }
            is_wanted && is_possible
        });
        let copy = Release::new(&release.name, &release.namespace, release.objects.clone());
        let placed = Arrangement::new(subject, &findings, Target::Helm, None)?.apply(copy, &findings)?;
        let mended: BTreeMap<usize, &Object> =
            placed.iter().filter_map(|placed| Some((placed.index?, &placed.object))).collect();
        let names: HashSet<_> =
            release.objects.iter().map(|object| (object.kind(), object.name(), object.is_hook())).collect();
        for (index, mut ids) in rules {
            let object = &release.objects[index];
            let mut target = Selector::of(&object.body);
            // A hook and an ordinary object may share their name.
            if names.contains(&(object.kind(), object.name(), !object.is_hook())) {
                target.annotation_selector =
                    format!("{}{HELM_HOOK}", if object.is_hook() { "" } else { "!" });
            }
            ids.dedup();
            result.add_patches(&target, object, mended.get(&index).copied(), &ids.join(", "))?;
        }
        for (_, workload, _) in
            release.autoscaled().filter(|(_, workload, _)| workload.body["spec"]["replicas"].is_number())
        {
            result
                .ignored
                .push(json!({ "target": Selector::of(&workload.body), "paths": ["/spec/replicas"] }));
        }
        result.needs_server_side = subject.clients().any(|(_, object, client)| {
            controller.can_patch(object) && bundle_source(subject, object, &client) == BundleSource::Secret
        });
        if !controller.can_apply_server_side
            && subject.clients().any(|(_, object, client)| object.expr_at(&client.bundle_pointer()).is_some())
        {
            result.notes.push("each generated caBundle is left to Helm with its Secret, as a client-side upgrade would clear the live one".to_owned());
        }
        result.notes.dedup();
        Ok(result)
    }

    /// The Jobs with no release around them, for Flux to apply beside a HelmRelease in the namespace `beside`.
    pub fn add_jobs(
        &mut self,
        jobs: &Jobs,
        release: &Release,
        spec: &Json,
        beside: &str,
    ) -> Result<Vec<Placed>> {
        let mut placed = Vec::new();
        super::add_jobs(&mut placed, jobs, Target::Flux);
        let homes: BTreeSet<String> = placed.iter().map(|placed| placed.identity.namespace.clone()).collect();
        for home in homes {
            // Helm would make it only after the Jobs have had to run in it.
            if release.find("Namespace", "", &home).is_some()
                || (home == release.namespace && spec["install"]["createNamespace"] == true)
            {
                let annotations = json!({ flux::APPLY_POLICY: "IfNotPresent", flux::PRUNE: "disabled" });
                let body = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": home, "annotations": annotations } });
                placed.push(Placed::ours(Object::ours(body), Stage::Install));
            }
        }
        if jobs.has(Task::Bootstrap) {
            let secrets =
                jobs.recipe.secrets.iter().map(|secret| format!("{}/{} ", secret.namespace, secret.name));
            let callers =
                jobs.recipe.callers.iter().filter(|caller| !caller.calls.is_empty()).map(ToString::to_string);
            let key = short_digest(&secrets.chain(callers).collect::<String>()) + ".yaml";
            let name =
                format!("{}-trueup-ready", fitted(&format!("{}-{}", release.namespace, release.name), 100));
            // The label has helm-controller try again as soon as the ConfigMap changes.
            let metadata = json!({ "name": name, "namespace": beside, "labels": { "reconcile.fluxcd.io/watch": "Enabled" } });
            let body = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { &key: "{}" } });
            placed.push(Placed::ours(Object::ours(body), Stage::Install));
            self.awaited = Some(json!({ "kind": "ConfigMap", "name": name, "valuesKey": key }));
        }
        flux::prepare(&mut placed)?;
        Ok(placed)
    }

    /// Adds the patches that turn an object into its mended form, or delete it where it has none.
    fn add_patches(
        &mut self,
        target: &Selector,
        object: &Object,
        mended: Option<&Object>,
        rules: &str,
    ) -> Result<()> {
        let mut patch = |body: Json| {
            self.patches.push(
                json!({ "target": target, "patch": format!("{OUR_PATCH}: {rules}\n{}", write_json(&body)) }),
            )
        };
        let mut head = json!({ "apiVersion": object.api_version(), "kind": object.kind(), "metadata": { "name": object.name() } });
        let Some(mended) = mended else {
            head["$patch"] = "delete".into();
            patch(head);
            return Ok(());
        };
        let before = object.whole()?;
        let operations = json_patch::diff(&before, &*mended.whole()?).0;
        let operations: Vec<_> = operations
            .into_iter()
            .filter(|operation| !operation.path().as_str().starts_with("/metadata"))
            .collect();
        if !operations.is_empty() {
            patch(
                operations
                    .iter()
                    .flat_map(|operation| guard(&before, operation).into_iter().chain([operation.clone()]))
                    .map(|operation| json!(operation))
                    .collect(),
            );
        }
        if mended.is_hook() && !object.is_hook() {
            for field in ["labels", "annotations"] {
                let added = mended.body["metadata"][field]
                    .entries()
                    .filter(|(key, value)| object.body["metadata"][field][key] != **value);
                head["metadata"][field] = added.map(|(key, value)| (key, value.clone())).collect();
            }
            patch(head);
            self.notes.push(format!("{object} becomes a hook, which an uninstall leaves behind"));
        }
        let removed = operations.iter().filter(|operation| matches!(operation, PatchOperation::Remove(_)));
        let paths: Vec<&str> = removed.map(|operation| operation.path().as_str()).collect();
        if !paths.is_empty() {
            self.ignored.push(json!({ "target": Selector::of(&object.body), "paths": paths }));
        }
        Ok(())
    }

    /// To merge into the HelmRelease.
    pub fn to_yaml(&self) -> String {
        let renderers = Vec::from_iter(
            (!self.patches.is_empty()).then(|| json!({ "kustomize": { "patches": self.patches } })),
        );
        let mut spec = json!({ "postRenderers": renderers, "driftDetection": { "ignore": self.ignored } });
        if let Some(awaited) = &self.awaited {
            spec["valuesFrom"] = json!([awaited]);
        }
        if self.needs_server_side {
            spec["upgrade"] = json!({ "serverSideApply": "enabled" });
        }
        write_json(&json!({ "spec": spec }))
    }

    /// How the `spec` of a HelmRelease is out of date.
    pub fn staleness(&self, spec: &Json) -> Vec<String> {
        let given = spec["postRenderers"]
            .items()
            .iter()
            .flat_map(|renderer| renderer["kustomize"]["patches"].items());
        let given: Vec<&Json> = given.filter(|patch| patch["patch"].text().starts_with(OUR_PATCH)).collect();
        let meaning = |patch: &Json| {
            (
                patch["target"].clone(),
                crate::yaml::read_first(patch["patch"].text()).ok().map(|node| node.into_json()),
            )
        };
        let name = |item: &Json| {
            format!("{}/{}", item["target"]["kind"].text(), item["target"]["name"].text().replace('\\', ""))
        };
        let given_meanings = Vec::from_iter(given.iter().map(|patch| meaning(patch)));
        let our_meanings = Vec::from_iter(self.patches.iter().map(meaning));
        let mut reasons = Vec::new();
        for (patch, meant) in self.patches.iter().zip(&our_meanings) {
            if !given_meanings.contains(meant) {
                reasons.push(format!("a patch for {} is missing", name(patch)));
            }
        }
        for (patch, meant) in given.iter().zip(&given_meanings) {
            if !our_meanings.contains(meant) {
                reasons.push(format!("a patch for {} is out of date", name(patch)));
            }
        }
        for rule in &self.ignored {
            if !spec["driftDetection"]["ignore"].items().contains(rule) {
                reasons.push(format!("a drift rule for {} is missing", name(rule)));
            }
        }
        if let Some(awaited) = &self.awaited
            && !spec["valuesFrom"].items().contains(awaited)
        {
            reasons.push(
                "the entry of valuesFrom that waits for bootstrap is missing or out of date".to_owned(),
            );
        }
        if self.needs_server_side && spec["upgrade"]["serverSideApply"] != "enabled" {
            reasons.push(
                "upgrade.serverSideApply is not enabled, so an upgrade may clear a caBundle".to_owned(),
            );
        }
        reasons
    }
}

/// Has a patch fail, and not hit another item, once the list that it reaches into has changed.
fn guard(body: &Json, operation: &PatchOperation) -> Option<PatchOperation> {
    let first_index = operation.path().tokens().position(|step| step.to_index().is_ok())?;
    let path = operation.path().get(..=first_index)?.with_trailing_token("name");
    Some(PatchOperation::Test(TestOperation { value: body.pointer(path.as_str())?.clone(), path }))
}
