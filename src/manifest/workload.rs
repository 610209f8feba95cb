//! Objects that run pods.

use serde_json::Value as Json;

use super::selector::has_all;
use super::{Fields, Object, Release};

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// A workload's pod template.
#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub labels: &'a Json,
    pub spec: &'a Json,
    /// The pointer of `spec` in the object.
    pub pointer: &'static str,
}

/// A volume, or a source of a projected one, that shows a Secret.
pub struct SecretVolume<'a> {
    pub volume: &'a str,
    pub secret: &'a str,
    pub pointer: String,
    pub is_optional: bool,
}

pub struct Reference<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub pointer: String,
    /// The pod cannot start without it.
    pub is_required: bool,
}

impl Object {
    /// Custom resources that embed a pod template where a Deployment has it count too.
    pub fn pod(&self) -> Option<Pod<'_>> {
        let (template, pointer) = match self.kind() {
            "Pod" => (&self.body, "/spec"),
            "CronJob" => (
                &self.body["spec"]["jobTemplate"]["spec"]["template"],
                "/spec/jobTemplate/spec/template/spec",
            ),
            _ => (self.body.field("spec").field("template"), "/spec/template/spec"),
        };
        let is_pod = template["spec"]["containers"].is_array();
        is_pod.then(|| Pod { labels: &template["metadata"]["labels"], spec: &template["spec"], pointer })
    }

    /// The names of the claims that its pod mounts.
    pub fn claims(&self) -> impl Iterator<Item = &str> {
        let volumes = self.pod().map(|pod| pod.spec["volumes"].items()).unwrap_or_default();
        volumes.iter().filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
    }

    pub fn runs_once(&self) -> bool {
        self.is("Job") || self.is("Pod")
    }
}

impl<'a> Pod<'a> {
    /// The pointer of the pod's `labels` or `annotations` in the object.
    pub fn metadata_pointer(self, map: &str) -> String {
        format!("{}/metadata/{map}", self.pointer.trim_end_matches("/spec"))
    }

