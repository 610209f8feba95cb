use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Fields, Object, Phase, leaves};

pub const RULE: Rule = Rule {
    id: "hook-deadlock",
    level: Level::Error,
    role: Role::Lint,
    summary: "A workload needs a Secret that a post-install Job creates",
    risk: "Argo CD, Flux and `helm --wait` start the Job only once the workload is ready, which it never \
        becomes.",
    remedy: "Make the Job a pre-install hook.",
    before: "kind: Deployment
spec:
  template:
    spec:
      containers: []
      volumes: [{secret: {secretName: app-tls}}]
---
kind: Job
metadata:
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      containers: [{args: [create, --secret-name=app-tls]}]
---
kind: RoleBinding
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default}]",
    after: "kind: Deployment
spec:
  template:
    spec:
      containers: []
      volumes: [{secret: {secretName: app-tls}}]
---
kind: Job
metadata:
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      containers: [{args: [create, --secret-name=app-tls]}]
---
kind: RoleBinding
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default}]",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (release, mut findings) = (subject.release, Vec::new());
    let jobs: Vec<&Object> = release.of_kind("Job").map(|(_, job)| job).collect();
    if jobs.iter().all(|job| job.phase() != Phase::After) {
        return findings;
    }
    for (index, workload, pod) in
        release.workloads().filter(|(_, workload, _)| workload.phase() == Phase::Main)
    {
        for secret in pod
            .references()
            .into_iter()
            .filter(|reference| reference.kind == "Secret" && reference.is_required)
        {
            if release.find("Secret", release.namespace_of(workload), secret.name).is_some()
                || release.makers_of(secret.name).next().is_some()
            {
                continue;
            }
            let creates = |job: &&&Object| {
                job.phase() != Phase::Never
                    && is_told_name(job, secret.name)
                    && release.may(job, &["create"], "", "secrets", secret.name)
            };
            if let Some(job) = jobs
                .iter()
                .filter(creates)
                .min_by_key(|job| job.phase())
                .filter(|job| job.phase() == Phase::After)
            {
                findings.push(Finding::new(
                    index,
                    secret.pointer,
                    format!("waits for Secret/{}, which {job} creates only after it is ready", secret.name),
                ));
            }
        }
    }
    findings
}

/// Whether a Job is told a Secret's name, without reading that Secret itself.
fn is_told_name(job: &Object, name: &str) -> bool {
    let is_named = |text: &str| {
        text.split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '-').any(|word| word == name)
    };
    job.pod().is_some_and(|pod| {
        !pod.references().iter().any(|reference| reference.kind == "Secret" && reference.name == name)
            && pod
                .containers()
                .flat_map(|container| [&container["command"], &container["args"], &container["env"]])
                .any(|field| !leaves(field, &|value| is_named(value.text())).is_empty())
    })
}
