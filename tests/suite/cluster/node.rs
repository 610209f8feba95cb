//! Stands in for the controllers and the kubelet: it runs Jobs as processes, and the operator as a `Backend`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value as Json, json};

use super::backend::Backend;
use super::server::{CA_FILE, Cluster, decoded};
use crate::support::{Run, TRUEUP, run};

#[derive(Default)]
pub struct Node<'a> {
    /// What the operator's pod does before it serves. It starts once this returns true.
    pub start_operator: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// What a Job does that is not trueup's.
    pub other_job: Option<&'a (dyn Fn() + Sync)>,
}

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Node<'_> {
    /// Runs workloads for as long as `work` takes, and returns the backend if it came up.
    pub fn during(
        &self,
        cluster: &Cluster,
        mut backend: Option<Backend>,
        work: impl FnOnce(),
    ) -> Option<Backend> {
        let (stopped, mut seen) = (AtomicBool::new(false), BTreeSet::new());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::scope(|jobs| {
                    while !stopped.load(Ordering::SeqCst) {
                        for workload in
                            cluster.get("jobs,deployments")["items"].as_array().cloned().unwrap_or_default()
                        {
                            let uid = workload["metadata"]["uid"].to_string();
                            if seen.contains(&uid)
                                || is_healthy(&workload)
                                || !self.can_start(cluster, &workload)
                            {
                                continue;
                            }
                            seen.insert(uid);
                            if workload["kind"] == "Job" {
                                jobs.spawn(move || self.finish_job(cluster, &workload));
                                continue;
                            }
                            let starts = workload["metadata"]["name"] == "operator" && backend.is_none();
                            let started = starts.then(|| Backend::start(cluster));
                            // As in a real cluster, the pods are Ready before the Service routes to them.
                            let status = json!({"status": {"replicas": 1, "readyReplicas": 1}});
                            cluster.patch(
                                &format!(
                                    "deployment/{} --subresource status",
                                    workload["metadata"]["name"].as_str().unwrap()
                                ),
                                &status,
                            );
                            started.into_iter().for_each(|started| backend.insert(started).route(cluster));
                        }
                    }
                });
            });
            let _stop = Stop(&stopped);
            work();
        });
        backend
    }

    fn can_start(&self, cluster: &Cluster, workload: &Json) -> bool {
        let template = &workload["spec"]["template"];
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        pod["metadata"]["generateName"] = "pod-".into();
        let is_operator = workload["metadata"]["name"] == "operator";
        cluster.kubectl_with("create --dry-run=server -f -", &pod.to_string()).status == 0
            && (!is_operator
                || (self.start_operator.is_none_or(|start| start())
                    && !cluster.secret("operator-tls", "tls.crt").is_empty()))
    }

    fn finish_job(&self, cluster: &Cluster, job: &Json) {
        if job["metadata"]["labels"]["trueup/job"].is_string() {
            run_job(cluster, job, &[]).ok();
        } else {
            self.other_job.unwrap()();
        }
        let (now, holds) = ("2030-01-01T00:00:00Z", |kind: &str| json!({"type": kind, "status": "True"}));
        let status = json!({"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": [holds("SuccessCriteriaMet"), holds("Complete")]}});
        cluster
            .patch(
                &format!("job/{} --subresource status", job["metadata"]["name"].as_str().unwrap()),
                &status,
            )
            .ok();
    }
}

pub fn is_healthy(workload: &Json) -> bool {
    workload["status"]["readyReplicas"] == 1 || workload["status"]["succeeded"] == 1
}

pub fn token_of(cluster: &Cluster, job: &Json) -> String {
    cluster
        .kubectl(&format!(
            "create token {}",
            job["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap()
        ))
        .ok()
}

/// Runs a Job's command as its pod would: with its mounted recipe, its account's token, and no kubeconfig.
pub fn run_job(cluster: &Cluster, job: &Json, more: &[&str]) -> Run {
    let pod = &job["spec"]["template"]["spec"];
    let (volume, container) = (&pod["volumes"][0], &pod["containers"][0]);
    let recipe = match volume["secret"]["secretName"].as_str() {
        Some(name) => decoded(&cluster.get(&format!("secret/{name}"))["data"]["recipe.json"]),
        None => cluster.get(&format!("configmap/{}", volume["configMap"]["name"].as_str().unwrap()))["data"]
            ["recipe.json"]
            .as_str()
            .unwrap()
            .to_owned(),
    };
    let script = format!(
        r#"account=/var/run/secrets/kubernetes.io/serviceaccount; mount -t tmpfs none /var/run && mkdir -p $account "$MOUNT" &&
        cat > "$MOUNT/recipe.json" && cp {CA_FILE} $account/ca.crt && printf %s "$TOKEN" > $account/token && printf apps > $account/namespace && exec "$@""#
    );
    let words = container["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let words = words.filter(|word| more.is_empty() || !word.starts_with("--timeout"));
    let mut command = cluster.folder.command("unshare");
    command
        .args(["--mount", "sh", "-c", &script, "sh", TRUEUP])
        .args(words.skip(1))
        .args(more)
        .env_remove("KUBECONFIG");
    command
        .env("MOUNT", container["volumeMounts"][0]["mountPath"].as_str().unwrap())
        .env("TOKEN", token_of(cluster, job).trim());
    run(command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", "6443"), &recipe)
}
