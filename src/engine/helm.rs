//! Stages as Helm hooks.

use super::jobs::{Jobs, MANAGED_BY, Task};
use super::{Placed, Target, before_hooks};
use crate::error::{Error, Result};
use crate::manifest::{Client, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Object, Phase, Release, add};
use crate::rules::{BundleSource, Stage, Subject, bundle_source};

const BEFORE: &str = "pre-install,pre-upgrade";
const AFTER: &str = "post-install,post-upgrade";

fn blocks(release: &Release, client: &Client<'_>, object: &Object) -> bool {
    client.fails_closed()
        && (release.intercepts(client.webhook, object) || release.intercepts_pods_of(client.webhook, object))
}

pub fn blocks_install(subject: &Subject<'_>, configuration: &Object) -> bool {
    configuration.clients().iter().any(|client| {
        subject
            .printed()
            .any(|(_, object)| object.phase() == Phase::Main && blocks(subject.release, client, object))
    })
}

/// Helm recreates a hook at each upgrade, so a configuration can be one only if its CA comes back.
pub fn suits_hook(subject: &Subject<'_>, configuration: &Object, jobs: Option<&Jobs>) -> Result<bool> {
    let release = subject.release;

    let restores = |workload: &Object| {
        let runs_after_each = AFTER.split(',').all(|event| workload.hooks().iter().any(|hook| hook == event));
        (runs_after_each || !workload.runs_once()) && release.may_patch(workload, configuration)
    };
    let mut suits = true;
    for client in &configuration.clients() {
        suits &= match bundle_source(subject, configuration, client) {
            BundleSource::Printed => true,
            BundleSource::Secret if subject.policy.live_bundle(configuration, client).is_some() => true,
            BundleSource::Secret
                if jobs.is_some_and(|jobs| blocks(release, client, &jobs.job(Task::Gate, Target::Helm))) =>
            {
                let error = Error::new(format!(
                    "{configuration} would block the gate Job, which under Helm is what sets its caBundle"
                ));
                return Err(error.note("run trueup bootstrap first, and render with --live"));
            }
            BundleSource::Secret => jobs.is_some(),
            BundleSource::Runtime if !release.workloads().any(|(_, workload, _)| restores(workload)) => false,
            BundleSource::Injector | BundleSource::Runtime => blocks_install(subject, configuration),
        };
    }
    Ok(suits)
}

pub fn make_hooks(placed: &mut Vec<Placed>, release: &str, namespace: &str) -> Result<()> {
    let (first, gate) = (before_hooks(placed, Phase::Before), before_hooks(placed, Phase::After));
    let mut twins = Vec::new();
    for placed in placed.iter_mut() {
        let (events, weight) = match placed.stage {
            Stage::Bootstrap => (BEFORE, first - i64::from(!placed.object.is("Job"))),
            Stage::Gate => (AFTER, gate),
            Stage::WithBackend | Stage::Webhooks | Stage::LateWebhooks
                if placed.facts.suits_hook && !placed.object.is_hook() =>
            {
                twins.push(twin(placed)?);
                // Helm uninstalls only what says that it belongs to the release.
                placed.object.change_metadata("labels", &[(MANAGED_BY, Some("Helm"))])?;
                placed.object.annotate(&[
                    ("meta.helm.sh/release-name", Some(release)),
                    ("meta.helm.sh/release-namespace", Some(namespace)),
                ])?;
                placed.moved = true;
                (AFTER, gate - 1)
            }
            _ => continue,
        };
        let policy = if placed.index.is_some() {
            "before-hook-creation"
        } else {
            "before-hook-creation,hook-succeeded"
        };
        placed.object.annotate(&[
            (HELM_HOOK, Some(events)),
            (HELM_WEIGHT, Some(&weight.to_string())),
            (HELM_DELETE_POLICY, Some(policy)),
        ])?;
    }
    let start = placed.iter().position(|placed| placed.moved).unwrap_or(0);
    placed.splice(start..start, twins);
    Ok(())
}

/// An ordinary object of the same name with no webhooks. It makes an uninstall remove the hook.
fn twin(configuration: &Placed) -> Result<Placed> {
    let mut object = configuration.object.clone();
    object.patch(&[add("/webhooks", serde_json::json!([]))])?;
    Ok(Placed {
        object,
        identity: configuration.identity.clone(),
        stage: Stage::Install,
        index: None,
        moved: false,
        facts: Default::default(),
    })
}
