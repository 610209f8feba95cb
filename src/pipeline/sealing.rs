//! Replaces each Secret that goes to Git with its envelope, and ties the pods that read it to its content.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use super::{Invocation, Purpose, advice};
use crate::engine::{self, Extent, FluxOptions, Jobs, Placed, Staged, Target, Task, short_digest};
use crate::error::{Error, Failure, Result};
use crate::fetch::confine;
use crate::manifest::{Fields, Object, add, child};
use crate::output::{Folder, file_name};
use crate::rules::{Stage, Subject};
use crate::secrets::delivery::{Delivery, Destination};
use crate::secrets::seal::{self, Content, Lifetime, Method, Revision, Sealer};
use crate::settings::ReleaseSpec;
use crate::{source, yaml};

/// Starts the name of a key that tells only which revision of a recipe has arrived.
const REVISION_KEY: &str = "revision-";

pub struct Sealing {
    sealer: Sealer,
    /// The indexes of the release's Secrets to seal.
    pub secrets: BTreeSet<usize>,
    /// For each workload, the Secrets that the chart rolls it with though it may not mount them.
    tied: BTreeMap<usize, Vec<(String, String)>>,
    /// The command that marks a running Secret for the controller, where no Job does so in time.
    take_over: Option<String>,
    output: PathBuf,
    /// The paths of the previous render.
    previous: BTreeSet<String>,
    target: Target,
    release: String,
    home: String,
    /// The names of the Secrets that it has sealed, and of those among them that the previous render lacked.
    sealed_names: Vec<String>,
    new_names: Vec<String>,
}

/// The combinations that would apply ciphertext, or make no sense.
pub fn check(spec: &ReleaseSpec) -> Result<()> {
    let routes = &spec.policy.routes;
    let Some(method) = routes.seal else { return Ok(()) };
    if routes.destination == Destination::Cluster {
        return Err("--seal is for output that goes to Git, and --render-sensitive for output that does not; give one".into());
    }
    if confine::is_confined() {
        let error =
            Error::new("a render in Argo CD cannot seal, as it would give new ciphertext at each refresh");
        return Err(error.note("seal in CI with --output-dir, and let Argo CD sync that folder"));
    }
    if method == Method::Sops && spec.target != Target::Flux {
        let error = Error::new(format!("{} would apply the ciphertext of --seal sops", spec.target.name()));
        return Err(
            error.note("use --target flux, or for any target: --seal sealed-secrets --seal-cert FILE")
        );
    }
    Ok(())
}

impl Sealing {
    /// `None` where the release is not sealed.
    pub fn of(
        subject: &Subject<'_>,
        jobs: Option<&mut Jobs>,
        spec: &ReleaseSpec,
        invocation: &Invocation<'_>,
        purpose: Purpose<'_>,
    ) -> Result<Option<Self>, Failure> {
        let (release, routes) = (subject.release, &subject.policy.routes);
        let Some(method) = routes.seal else { return Ok(None) };
        let output = spec.sealing.output.clone().unwrap_or_default();
        let (mut stored, mut previous) = (Vec::new(), BTreeSet::new());
        if spec.sealing.output.is_some() {
            let folder = Folder::look_at(&output, &release.namespace, &release.name)?;
            for (path, text) in folder.stored().iter().filter(|(_, text)| text.contains(seal::ANNOTATION)) {
                // A file that a merge has broken is sealed anew.
                stored.extend(
                    source::parse_manifests(text, &output.join(path).to_string_lossy()).unwrap_or_default(),
                );
            }
            previous = folder.previous;
        }
        let mut sealer = match purpose.is_for_reading() {
            true => Sealer::with_placeholders(method),
            false => Sealer::new(method, &spec.sealing, stored)?,
        };
        // A Job runs again when its recipe changes, and a plain digest of that would let a reader test a guess.
        if let Some(jobs) = jobs.filter(|jobs| jobs.sealed_revision.is_some()) {
            let content = Content::of(&jobs.carrier(Task::Bootstrap), &release.namespace)?;
            jobs.sealed_revision = Some(sealer.revision(&content)?.0);
        }
        let sealed = subject.withheld.iter().filter(|withheld| withheld.delivery == Delivery::Sealed);
        let secrets = sealed.map(|withheld| withheld.index).collect();
        let mut tied = BTreeMap::<usize, Vec<_>>::new();
        for tie in release.ties() {
            let secret = &release.objects[tie.secret];
            tied.entry(tie.workload)
                .or_default()
                .push((release.namespace_of(secret).to_owned(), secret.name().to_owned()));
        }
        // kubectl does not wait for the Job.
        let is_unmarked =
            method == Method::SealedSecrets && (!routes.has_jobs() || spec.target == Target::Kubectl);
        let take_over =
            is_unmarked.then(|| advice::command("bootstrap", spec, invocation) + " --protect-only");
        let (release, home) = (release.name.clone(), release.namespace.clone());
        Ok(Some(Self {
            sealer,
            secrets,
            tied,
            take_over,
            output,
            previous,
            target: spec.target,
            release,
            home,
            sealed_names: Vec::new(),
            new_names: Vec::new(),
        }))
    }