    pub fn containers(self) -> impl Iterator<Item = &'a Json> {
        CONTAINER_LISTS.into_iter().flat_map(|field| self.spec[field].items())
    }

    pub fn containers_with_pointers(self) -> impl Iterator<Item = (String, &'a Json)> {
        CONTAINER_LISTS.into_iter().flat_map(move |list| {
            let containers = self.spec[list].items().iter().enumerate();
            containers.map(move |(at, container)| (format!("{}/{list}/{at}", self.pointer), container))
        })
    }

    pub fn service_account(self) -> &'a str {
        let mut given =
            ["serviceAccountName", "serviceAccount"].into_iter().map(|field| self.spec[field].text());
        given.find(|name| !name.is_empty()).unwrap_or("default")
    }

    pub fn secret_volumes(self) -> Vec<SecretVolume<'a>> {
        let mut found = Vec::new();
        for (index, volume) in self.spec["volumes"].items().iter().enumerate() {
            let base = format!("{}/volumes/{index}", self.pointer);
            let projected = volume["projected"]["sources"].items().iter().enumerate();
            let projected = projected.map(|(at, source)| {
                (&source["secret"], "name", format!("{base}/projected/sources/{at}/secret"))
            });
            for (source, field, pointer) in
                projected.chain([(&volume["secret"], "secretName", format!("{base}/secret"))])
            {
                if let Some(secret) = source[field].as_str() {
                    found.push(SecretVolume {
                        volume: volume["name"].text(),
                        secret,
                        pointer,
                        is_optional: source["optional"] == true,
                    });
                }
            }
        }
        found
    }

    pub fn mounts_by_sub_path(self, volume: &str) -> bool {
        let mut mounts = self.containers().flat_map(|container| container["volumeMounts"].items());
        mounts.any(|mount| {
            mount["name"] == volume
                && ["subPath", "subPathExpr"].iter().any(|field| !mount[field].scalar().is_empty())
        })
    }

    /// The objects in its namespace that the pod refers to.
    pub fn references(self) -> Vec<Reference<'a>> {
        let account = Reference {
            kind: "ServiceAccount",
            name: self.service_account(),
            pointer: format!("{}/serviceAccountName", self.pointer),
            is_required: true,
        };
        let mut found = vec![account];
        let mut note = |kind, holder: &'a Json, field: &str, list: std::fmt::Arguments<'_>| {
            if let Some(name) = holder[field].as_str().filter(|name| !name.is_empty()) {
                let pointer = format!("{}/{list}", self.pointer);
                let is_required = holder["optional"] != true && !pointer.contains("/imagePullSecrets");
                found.push(Reference { kind, name, pointer, is_required });
            }
        };
        for secret in self.spec["imagePullSecrets"].items() {
            note("Secret", secret, "name", format_args!("imagePullSecrets"));
        }
        for (at, volume) in self.spec["volumes"].items().iter().enumerate() {
            note("Secret", &volume["secret"], "secretName", format_args!("volumes/{at}"));
            note(
                "PersistentVolumeClaim",
                &volume["persistentVolumeClaim"],
                "claimName",
                format_args!("volumes/{at}"),
            );
            for source in volume["projected"]["sources"].items().iter().chain([volume]) {
                note("Secret", &source["secret"], "name", format_args!("volumes/{at}"));
                note("ConfigMap", &source["configMap"], "name", format_args!("volumes/{at}"));
            }
        }
        for list in CONTAINER_LISTS {
            for (number, container) in self.spec[list].items().iter().enumerate() {
                for (at, variable) in container["env"].items().iter().enumerate() {
                    for (kind, field) in [("Secret", "secretKeyRef"), ("ConfigMap", "configMapKeyRef")] {
                        note(
                            kind,
                            &variable["valueFrom"][field],
                            "name",
                            format_args!("{list}/{number}/env/{at}"),
                        );
                    }
                }
                for (at, from) in container["envFrom"].items().iter().enumerate() {
                    for (kind, field) in [("Secret", "secretRef"), ("ConfigMap", "configMapRef")] {
                        note(kind, &from[field], "name", format_args!("{list}/{number}/envFrom/{at}"));
                    }
                }
            }
        }
        found
    }
}

impl Release {
    pub fn workloads(&self) -> impl Iterator<Item = (usize, &Object, Pod<'_>)> {
        self.each().filter_map(|(index, object)| Some((index, object, object.pod()?)))
    }

    /// Each workload that an autoscaler of the release manages, and that autoscaler.
    pub fn autoscaled(&self) -> impl Iterator<Item = (usize, &Object, &Object)> {
        self.objects.iter().filter_map(|scaler| {
            let (index, workload) = self.scaled_by(scaler)?;
            Some((index, workload, scaler))
        })
    }

    /// The workload that an object manages, if it is an autoscaler.
    pub fn scaled_by(&self, scaler: &Object) -> Option<(usize, &Object)> {
        if !scaler.is("HorizontalPodAutoscaler")
            && (scaler.kind(), scaler.group()) != ("ScaledObject", "keda.sh")
        {
            return None;
        }
        let target = &scaler.body["spec"]["scaleTargetRef"];
        self.find(
            target["kind"].as_str().unwrap_or("Deployment"),
            self.namespace_of(scaler),
            target["name"].text(),
        )
    }

    /// The long-running workloads that a Service routes to.
    pub fn selected_by(&self, service: &Object) -> Vec<usize> {
        let selector = &service.body["spec"]["selector"];
        let serves = |object: &Object, pod: Pod<'_>| {
            has_all(pod.labels, selector)
                && !matches!(object.kind(), "Job" | "CronJob")
                && !(object.is("Pod") && object.is_hook())
        };
        let candidates = selector
            .entries()
            .map(|(key, value)| self.labelled(self.namespace_of(service), key, value))
            .min_by_key(|found| found.len());
        let found = candidates.unwrap_or_default().iter().copied();
        found
            .filter(|at| self.objects[*at].pod().is_some_and(|pod| serves(&self.objects[*at], pod)))
            .collect()
    }
}
