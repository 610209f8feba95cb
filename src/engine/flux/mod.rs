//! Stages as folders, each with a Flux Kustomization that waits for the one before.

mod decryption;
mod dialect;
mod handover;
mod hooks;
mod layout;
mod stage;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use handover::Handover;
pub use handover::{HANDOVER_FILE, can_hand_over};
pub use stage::is_stage_of;
use stage::{Cadence, FluxStage, StageKind};

use super::Placed;
use crate::error::Result;
use crate::manifest::{Identity, Object, Occasion};
use crate::output::Files;
use crate::rules::Stage;
use crate::yaml::write_json;

/// The file of the last stage, which holds no object of the release.
pub const RECORD_PATH: &str = "installed/record.yaml";
pub const RECORD_LABEL: &str = "trueup/installed";
pub const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
pub const APPLY_POLICY: &str = "kustomize.toolkit.fluxcd.io/ssa";

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Flux")]
pub struct FluxOptions {
    /// Name the Flux source that holds the output
    #[arg(long, value_name = "KIND/NAME", default_value = "GitRepository/flux-system", value_parser = kind_and_name)]
    pub flux_source: (String, String),
    /// Name the namespace of that source and of the Kustomizations
    #[arg(long, value_name = "NAMESPACE", default_value = "flux-system")]
    pub flux_namespace: String,
    /// Give the output folder's path within that source [default: its path in its Git repository]
    #[arg(long, value_name = "PATH")]
    pub flux_path: Option<String>,
    /// Have the Kustomizations apply with this service account [default: the controller's]
    #[arg(long, value_name = "NAME")]
    pub flux_service_account: Option<String>,
    /// Have Flux decrypt SOPS files with the key in this Secret, or with its own if the name is empty
    #[arg(long, value_name = "NAME", default_value = "sops-age")]
    pub flux_decryption_secret: String,
    /// Say what becomes of the release's objects when its Kustomizations are deleted
    #[arg(long, value_name = "POLICY", default_value = "orphan")]
    pub flux_deletion_policy: DeletionPolicy,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
pub enum DeletionPolicy {
    /// They stay, so that a stage that vanishes takes nothing with it
    Orphan,
    /// They are deleted, as by an uninstall
    Delete,
}

impl Default for FluxOptions {
    fn default() -> Self {
        Self {
            flux_source: ("GitRepository".to_owned(), "flux-system".to_owned()),
            flux_namespace: "flux-system".to_owned(),
            flux_path: None,
            flux_service_account: None,
            flux_decryption_secret: "sops-age".to_owned(),
            flux_deletion_policy: DeletionPolicy::Orphan,
        }
    }
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('/').map(|(kind, name)| (kind.to_owned(), name.to_owned())).ok_or("expected KIND/NAME")
}

pub fn prepare(placed: &mut [Placed]) -> Result<()> {
    let digest = hooks::release_digest(placed);
    for placed in placed {
        placed.moved = placed.stage > Stage::WithBackend;
        if placed.object.is_encrypted() {
            continue;
        }
        dialect::respell(&mut placed.object)?;
        placed.object.pin_namespace(&placed.identity.namespace)?;
        hooks::make_replaceable(placed)?;
        let object = &mut placed.object;
        if object.is("Job") && placed.index.is_none() {
            hooks::retry_until_done(object)?;
        } else if object.runs_once()
            && object.is_hook()
            && object.pod().is_some()
            && object.phase_at(Occasion::Upgrade).is_some()
        {
            hooks::tie_to_release(object, &digest)?;
        }
    }
    Ok(())
}

/// What goes into a folder of stages.
pub struct Staged<'a> {
    pub name: &'a str,
    pub home: &'a str,
    pub placed: &'a [Placed],
    pub extent: Extent<'a>,
}

#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// A release that Flux installs from this folder, and the Secrets that it withholds.
    Release { withheld: &'a [Identity] },
    /// A snapshot, or the Jobs beside a HelmRelease.
    StagesOnly,
}

