//! From what is said about a release to what every command works on.

mod advice;
mod borrowed;
mod encrypted;
mod inputs;
mod lint;
mod lookups;
mod offers;
mod plan;
mod sealing;

use advice::{advice, check_safe};
use inputs::Inputs;
pub use inputs::{ClusterUse, Invocation, Words, home_namespace};
pub use lookups::recipe;
pub use plan::Plan;
use sealing::Sealing;

use crate::cluster;
use crate::engine::{self, Arrangement, Controller, Follower, Jobs, Placed, PostRender};
use crate::error::{Failure, Result};
use crate::fleet::argocd::directory;
use crate::manifest::{Object, Release};
use crate::report::Summary;
use crate::rules::Subject;
use crate::secrets::sops::WithoutKey;
use crate::settings::{Input, ReleaseSpec};
use crate::source::{self, Printed};

/// What a plan is for, which decides how far the pipeline runs.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Output that an engine will apply.
    Apply,
    /// Output to look at. Nobody applies it, so it can delete nothing.
    Review,
    /// The objects with no rule applied.
    AsPrinted,
    /// The recipe, for a command to follow.
    Bootstrap,
    /// The faults, or with a previous version those that are new.
    Lint { previous: Option<&'a Result<ReleaseSpec>> },
    /// Patches for a HelmRelease, and the Jobs to apply beside it.
    HelmRelease(Controller),
}

impl Purpose<'_> {
    /// Whether the result is only looked at, so that placeholders will do for what cannot be decrypted.
    fn is_for_reading(self) -> bool {
        matches!(self, Self::Review | Self::AsPrinted | Self::Lint { .. })
    }
}

pub fn plan(
    mut spec: ReleaseSpec,
    invocation: &Invocation<'_>,
    purpose: Purpose<'_>,
) -> Result<Plan, Failure> {
    check_request(&spec, invocation, purpose)?;
    spec.policy.routes.job_image.resolve()?;
    let mut inputs = Inputs::gather(&mut spec, invocation, purpose)?;
    let release = inputs.load(&mut spec, purpose)?;
    if invocation.cluster_use == ClusterUse::LiveBundles {
        let recipe = engine::recipe(&Subject::new(&release, &spec.policy), spec.target, Follower::Command);
        spec.policy.live_bundles = cluster::live_bundles(&*inputs.api()?, &recipe)?;
    }
    let mut subject = Subject::new(&release, &spec.policy);
    if let Purpose::HelmRelease(controller) = purpose {
        let was_looked_up =
            |secret: &Object| inputs.world.was_asked_for(release.namespace_of(secret), secret.name());
        controller.leave_to_helm(&mut subject, was_looked_up);
    }
    let mut plan = Plan::new(&subject, spec.target, &inputs, purpose);
    match purpose {
        Purpose::Bootstrap => Failure::if_refused(borrowed::refusals(&subject))?,
        Purpose::AsPrinted => plan.objects = engine::as_printed(release)?,
        Purpose::Lint { previous } => lint::add_faults(&mut plan, subject, &spec, previous, invocation)?,
        Purpose::HelmRelease(controller) => {
            check_safe(&subject, &[], &spec, invocation, purpose)?;
            add_patches(&mut plan, &subject, &spec, controller)?;
            plan.notes.extend(advice(&subject, &spec, invocation));
        }
        Purpose::Apply | Purpose::Review => add_objects(&mut plan, release, &spec, invocation, purpose)?,
    }
    Ok(plan)
}

/// Refuses what is wrong whatever the source holds.
fn check_request(
    spec: &ReleaseSpec,
    invocation: &Invocation<'_>,
    purpose: Purpose<'_>,
) -> Result<(), Failure> {
    if let Err(error) = invocation.connection.for_context(spec.context.as_deref())
        && invocation.cluster_use != ClusterUse::None
    {
        return Err(Failure::Refused(vec![error]));
    }
    if matches!(purpose, Purpose::Apply | Purpose::Review) {
        sealing::check(spec)?;
    }
    borrowed::check_is_evaluated_here(spec, purpose)?;
    Ok(())
}

/// Applies the rules, delivers the Secrets, and spells the result for the target.
fn add_objects(
    plan: &mut Plan,
    release: Release,
    spec: &ReleaseSpec,
    invocation: &Invocation<'_>,
    purpose: Purpose<'_>,
) -> Result<(), Failure> {
    let subject = Subject::new(&release, &spec.policy);
    let findings = subject.findings();
    check_safe(&subject, &findings, spec, invocation, purpose)?;
    let (summary, advice) = (Summary::new(&release, &findings), advice(&subject, spec, invocation));
    let mut jobs = Jobs::of(&subject, spec.target);
    let mut sealing = Sealing::of(&subject, jobs.as_mut(), spec, invocation, purpose)?;
    let producers = borrowed::producers(&subject);
    let arrangement = Arrangement::new(&subject, &findings, spec.target, jobs)?;
    let seal = |placed: &mut [Placed]| sealing.as_mut().map_or(Ok(()), |sealing| sealing.apply(placed));
    plan.objects = arrangement.apply_sealing(release, &findings, seal)?;
    let sealed = sealing.as_ref().map(|sealing| sealing.secrets.clone()).unwrap_or_default();
    engine::order_secrets(&mut plan.objects, &producers, &sealed, spec.target)?;
    plan.notes.extend(summary.lines(&plan.objects).into_iter().chain(advice));
    plan.notes.extend(sealing.iter().flat_map(Sealing::notes));
    Ok(())
}

/// Adds the patches for a HelmRelease, and the Jobs to apply beside it.
fn add_patches(
    plan: &mut Plan,
    subject: &Subject<'_>,
    spec: &ReleaseSpec,
    controller: Controller,
) -> Result<()> {
    plan.post_render = PostRender::new(subject, controller)?;
    plan.notes = plan.post_render.notes.clone();
    if let Some(jobs) = Jobs::of(subject, spec.target) {
        let declared = spec.helm_release.clone().unwrap_or_default();
        let beside = spec.helm_release_namespace.as_deref().unwrap_or(&subject.release.namespace);
        plan.objects = plan.post_render.add_jobs(&jobs, subject.release, &declared, beside)?;
    }
    Ok(())
}

/// What `helm template` prints, with real random values.
pub struct Raw {
    pub name: String,
    pub namespace: String,
    pub printed: Printed,
    pub notes: Vec<String>,
}

pub fn raw(mut spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<Raw> {
    let mut inputs = Inputs::gather(&mut spec, invocation, Purpose::AsPrinted)?;
    inputs.world.decrypted.without_key = WithoutKey::Stop;
    let printed = match &spec.input {
        Input::Manifests(objects) => Printed::of(objects.iter().map(|object| &**object)),
        Input::Files(files) => Printed::of(&directory::read(files)?),
        Input::Source | Input::Absent => source::raw(&spec.request, &mut inputs.world)?,
    };
    Ok(Raw {
        name: spec.request.name,
        namespace: spec.request.namespace,
        printed,
        notes: inputs.world.notes(),
    })
}
