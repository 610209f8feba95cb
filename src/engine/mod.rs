//! Applies the rules' fixes, and spells the stages for the tool that will apply the result.

mod access;
mod argocd;
mod as_printed;
mod controller;
mod flux;
mod footprint;
mod health;
mod helm;
mod helm_release;
mod job_settings;
mod jobs;
mod recipe;
mod renewal;
mod repair;
mod secret_order;

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

pub use as_printed::as_printed;
pub use controller::Controller;
pub use flux::{
    Extent, FluxOptions, HANDOVER_FILE, RECORD_LABEL, RECORD_PATH, Staged, can_hand_over, flux_files,
    is_stage_of,
};
pub use helm_release::{OUR_PATCH, PostRender};
pub use job_settings::JobSettings;
pub use jobs::{Jobs, Task, fitted, short_digest};
pub use recipe::{Follower, recipe};
pub use secret_order::order_secrets;

use crate::error::{Failure, Result};
use crate::manifest::{Identity, Object, Release, add, needed_by_backends};
use crate::rules::{Finding, Fix, Mark, Rule, Stage, Subject};

#[derive(
    Clone, Copy, Default, PartialEq, Debug, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// Document order, with webhook configurations last
    #[default]
    Kubectl,
    /// Sync waves
    Argocd,
    /// A folder and a Kustomization for each stage, under --output-dir
    Flux,
    /// Hooks, for output that Helm installs
    Helm,
}

impl Target {
    pub fn name(self) -> &'static str {
        match self {
            Target::Kubectl => "kubectl",
            Target::Argocd => "Argo CD",
            Target::Flux => "Flux",
            Target::Helm => "Helm",
        }
    }

    pub fn ignores_hooks(self) -> bool {
        matches!(self, Target::Kubectl | Target::Flux)
    }

    /// Whether it deletes a live object that leaves the render.
    pub fn prunes(self) -> bool {
        self != Target::Kubectl
    }

    pub fn includes_crds(self) -> bool {
        matches!(self, Target::Argocd | Target::Flux)
    }
}

/// An object that will be printed.
pub struct Placed {
    pub object: Object,
    pub identity: Identity,
    pub stage: Stage,
    /// Its index in the release, unless trueup added it.
    pub index: Option<usize>,
    /// Whether the target put it somewhere else than the source had it.
    pub moved: bool,
    facts: Facts,
}

impl Placed {
    /// An object that trueup adds.
    fn ours(object: Object, stage: Stage) -> Self {
        let identity = object.identity(object.body["metadata"]["namespace"].as_str().unwrap_or_default());
        Self { object, identity, stage, index: None, moved: false, facts: Facts::default() }
    }
}

/// What the targets need to know of an object's place in its release.
#[derive(Clone, Default)]
struct Facts {
    /// A webhook's backend may need it in order to become ready.
    is_needed: bool,
    /// For a webhook configuration: its backends, and whether Helm can have it as a hook.
    backends: BTreeSet<usize>,
    suits_hook: bool,
    /// Under Helm: it is a hook that may write a webhook configuration's caBundle.
    restores_bundle: bool,
    /// For a webhook configuration: it fails closed on an object of its own release.
    blocks_install: bool,
    health: health::Health,
}

/// What the rules made of a release, ready to be applied to it.
pub struct Arrangement {
    target: Target,
    jobs: Option<Jobs>,
    objects: Vec<(Identity, Facts)>,
}

impl Arrangement {
    pub fn new(
        subject: &Subject<'_>,
        findings: &[(&Rule, Finding)],
        target: Target,
        jobs: Option<Jobs>,
    ) -> Result<Self> {
        let release = subject.release;
        // A render that has been through trueup has its Jobs already.
        let jobs = jobs
            .filter(|_| !release.of_kind("Job").any(|(_, job)| job.labels()[jobs::MANAGED_BY] == "trueup"));
        let has_stages =
            jobs.is_some() || findings.iter().any(|(_, finding)| matches!(finding.fix, Fix::Move(_)));
        let needed = if has_stages && matches!(target, Target::Argocd | Target::Flux) {
            needed_by_backends(release)
        } else {
            BTreeSet::new()
        };
        let survey = health::Survey::new(release);
        let describe = |(index, object): (usize, &Object)| {
            let backends = object.clients().iter().flat_map(|client| release.backends_of(client)).collect();
            let suits_hook = target == Target::Helm
                && object.is_webhook_configuration()
                && helm::suits_hook(subject, object, jobs.as_ref())?;
            let restores_bundle = target == Target::Helm && helm::restores_bundle(release, object);
            let health = if target == Target::Argocd { survey.health(object) } else { Default::default() };
            let blocks_install = target == Target::Argocd
                && object.is_webhook_configuration()
                && helm::blocks_install(subject, object);
            let facts = Facts {
                is_needed: needed.contains(&index),
                backends,
                suits_hook,
                restores_bundle,
                blocks_install,
                health,
            };
            Ok((release.identity(object), facts))
        };
        Ok(Self { objects: release.each().map(describe).collect::<Result<_>>()?, target, jobs })
    }

    /// The objects that remain once the fixes are applied, in the order in which they are printed.
    pub fn apply(self, release: Release, findings: &[(&Rule, Finding)]) -> Result<Vec<Placed>> {
        self.apply_sealing(release, findings, |_| Ok(())).map_err(Failure::into_error)
    }