/// `previous` are the paths of the last render, and `path` is that of the folder in the Flux source.
pub fn flux_files(
    staged: &Staged<'_>,
    previous: &BTreeSet<String>,
    options: &FluxOptions,
    path: &str,
) -> Result<Files> {
    let digest = hooks::release_digest(staged.placed);
    let mut layout = layout::lay_out(staged.placed, staged.home, previous, &digest)?;
    let record_name = FluxStage::from(StageKind::Installed).name(staged.home, staged.name);
    let mut handover = Handover::default();
    if let Extent::Release { withheld } = staged.extent {
        withheld.iter().for_each(|secret| handover.add_stub(secret, "v1"));
        for (stage, objects) in &layout {
            for (file, (identity, object)) in objects {
                handover.add(identity, object, format!("{}/{file}", stage.folder()));
            }
        }
        let (stage, record) = hooks::record(&record_name, &options.flux_namespace, &digest);
        let entry = (record.identity(&options.flux_namespace), record);
        layout.entry(stage).or_default().insert("record.yaml".to_owned(), entry);
    }
    let (mut files, mut chain, mut before) = (handover.files(), String::new(), None);
    for (stage, objects) in layout {
        let (folder, name) = (stage.folder(), stage.name(staged.home, staged.name));
        let mut spec = stage_spec(&format!("{path}/{folder}"), before, options);
        if stage.cadence == Cadence::Switched {
            spec["postBuild"] = hooks::substitution(&record_name);
        }
        if objects.values().any(|(_, object)| object.is_encrypted()) {
            spec["decryption"] = decryption::decryption(&options.flux_decryption_secret);
        }
        if has_idle_claim(&objects) {
            spec["healthCheckExprs"] = json!([{
                "apiVersion": "v1", "kind": "PersistentVolumeClaim", "current": "has(metadata.uid)",
            }]);
        }
        if stage.kind == StageKind::Sealed && !objects.is_empty() {
            spec["healthCheckExprs"] = json!([decryption::unsealed_check()]);
        }
        let metadata = json!({ "name": name, "namespace": options.flux_namespace });
        let kustomization = json!({ "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": spec });
        chain.extend(["---\n", &write_json(&kustomization)]);
        let mut listing = listing(objects.keys());
        let patches: Vec<Json> = objects
            .values()
            .filter_map(|(identity, object)| decryption::namespace_patch(identity, object))
            .collect();
        if !patches.is_empty() {
            listing["patches"] = patches.into();
        }
        files.insert(format!("{folder}/kustomization.yaml"), write_json(&listing));
        for (file, (_, object)) in objects {
            files.insert(format!("{folder}/{file}"), format!("---\n{}", object.text));
        }
        before = Some(name);
    }
    files.insert("stages.yaml".to_owned(), chain);
    Ok(files)
}

/// A claim may stay Pending until a pod uses it, so a stage must not wait for one that none of its pods does.
fn has_idle_claim(objects: &BTreeMap<String, (Identity, Object)>) -> bool {
    let objects = || objects.values().map(|(_, object)| object);
    let starting = objects().filter(|object| !object.is("CronJob"));
    let used: foldhash::HashSet<&str> = starting.flat_map(Object::claims).collect();
    objects().any(|object| object.is("PersistentVolumeClaim") && !used.contains(object.name()))
}

fn listing<'a>(resources: impl IntoIterator<Item = &'a String>) -> Json {
    json!({ "apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": Vec::from_iter(resources) })
}

fn stage_spec(path: &str, before: Option<String>, options: &FluxOptions) -> Json {
    let (kind, source) = &options.flux_source;
    let mut spec = json!({
        "sourceRef": { "kind": kind, "name": source },
        "path": path,
        "interval": "10m",
        "retryInterval": "30s",
        "timeout": "10m",
        "prune": true,
        "wait": true,
        "deletionPolicy": options.flux_deletion_policy,
    });
    if let Some(account) = &options.flux_service_account {
        spec["serviceAccountName"] = account.as_str().into();
    }
    if let Some(before) = before {
        spec["dependsOn"] = json!([{ "name": before }]);
    }
    spec
}