    pub fn apply(&mut self, objects: &mut [Placed]) -> Result<(), Failure> {
        let (method, paths) = (self.sealer.method(), self.paths(objects)?);
        let (mut revisions, mut awaited) = (BTreeMap::new(), BTreeMap::new());
        for placed in objects.iter_mut() {
            // A Secret that trueup adds is a Job's recipe.
            let lifetime = match placed.index {
                Some(index) if self.secrets.contains(&index) => Lifetime::Outlives,
                None if placed.object.is_secret() => Lifetime::GoesWithIt,
                _ => continue,
            };
            let content = Content::of(&placed.object, &placed.identity.namespace)?;
            let (revision, mut data) = (self.sealer.revision(&content)?, content.data.clone());
            if lifetime == Lifetime::Outlives {
                self.sealed_names.push(placed.identity.to_string());
                if !self.sealer.had(&content) {
                    self.new_names.push(placed.identity.to_string());
                }
                revisions.insert(content.id(), revision);
            } else if method == Method::SealedSecrets {
                data[format!("{REVISION_KEY}{}", short_digest(&revision.0))] =
                    BASE64.encode(b"arrived").into();
                awaited.insert(content.id(), data.entries().map(|(key, _)| key.clone()).collect());
            }
            let name = format!("/{}", file_name(&placed.identity, &self.home));
            let file =
                self.output.join(paths.iter().find(|path| path.ends_with(&name)).map_or("", String::as_str));
            let body = self.sealer.seal(&placed.object.body, &content, &data, &file, lifetime)?;
            replace_with_envelope(placed, body);
        }
        for placed in objects {
            let tied = placed.index.and_then(|index| self.tied.get(&index));
            roll_with(placed, tied.map_or(&[], Vec::as_slice), &revisions)?;
            // Argo CD cannot change a repair Job, so there the recipe gets an earlier wave instead.
            if self.target != Target::Argocd || placed.stage != Stage::Repair {
                wait_for(placed, &awaited)?;
            }
        }
        Ok(())
    }

    /// `.sops.yaml` goes by a file's path, which the stages decide.
    fn paths(&self, placed: &[Placed]) -> Result<Vec<String>> {
        if !self.sealer.goes_by_path() {
            return Ok(Vec::new());
        }
        let staged = Staged { name: &self.release, home: &self.home, placed, extent: Extent::StagesOnly };
        Ok(engine::flux_files(&staged, &self.previous, &FluxOptions::default(), ".")?.into_keys().collect())
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.sealed_names.is_empty() {
            notes.push(format!("sealed {}", self.sealed_names.join(", ")));
        }
        if !self.sealer.unrecognised.is_empty() {
            let names = self.sealer.unrecognised.join(", ");
            notes.push(format!("sealed {names} anew, as the previous render had no TRUEUP_SEAL_KEY"));
        }
        if let Some(command) = &self.take_over
            && !self.new_names.is_empty()
        {
            let names = self.new_names.join(", ");
            notes.push(format!("if the cluster has {names} already, let the controller take over before you apply this: {command}"));
        }
        notes
    }
}

/// The template's own comments are left out, as they may show a value.
fn replace_with_envelope(placed: &mut Placed, envelope: Json) {
    let origin = placed.object.origin.pinned(0);
    let text =
        format!("# Source: {}\n{}", origin.name.replace(['\r', '\n'], " "), yaml::write_json(&envelope));
    placed.object = Object::new(text, envelope, origin);
    placed.identity = placed.object.identity(&placed.identity.namespace);
}

/// Helm's checksums are gone from the output, so a digest of the revisions takes their place.
fn roll_with(
    placed: &mut Placed,
    tied: &[(String, String)],
    revisions: &BTreeMap<(String, String), Revision>,
) -> Result<()> {
    let object = &mut placed.object;
    if !["Deployment", "StatefulSet", "DaemonSet", "Rollout"].contains(&object.kind()) {
        return Ok(());
    }
    let Some(pod) = object.pod() else { return Ok(()) };
    let references = pod.references();
    let read = references
        .iter()
        .filter(|found| found.kind == "Secret" && !found.pointer.ends_with("imagePullSecrets"));
    let read: BTreeSet<&str> = read
        .map(|found| (placed.identity.namespace.clone(), found.name.to_owned()))
        .chain(tied.iter().cloned())
        .filter_map(|secret| revisions.get(&secret))
        .map(|revision| revision.0.as_str())
        .collect();
    let digest = match Vec::from_iter(read).join(",").as_str() {
        "" => return Ok(()),
        seal::PLACEHOLDER => seal::PLACEHOLDER.to_owned(),
        all => short_digest(all),
    };
    let metadata = &object.body["spec"]["template"]["metadata"];
    let operation = if metadata["annotations"].entries().next().is_some() {
        add(&child("/spec/template/metadata/annotations", seal::ANNOTATION), digest)
    } else if metadata.is_object() {
        add("/spec/template/metadata/annotations", json!({ seal::ANNOTATION: digest }))
    } else {
        add("/spec/template/metadata", json!({ "annotations": { seal::ANNOTATION: digest } }))
    };
    object.patch(&[operation])
}

/// The controller unseals a new recipe a moment after its Job is created. The kubelet starts no pod until its
/// volume has each listed key, so the Job cannot follow the previous recipe.
fn wait_for(placed: &mut Placed, awaited: &BTreeMap<(String, String), Vec<String>>) -> Result<()> {
    if placed.index.is_some() {
        return Ok(());
    }
    let Some(pod) = placed.object.pod() else { return Ok(()) };
    let mut operations = Vec::new();
    for volume in pod.secret_volumes() {
        if let Some(keys) = awaited.get(&(placed.identity.namespace.clone(), volume.secret.to_owned())) {
            let items: Json = keys.iter().map(|key| json!({ "key": key, "path": key })).collect();
            operations.push(add(&format!("{}/items", volume.pointer), items));
        }
    }
    placed.object.patch(&operations)
}
