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

/// Sets a flag when it is dropped, as by a panic.
pub struct Stop<'a>(pub &'a AtomicBool);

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

/// Runs a Job's commands as its pod would. Returns what the last one to run did.
pub fn run_job(cluster: &Cluster, job: &Json, more: &[&str]) -> Run {
    let (pod, namespace) =
        (&job["spec"]["template"]["spec"], job["metadata"]["namespace"].as_str().unwrap_or("apps"));
    let start = |container: &Json| run_container(cluster, namespace, pod, container, more);
    let first = pod["initContainers"].get(0).map(start).filter(|first| first.status != 0);
    first.unwrap_or_else(|| start(&pod["containers"][0]))
}

/// With its mounted recipe, its account's token, and no kubeconfig.
pub fn run_container(cluster: &Cluster, namespace: &str, pod: &Json, container: &Json, more: &[&str]) -> Run {
    let volume = &pod["volumes"][0];
    let mounted = |kind: &str, name: &Json| {
        cluster.get(&format!("-n {namespace} {kind}/{}", name.as_str().unwrap()))["data"]["recipe.json"]
            .take()
    };
    let recipe = match &volume["secret"]["secretName"] {
        Json::Null => {
            mounted("configmap", &volume["configMap"]["name"]).as_str().unwrap_or_default().to_owned()
        }
        name => decoded(&mounted("secret", name)),
    };
    let token = cluster
        .kubectl(&format!("create token -n {namespace} {}", pod["serviceAccountName"].as_str().unwrap()));
    let script = format!(
        r#"account=/var/run/secrets/kubernetes.io/serviceaccount; mount -t tmpfs none /var/run && mkdir -p $account "$MOUNT" &&
        cat > "$MOUNT/recipe.json" && cp {CA_FILE} $account/ca.crt && printf %s "$TOKEN" > $account/token && printf {namespace} > $account/namespace && exec "$@""#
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
        .env("TOKEN", token.stdout.trim());
    run(command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", "6443"), &recipe)
}
