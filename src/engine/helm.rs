//! Stages as Helm hooks.

use foldhash::HashSet;

use super::jobs::{Jobs, MANAGED_BY, Task};
use super::{Placed, Target, before_hooks};
use crate::error::{Error, Result};
use crate::manifest::{
    Client, Fields, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Object, Phase, Release, add,
};
use crate::rules::{BundleSource, Stage, Subject, bundle_source};

const BEFORE: &str = "pre-install,pre-upgrade,pre-rollback";
const AFTER: &str = "post-install,post-upgrade,post-rollback";
/// For a Job whose role is in a namespace that the install itself creates.
const ONCE_INSTALLED: &str = "post-install,pre-upgrade,pre-rollback";

fn blocks(release: &Release, client: &Client<'_>, object: &Object) -> bool {
    client.fails_closed()
        && (release.intercepts(client.webhook, object) || release.intercepts_pods_of(client.webhook, object))
}

fn runs_at(object: &Object, event: &str) -> bool {
    object.hooks().iter().any(|hook| hook == event)
}

pub fn restores_bundle(release: &Release, object: &Object) -> bool {
    let mut configurations = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"]
        .into_iter()
        .flat_map(|kind| release.of_kind(kind));
    object.runs_once()
        && runs_at(object, "post-upgrade")
        && release.webhook_editors().any(|(_, editor)| std::ptr::eq(editor, object))
        && configurations.any(|(_, configuration)| release.may_patch(object, configuration))
}

pub fn blocks_install(subject: &Subject<'_>, configuration: &Object) -> bool {
    let release = subject.release;
    configuration.clients().iter().filter(|client| client.fails_closed()).any(|client| {
        release.in_reach_of(client.webhook).any(|(index, object)| {
            blocks(release, client, object) && object.phase() == Phase::Main && subject.prints(index)
        })
    })
}

/// Helm recreates a hook at each upgrade, so a configuration can be one only if its CA comes back.
pub fn suits_hook(subject: &Subject<'_>, configuration: &Object, jobs: Option<&Jobs>) -> Result<bool> {
    let release = subject.release;
    let restores = |workload: &Object| {
        let runs_after_each =
            ["post-install", "post-upgrade"].into_iter().all(|event| runs_at(workload, event));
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
            BundleSource::Runtime if !release.webhook_editors().any(|(_, editor)| restores(editor)) => false,
            BundleSource::Injector | BundleSource::Runtime => blocks_install(subject, configuration),
        };
    }
    Ok(suits)
}

pub fn make_hooks(placed: &mut Vec<Placed>, release: &str, namespace: &str) -> Result<()> {
    let (first, gate) = (before_hooks(placed, Phase::Before), before_hooks(placed, Phase::After));
    let namespaces = placed.iter().filter(|placed| placed.object.is("Namespace") && !placed.object.is_hook());
    let created: HashSet<&str> = namespaces.map(|placed| placed.identity.name.as_str()).collect();
    let lacks_namespace = |role: &Placed| {
        let home = role.identity.namespace.as_str();
        role.stage == Stage::Bootstrap && home != namespace && created.contains(home)
    };
    let (bootstrap, first) = if placed.iter().any(lacks_namespace) {
        (ONCE_INSTALLED, first.min(gate - 2))
    } else {
        (BEFORE, first)
    };
    let mut twins = Vec::new();
    for placed in placed.iter_mut() {
        let (events, weight) = match placed.stage {
            Stage::Bootstrap => (bootstrap, first - i64::from(!placed.object.is("Job"))),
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
    if !twins.is_empty() && placed.iter().any(|placed| placed.facts.restores_bundle) {
        restore_after_rollback(placed)?;
    }
    let start = placed.iter().position(|placed| placed.moved).unwrap_or(0);
    placed.splice(start..start, twins);
    Ok(())
}

/// A rollback makes a configuration anew too, so the chart's hook that writes its caBundle has to run then.
fn restore_after_rollback(placed: &mut [Placed]) -> Result<()> {
    for placed in placed {
        let object = &mut placed.object;
        let grants_rights = object.is("ServiceAccount") || object.group() == "rbac.authorization.k8s.io";
        let is_needed = placed.facts.restores_bundle || (grants_rights && runs_at(object, "post-upgrade"));
        if is_needed && !runs_at(object, "post-rollback") {
            let events = format!("{},post-rollback", object.annotations()[HELM_HOOK].text());
            object.annotate(&[(HELM_HOOK, Some(&events))])?;
        }
    }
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
