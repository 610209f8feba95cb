//! The Jobs that run bootstrap again when something that it made is deleted.
//!
//! Argo CD's self-heal runs no hook, and neither engine sees a Secret that is not in the render. So each such object
//! gets an ordinary Job that makes it its owner. The Job is collected with it, and the engine then makes the Job again.
//! For the same reason they protect a running app's Secrets when trueup is switched on by a self-heal.

use serde_json::Value as Json;

use super::Target;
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
                if caller.calls.iter().any(|call| call.made().is_some()) {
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

    /// With their recipe, account and roles.
    pub(super) fn repairs(&self, target: Target) -> Vec<(Stage, Object)> {
        let watched = self.watched(target);
        if watched.is_empty() {
            return Vec::new();
        }
        let model = self.job(Task::Repair, target).body;
        let jobs: Vec<(Stage, Object)> =
            watched.iter().map(|watched| self.repair(model.clone(), watched)).collect();
        let mut access = self.access(Task::Repair);
        for (_, job) in &jobs {
            // Where owner references are checked, as on OpenShift, setting one takes the right to delete.
            access.allow(
                &self.recipe.namespace,
                ("batch", "jobs".to_owned(), &["patch", "delete"]),
                Some(job.name()),
            );
        }
        let name = self.name(Task::Repair);
        if watched[0].path.ends_with(&name) {
            access.allow(
                &self.recipe.namespace,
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

    fn repair(&self, mut job: Json, watched: &Watched) -> (Stage, Object) {
        // Argo CD's server-side diff fails on a Job whose template has changed.
        let digest = short_digest(&format!("{}{}", watched.path, job["spec"]["template"]["spec"]));
        let name = format!("{}-{digest}", fitted(&self.name(Task::Repair), 54));
        job["metadata"]["name"] = name.as_str().into();
        let pod = &mut job["spec"]["template"]["spec"];
        let bootstrap = pod["containers"][0].take();
        let mut tie = bootstrap.clone();
        tie["name"] = "tie".into();
        tie["command"] =
            ["trueup", "tie", &self.recipe.namespace, &name, &watched.path].into_iter().collect();
        let (stage, first, second) = if watched.is_made_later {
            (Stage::Gate, tie, bootstrap)
        } else {
            (Stage::Repair, bootstrap, tie)
        };
        pod["initContainers"] = vec![first].into();
        pod["containers"] = vec![second].into();
        (stage, Object::ours(job))
    }
}
