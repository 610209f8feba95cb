//! Stands in for the kubelet, the scheduler and a storage driver. trueup's own containers run as processes.
//!
//! Any other Job succeeds at once, and any other pod becomes ready and then serves. An image named `broken` fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::api::{self, core, items, name, namespace, text};
use super::serving::Serving;
use super::stack::{JOB_IMAGE, log};
use crate::cluster::node::{Stop, run_container};
use crate::cluster::server::Cluster;

pub struct Kubelet<'a> {
    cluster: &'a Cluster,
    serving: Serving,
    /// The namespace and name of each Job that has run a pod to its end.
    runs: Mutex<Vec<(String, String)>>,
    /// For a namespace of a real chart, the Secrets that it renders. Its own programs would make any other.
    pub rendered_secrets: Mutex<BTreeMap<String, BTreeSet<String>>>,
    /// While it holds a namespace, trueup's image cannot be pulled there.
    pub outages: Mutex<BTreeSet<String>>,
    stopped: AtomicBool,
}

fn path_of(pod: &Json) -> String {
    core(namespace(pod), &format!("pods/{}", name(pod)))
}

fn containers(pod: &Json) -> impl Iterator<Item = &Json> {
    ["initContainers", "containers"].into_iter().flat_map(|list| items(&pod["spec"][list]))
}

impl<'a> Kubelet<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            serving: Serving::new(),
            runs: Mutex::default(),
            rendered_secrets: Mutex::default(),
            outages: Mutex::default(),
            stopped: AtomicBool::new(false),
        }
    }

    pub fn runs(&self, namespace: &str, job: &str) -> usize {
        self.runs
            .lock()
            .unwrap()
            .iter()
            .filter(|(home, name)| home == namespace && name.starts_with(job))
            .count()
    }

    pub fn during(&self, work: impl FnOnce()) {
        let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
        api::send("POST", "/api/v1/nodes", &json!({"metadata": {"name": "node", "labels": labels}}));
        api::patch("/api/v1/nodes/node", &json!({"spec": {"taints": null}}));
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut started = BTreeSet::new();
                for round in (0_u64..).take_while(|_| !self.stopped.load(Ordering::SeqCst)) {
                    for pod in api::list("/api/v1/pods?fieldSelector=status.phase%3DPending") {
                        let uid = pod["metadata"]["uid"].to_string();
                        if !started.contains(&uid) && self.can_start(&pod) {
                            started.insert(uid);
                            let address =
                                format!("10.78.{}.{}", started.len() / 250, started.len() % 250 + 1);
                            scope.spawn(move || self.start(&pod, &address));
                        }
                    }
                    if round % 3 == 0 {
                        end_deleted_pods();
                        self.serving.inject();
                        self.balance_loads();
                    }
                    std::thread::sleep(Duration::from_millis(700));
                }
            });
            let _stop = Stop(&self.stopped);
            work();
        });
    }

    /// Only real charts get load balancers, so that a scenario can do without.
    fn balance_loads(&self) {
        let homes = Vec::from_iter(self.rendered_secrets.lock().unwrap().keys().cloned());
        for service in api::list("/api/v1/services?fieldSelector=spec.type%3DLoadBalancer") {
            if homes.iter().any(|home| home == namespace(&service))
                && service["status"]["loadBalancer"]["ingress"].is_null()
            {
                let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "10.78.255.1"}]}}});
                api::patch(
                    &core(namespace(&service), &format!("services/{}/status", name(&service))),
                    &address,
                );
            }
        }
    }

    fn can_start(&self, pod: &Json) -> bool {
        let home = namespace(pod);
        let account = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        let mut needs = vec![("serviceaccounts", account.to_owned())];
        let mut need = |plural, holder: &Json, field: &str| {
            if holder[field].is_string() && holder["optional"] != true {
                needs.push((plural, text(&holder[field]).to_owned()));
            }
        };
        for volume in items(&pod["spec"]["volumes"]) {
            need("secrets", &volume["secret"], "secretName");
            need("configmaps", &volume["configMap"], "name");
            need("persistentvolumeclaims", &volume["persistentVolumeClaim"], "claimName");
        }
        for container in containers(pod) {
            items(&container["env"])
                .iter()
                .for_each(|env| need("secrets", &env["valueFrom"]["secretKeyRef"], "name"));
            items(&container["envFrom"]).iter().for_each(|from| need("secrets", &from["secretRef"], "name"));
        }
        let rendered = self.rendered_secrets.lock().unwrap().get(home).cloned();
        let is_there = |(plural, name): &(&str, String)| {
            let is_made_by_chart = *plural == "secrets"
                && !name.contains("-trueup-")
                && rendered.as_ref().is_some_and(|rendered| !rendered.contains(name));
            is_made_by_chart || api::get(&core(home, &format!("{plural}/{name}"))).is_object()
        };
        needs.iter().all(is_there)
    }

    fn start(&self, pod: &Json, address: &str) {
        let (home, path) = (namespace(pod), path_of(pod));
        let binding = json!({"metadata": {"name": name(pod)}, "target": {"kind": "Node", "name": "node"}});
        api::send("POST", &format!("{path}/binding"), &binding);
        for claim in items(&pod["spec"]["volumes"])
            .iter()
            .filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
        {
            api::patch(
                &core(home, &format!("persistentvolumeclaims/{claim}/status")),
                &json!({"status": {"phase": "Bound"}}),
            );
        }
        let is_broken = containers(pod).any(|container| text(&container["image"]).contains("broken"));
        let set_status = |status: Json| api::patch(&format!("{path}/status"), &json!({"status": status}));
        if pod["spec"]["restartPolicy"] != "Always" {
            let phase = if !is_broken && self.run_to_the_end(pod) { "Succeeded" } else { "Failed" };
            let job = pod["metadata"]["labels"]["job-name"].as_str().unwrap_or(name(pod));
            self.runs.lock().unwrap().push((home.to_owned(), job.to_owned()));
            set_status(json!({"phase": phase}));
        } else if !is_broken {
            let certificate = self.serving.certificate_of(pod);
            let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now().to_string()}]);
            set_status(
                json!({"phase": "Running", "podIP": address, "podIPs": [{"ip": address}], "conditions": ready}),
            );
            // As in a real cluster, a pod is Ready a little before its Service reaches it.
            std::thread::sleep(Duration::from_secs(3));
            self.serving.serve(pod, address, &certificate);
        }
    }

    fn run_to_the_end(&self, pod: &Json) -> bool {
        let run = |container: &Json| {
            if self.outages.lock().unwrap().contains(namespace(pod)) {
                return false;
            }
            let done = run_container(self.cluster, namespace(pod), &pod["spec"], container, &[]);
            log(
                "jobs",
                &format!("{}/{}: {}\n{}{}", namespace(pod), name(pod), done.status, done.stdout, done.stderr),
            );
            done.status == 0
        };
        let restarts = || {
            std::thread::sleep(Duration::from_secs(2));
            let live = api::get(&path_of(pod));
            pod["spec"]["restartPolicy"] == "OnFailure"
                && live["metadata"]["uid"] == pod["metadata"]["uid"]
                && !self.stopped.load(Ordering::SeqCst)
        };
        containers(pod).filter(|container| container["image"] == JOB_IMAGE).all(|container| {
            while !run(container) {
                if !restarts() {
                    return false;
                }
            }
            true
        })
    }
}

fn end_deleted_pods() {
    for pod in api::list("/api/v1/pods").iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string())
    {
        api::delete(&format!("{}?gracePeriodSeconds=0", path_of(pod)));
    }
}
