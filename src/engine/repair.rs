//! The Jobs that run bootstrap again when something that it made is deleted.
//!
//! Argo CD's self-heal runs no hook, and neither engine sees a Secret that is not in the render. So each such object
//! gets an ordinary Job that makes it its owner. The Job is collected with it, and the engine then makes the Job again.
//! For the same reason they protect a running app's Secrets when trueup is switched on by a self-heal.

use serde_json::Value as Json;

use super::Target;
use super::access::RoleScope;
use super::jobs::{Jobs, Task, fitted, short_digest};
use crate::cluster::Address;
use crate::manifest::Object;
use crate::rules::Stage;
use crate::secrets::delivery::Carrier;
use crate::secrets::recipe::Bundle;

/// An object whose deletion starts a repair.
struct Watched {
    path: String,
    /// Helm creates it, after bootstrap and with no caBundle.
    is_made_later: bool,
}

impl Jobs {
    fn watched(&self, target: Target) -> Vec<Watched> {
        let (recipe, mut watched) = (&self.recipe, Vec::new());
        if !matches!(target, Target::Argocd | Target::Flux) {
            return watched;
        }
        if self.settings.repair != Some(false) {
            // An owner has to be in the Job's namespace, or in none.
            for secret in recipe
                .secrets
                .iter()
                .filter(|secret| secret.shell.is_some() && secret.namespace == recipe.namespace)
            {
                watched.push(Watched {
                    path: Address::secret(&secret.namespace, &secret.name).path(),
                    is_made_later: false,
                });
            }
            for caller in recipe.callers.iter().filter(|caller| caller.kind.has_webhooks()) {
                if caller.has_made_bundle() {
                    let version = format!("{}/v1", caller.kind.group());
                    let path = Address::new(&version, &caller.kind.plural(), "", &caller.name).path();
                    watched.push(Watched { path, is_made_later: !recipe.creates_webhooks });
                }
            }
        }
        let must_protect =
            !recipe.secrets.is_empty() || recipe.calls().any(|(_, call)| call.bundle != Bundle::Render);
        if watched.is_empty() && target == Target::Argocd && must_protect {
            // A Job with an owner is never pruned, and pruning one would move a Secret's pruning into its early wave.
            let carrier =
                Address::new("v1", self.carrier_plural(), &recipe.namespace, &self.name(Task::Repair));
            watched.push(Watched { path: carrier.path(), is_made_later: false });
        }
        watched
    }

    fn carrier_plural(&self) -> &'static str {
        if self.carrier == Carrier::ConfigMap { "configmaps" } else { "secrets" }
    }

    /// The repair Jobs, with their recipe, account and roles.
    pub(super) fn repairs(&self, target: Target) -> Vec<(Stage, Object)> {
        let watched = self.watched(target);
        if watched.is_empty() {
            return Vec::new();
        }
        let (model, name) = (self.job(Task::Repair, target).body, self.name(Task::Repair));
        // Argo CD's server-side diff fails on a Job whose template has changed, so the names change with the pods.
        let paths: String = watched.iter().map(|watched| watched.path.as_str()).collect();
        let job_name = |purpose: &str| {
            let digest = short_digest(&format!("{purpose} {paths} {}", model["spec"]["template"]["spec"]));
            format!("{}-{digest}", fitted(&name, 54))
        };
        let ties: Vec<String> =
            watched.iter().map(|watched| format!("{}={}", job_name(&watched.path), watched.path)).collect();
        let is_own_carrier = watched[0].path.ends_with(&name);
        let mut jobs = Vec::new();
        // Argo CD stops watching a Job once it has an owner, and a sync would wait for its next poll. So another Job
        // sets the owners, once these are done.
        let tying_job = (target == Target::Argocd && !is_own_carrier).then(|| job_name(""));
        for (watched, tie) in watched.iter().zip(&ties) {
            let argument = match &tying_job {
                Some(tying_job) => format!("--restart={tying_job}"),
                None => tie.clone(),
            };
            let bootstrap = model["spec"]["template"]["spec"]["containers"][0].clone();
            let tie = self.tie_container(&model, &[argument]);
            let (stage, containers) = if watched.is_made_later {
                (Stage::Gate, vec![tie, bootstrap])
            } else {
                (Stage::Repair, vec![bootstrap, tie])
            };
            jobs.push((stage, job_with(&model, &job_name(&watched.path), containers)));
        }
        if let Some(tying_job) = &tying_job {
            let tie = self.tie_container(&model, &[&["--when-done".to_owned()], &ties[..]].concat());
            jobs.push((Stage::Repair, job_with(&model, tying_job, vec![tie])));
        }
        let (mut access, home) = (self.access(Task::Repair), &self.recipe.namespace);
        for (_, job) in &jobs {
            // Where owner references are checked, as on OpenShift, setting one takes the right to delete.
            access.allow(
                RoleScope::Namespace(home.clone()),
                ("batch", "jobs".to_owned(), &["get", "patch", "delete"]),
                Some(job.name()),
            );
        }
        if is_own_carrier {
            access.allow(
                RoleScope::Namespace(home.clone()),
                ("", self.carrier_plural().to_owned(), &["get"]),
                Some(&name),
            );
        }
        self.support_with(Task::Repair, &access)
            .into_iter()
            .map(|object| (Stage::Repair, object))
            .chain(jobs)
            .collect()
    }

    /// A container that runs `trueup tie`.
    fn tie_container(&self, model: &Json, arguments: &[String]) -> Json {
        let mut container = model["spec"]["template"]["spec"]["containers"][0].clone();
        container["name"] = "tie".into();
        let command = ["trueup", "tie", &self.recipe.namespace].into_iter();
        container["command"] = command.chain(arguments.iter().map(String::as_str)).collect();
        container
    }
}

/// The containers run one after the other.
fn job_with(model: &Json, name: &str, mut containers: Vec<Json>) -> Object {
    let mut job = model.clone();
    job["metadata"]["name"] = name.into();
    let pod = &mut job["spec"]["template"]["spec"];
    pod["containers"] = Vec::from_iter(containers.pop()).into();
    if !containers.is_empty() {
        pod["initContainers"] = containers.into();
    }
    Object::ours(job)
}

/// Whether it is the Job that only sets the others' owners.
pub fn only_ties(object: &Object) -> bool {
    object.pod().is_some_and(|pod| pod.spec["initContainers"].is_null())
}