    /// As [`Self::apply`], with the Secrets encrypted by `seal` before a target can take a digest of their text.
    pub fn apply_sealing(
        self,
        release: Release,
        findings: &[(&Rule, Finding)],
        seal: impl FnOnce(&mut [Placed]) -> Result<(), Failure>,
    ) -> Result<Vec<Placed>, Failure> {
        let mut fixes = vec![Vec::new(); release.objects.len()];
        findings.iter().for_each(|(_, finding)| fixes[finding.object].push(&finding.fix));
        let first_wave = match self.target {
            Target::Argocd => argocd::first_wave(&release),
            _ => 0,
        };
        let mut placed = Vec::new();
        for (index, ((mut object, fixes), (identity, facts))) in
            release.objects.into_iter().zip(fixes).zip(self.objects).enumerate()
        {
            let (mut stage, mut patch, mut marks) = (Some(Stage::Install), Vec::new(), Vec::new());
            for fix in fixes {
                match fix {
                    Fix::Withhold | Fix::Drop | Fix::Refuse => stage = None,
                    Fix::Move(later) => stage = stage.and(Some(*later)),
                    Fix::Patch(operations) => patch.extend_from_slice(operations),
                    Fix::Mark(mark) => marks.push(*mark),
                    Fix::None => {}
                }
            }
            if let Some(stage) = stage {
                object.patch(&patch)?;
                marks.into_iter().try_for_each(|mark| spell(mark, &mut object, self.target))?;
                placed.push(Placed { object, identity, stage, index: Some(index), moved: false, facts });
            }
        }
        if let Some(jobs) = &self.jobs {
            add_jobs(&mut placed, jobs, self.target);
        }
        seal(&mut placed)?;
        if self.target.ignores_hooks() {
            name_the_nameless(&mut placed)?;
        }
        match self.target {
            Target::Kubectl => put_webhooks_last(&mut placed),
            Target::Argocd => argocd::prepare(&mut placed, first_wave)?,
            Target::Flux => flux::prepare(&mut placed)?,
            Target::Helm => helm::make_hooks(&mut placed, &release.name, &release.namespace)?,
        }
        Ok(placed)
    }
}

fn add_jobs(placed: &mut Vec<Placed>, jobs: &Jobs, target: Target) {
    let place = |stage: Stage| move |object: Object| Placed::ours(object, stage);
    let repairs = jobs.repairs(target);
    if jobs.has(Task::Gate) {
        placed.extend(jobs.support(Task::Gate).into_iter().map(place(Stage::Install)));
        placed.push(Placed::ours(jobs.job(Task::Gate, target), Stage::Gate));
    } else if target == Target::Argocd && jobs.has(Task::Bootstrap) && repairs.is_empty() {
        // Argo CD starts no sync for a change to hooks alone, so an ordinary object has to change with the recipe.
        placed.push(Placed::ours(jobs.carrier(Task::Gate), Stage::Install));
    }
    placed.extend(jobs.renewal().into_iter().map(place(Stage::Install)));
    if jobs.has(Task::Bootstrap) {
        let start =
            placed.iter().rposition(|placed| placed.object.is("Namespace")).map_or(0, |last| last + 1);
        let objects = jobs.support(Task::Bootstrap).into_iter().chain([jobs.job(Task::Bootstrap, target)]);
        let repairs = repairs.into_iter().map(|(stage, object)| Placed::ours(object, stage));
        placed.splice(start..start, objects.map(place(Stage::Bootstrap)).chain(repairs));
    }
}

fn spell(mark: Mark, object: &mut Object, target: Target) -> Result<()> {
    match (target, mark) {
        (Target::Argocd, mark) => argocd::spell(mark, object),
        (Target::Flux, Mark::Keep) => object.annotate(&[(flux::PRUNE, Some("disabled"))]),
        _ => Ok(()),
    }
}

/// Eight digits that change with the text of any of these objects.
fn digest_of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    let mut hash = Sha256::new();
    objects.into_iter().for_each(|object| hash.update(&object.text));
    crate::encoding::hex(&hash.finalize()[..4])
}

/// An apply needs a name, where Helm and Argo CD make one from `generateName`.
fn name_the_nameless(placed: &mut [Placed]) -> Result<()> {
    for placed in placed.iter_mut().filter(|placed| placed.object.name().is_empty()) {
        if let Some(prefix) = placed.object.body["metadata"]["generateName"].as_str() {
            placed.identity.name = fitted(&format!("{prefix}{}", digest_of([&placed.object])), 63);
            placed.object.patch(&[add("/metadata/name", placed.identity.name.as_str())])?;
        }
    }
    Ok(())
}

fn put_webhooks_last(placed: &mut [Placed]) {
    let last_other = placed.iter().rposition(|placed| !placed.object.is_webhook_configuration()).unwrap_or(0);
    placed[..last_other]
        .iter_mut()
        .for_each(|placed| placed.moved = placed.object.is_webhook_configuration());
    placed.sort_by_key(|placed| placed.object.is_webhook_configuration());
}

/// A wave or weight before all of the source's own hooks of a phase.
fn before_hooks(placed: &[Placed], phase: crate::manifest::Phase) -> i64 {
    let hooks = placed.iter().filter(|placed| placed.object.phase() == phase);
    hooks.map(|placed| placed.object.wave()).fold(0, i64::min) - 1
}
