//! The CronJob that renews generated certificates, as an app that is in sync runs no Job.

use k8s_openapi::api::batch::v1::{CronJob, CronJobSpec, JobSpec, JobTemplateSpec};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Target;
use super::jobs::{Jobs, Task};
use super::recipe::{Follower, recipe};
use crate::manifest::Object;
use crate::rules::Subject;
use crate::secrets::recipe::Recipe;

/// The part of a release that has generated certificates, whether the Job or the command delivers it.
/// It may hold given values, so only its names are ever printed.
pub fn certificates(subject: &Subject<'_>, target: Target) -> Option<Recipe> {
    if !subject.release.steps.iter().any(|step| step.generator.makes_certificate()) {
        return None;
    }
    Some(recipe(subject, target, Follower::Command).certificates_only())
        .filter(|recipe| !recipe.secrets.is_empty())
}

impl Jobs {
    /// The CronJob, with its account and roles. It takes its recipe from the state.
    pub(super) fn renewal(&self) -> Vec<Object> {
        let Some(certificates) = &self.certificates else { return Vec::new() };
        let (task, name) = (Task::Renew, self.name(Task::Renew));
        let mut spec: JobSpec = serde_json::from_value(self.job(task, Target::Helm).body["spec"].take())
            .expect("a Job's own spec reads back");
        if let Some(pod) = &mut spec.template.spec {
            pod.volumes = None;
            for container in &mut pod.containers {
                let secret = format!("--secret={}", certificates.secrets[0].name);
                let namespace = format!("--namespace={}", self.recipe.namespace);
                container.command = Some(vec![
                    "trueup".to_owned(),
                    "renew".to_owned(),
                    self.recipe.release.clone(),
                    namespace,
                    secret,
                ]);
                container.volume_mounts = None;
            }
        }
        // Often enough for a certificate that lasts a day, and not for all releases at once.
        let spread = Sha256::digest(format!("{}/{name}", self.recipe.namespace));
        let cron_job = CronJob {
            metadata: self.metadata(task, &name, &self.recipe.namespace),
            spec: Some(CronJobSpec {
                schedule: format!("{} {}-23/6 * * *", spread[0] % 60, spread[1] % 6),
                concurrency_policy: Some("Forbid".to_owned()),
                successful_jobs_history_limit: Some(0),
                job_template: JobTemplateSpec {
                    metadata: Some(self.metadata(task, "", "")),
                    spec: Some(spec),
                },
                ..CronJobSpec::default()
            }),
            status: None,
        };
        let mut objects = self.account(task, &self.access(task));
        objects.push(Object::ours(json!(cron_job)));
        objects
    }
}
