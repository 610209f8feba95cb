//! The fields that each transformer changes unless it is told of more. They are Kustomize's choice, gaps included: a
//! reference that it does not know must not follow a renamed object here either.

use super::config::{Config, NameReference};
use super::field_spec::{FieldSpec, Kinds};

/// Written `Kind`, `group/Kind`, `/version/Kind` or `group/version/Kind`.
fn kinds(text: &str) -> Kinds {
    let (scope, kind) = text.rsplit_once('/').unwrap_or(("", text));
    let (group, version) = scope.rsplit_once('/').unwrap_or((scope, ""));
    Kinds { group: group.to_owned(), version: version.to_owned(), kind: kind.to_owned() }
}

/// A spec for each of the kinds and each of the paths. A path that ends in `+` is created.
fn specs(all_kinds: &str, paths: &str) -> Vec<FieldSpec> {
    below(all_kinds, |_| "", paths)
}

/// Like [`specs`], for paths that start at the spec of a workload's pods.
fn in_pods(all_kinds: &str, paths: &str) -> Vec<FieldSpec> {
    let start = |kind: &str| match kind {
        "Pod" => "spec/",
        "PodTemplate" => "template/spec/",
        "CronJob" => "spec/jobTemplate/spec/template/spec/",
        _ => "spec/template/spec/",
    };
    below(all_kinds, start, paths)
}

fn below(all_kinds: &str, start: fn(&str) -> &'static str, paths: &str) -> Vec<FieldSpec> {
    let mut specs = Vec::new();
    for kinds in all_kinds.split(' ').map(kinds) {
        specs.extend(paths.split_whitespace().map(|path| FieldSpec {
            path: [start(&kinds.kind), path.trim_end_matches('+')].concat(),
            creates: path.ends_with('+'),
            kinds: kinds.clone(),
        }));
    }
    specs
}

fn all<const COUNT: usize>(parts: [Vec<FieldSpec>; COUNT]) -> Vec<FieldSpec> {
    parts.into_iter().flatten().collect()
}

pub fn config() -> Config {
    Config {
        name_prefix: specs("", "metadata/name"),
        name_suffix: specs("", "metadata/name"),
        namespace: all([
            specs("Namespace", "metadata/name+"),
            specs(
                "apiextensions.k8s.io/CustomResourceDefinition",
                "spec/conversion/webhook/clientConfig/service/namespace",
            ),
            specs("apiregistration.k8s.io/APIService", "spec/service/namespace+"),
        ]),
        common_labels: all([selectors(), template_labels()]),
        labels: Vec::new(),
        template_labels: template_labels(),
        common_annotations: all([
            specs(
                "/v1/ReplicationController Deployment ReplicaSet DaemonSet StatefulSet batch/Job",
                "spec/template/metadata/annotations+",
            ),
            specs(
                "batch/CronJob",
                "spec/jobTemplate/metadata/annotations+ spec/jobTemplate/spec/template/metadata/annotations+",
            ),
            specs("", "metadata/annotations+"),
        ]),
        name_references: name_references(),
        var_references: var_references(),
        images: specs(
            "",
            "spec/containers[]/image+ spec/initContainers[]/image+ spec/volumes[]/image/reference+
            spec/template/spec/containers[]/image+ spec/template/spec/initContainers[]/image+
            spec/template/spec/volumes[]/image/reference+",
        ),
        replicas: specs("Deployment StatefulSet ReplicaSet ReplicationController", "spec/replicas+"),
    }
}

fn template_labels() -> Vec<FieldSpec> {
    all([
        specs(
            "/v1/ReplicationController Deployment ReplicaSet DaemonSet apps/StatefulSet batch/Job",
            "spec/template/metadata/labels+",
        ),
        specs("apps/StatefulSet", "spec/volumeClaimTemplates[]/metadata/labels+"),
        specs(
            "batch/CronJob",
            "spec/jobTemplate/metadata/labels+ spec/jobTemplate/spec/template/metadata/labels+",
        ),
        specs("", "metadata/labels+"),
    ])
}

fn selectors() -> Vec<FieldSpec> {
    all([
        specs("/v1/Service /v1/ReplicationController", "spec/selector+"),
        specs("Deployment ReplicaSet DaemonSet apps/StatefulSet", "spec/selector/matchLabels+"),
        specs("batch/Job policy/PodDisruptionBudget", "spec/selector/matchLabels"),
        specs("batch/CronJob", "spec/jobTemplate/spec/selector/matchLabels"),
        specs(
            "networking.k8s.io/NetworkPolicy",
            "spec/podSelector/matchLabels spec/ingress/from/podSelector/matchLabels spec/egress/to/podSelector/matchLabels",
        ),
        in_pods(
            "apps/Deployment apps/StatefulSet",
            "affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels
            affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels
            affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels
            affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels
            topologySpreadConstraints/labelSelector/matchLabels",
        ),
    ])
}

/// The workloads in whose pods Kustomize follows the names of ConfigMaps and Secrets.
const READ_CONFIGURATION: &str =
    "/v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
/// The workloads in whose pods it follows the names of service accounts, priority classes and claims.
const NAME_OTHERS: &str = "Pod Deployment ReplicationController DaemonSet StatefulSet Job CronJob";
const BINDINGS: &str = "rbac.authorization.k8s.io/RoleBinding rbac.authorization.k8s.io/ClusterRoleBinding";

/// In the order in which they are followed, which matters where one field can name two kinds.
fn name_references() -> Vec<NameReference> {
    let scaled = || specs("HorizontalPodAutoscaler", "spec/scaleTargetRef/name");
    let references = [
        (
            "storage.k8s.io/v1/StorageClass",
            all([
                specs("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
                specs("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
            ]),
        ),
        (
            "/v1/ServiceAccount",
            all([specs(BINDINGS, "subjects"), in_pods(NAME_OTHERS, "serviceAccountName")]),
        ),
        ("rbac.authorization.k8s.io/Role", specs("rbac.authorization.k8s.io/RoleBinding", "roleRef/name")),
        ("rbac.authorization.k8s.io/ClusterRole", specs(BINDINGS, "roleRef/name")),
        ("/v1/ConfigMap", to_config_maps()),
        ("/v1/Secret", to_secrets()),
        ("/v1/Service", to_services()),
        ("scheduling.k8s.io/v1/PriorityClass", in_pods(NAME_OTHERS, "priorityClassName")),
        (
            "/v1/PersistentVolume",
            all([
                specs("PersistentVolumeClaim", "spec/volumeName"),
                specs("ClusterRole", "rules/resourceNames"),
            ]),
        ),
        ("/v1/PersistentVolumeClaim", in_pods(NAME_OTHERS, "volumes/persistentVolumeClaim/claimName")),
        ("Deployment", scaled()),
        ("StatefulSet", scaled()),
        (
            "admissionregistration.k8s.io/ValidatingAdmissionPolicy",
            specs("admissionregistration.k8s.io/ValidatingAdmissionPolicyBinding", "spec/policyName"),
        ),
        ("ReplicaSet", scaled()),
        ("ReplicationController", scaled()),
    ];
    references.into_iter().map(|(to, from)| NameReference { to: kinds(to), from }).collect()
}

fn to_config_maps() -> Vec<FieldSpec> {
    all([
        in_pods(
            READ_CONFIGURATION,
            "volumes/configMap/name volumes/projected/sources/configMap/name
            containers/env/valueFrom/configMapKeyRef/name containers/envFrom/configMapRef/name
            initContainers/env/valueFrom/configMapKeyRef/name initContainers/envFrom/configMapRef/name",
        ),
        specs("Node", "spec/configSource/configMap"),
        specs("Role ClusterRole", "rules/resourceNames"),
        specs("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap"),
    ])
}

fn to_secrets() -> Vec<FieldSpec> {
    all([
        in_pods(
            READ_CONFIGURATION,
            "volumes/secret/secretName volumes/projected/sources/secret/name imagePullSecrets/name
            containers/env/valueFrom/secretKeyRef/name containers/envFrom/secretRef/name
            initContainers/env/valueFrom/secretKeyRef/name initContainers/envFrom/secretRef/name",
        ),
        in_pods("serving.knative.dev/v1/Service", "containers/env/valueFrom/secretKeyRef/name"),
        specs(
            "Ingress",
            r"spec/tls/secretName metadata/annotations/ingress.kubernetes.io\/auth-secret
            metadata/annotations/nginx.ingress.kubernetes.io\/auth-secret
            metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret",
        ),
        specs("ServiceAccount", "imagePullSecrets/name"),
        specs(
            "StorageClass",
            "parameters/secretName parameters/adminSecretName parameters/userSecretName parameters/secretRef",
        ),
        specs("Role ClusterRole", "rules/resourceNames"),
        specs("PersistentVolume", "spec/azureFile/secretName"),
    ])
}

fn to_services() -> Vec<FieldSpec> {
    all([
        specs("apps/StatefulSet", "spec/serviceName"),
        specs(
            "Ingress",
            "spec/rules/http/paths/backend/serviceName spec/backend/serviceName
            spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name",
        ),
        specs("apiregistration.k8s.io/APIService", "spec/service/name"),
        specs(
            "admissionregistration.k8s.io/ValidatingWebhookConfiguration \
            admissionregistration.k8s.io/MutatingWebhookConfiguration",
            "webhooks/clientConfig/service",
        ),
    ])
}

fn var_references() -> Vec<FieldSpec> {
    all([
        in_pods(
            "Pod Deployment ReplicaSet DaemonSet StatefulSet Job CronJob",
            "containers/args containers/command containers/env/value containers/volumeMounts/mountPath
            initContainers/args initContainers/command initContainers/env/value initContainers/volumeMounts/mountPath",
        ),
        in_pods("Pod Deployment ReplicaSet DaemonSet Job", "volumes/nfs/server"),
        specs("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
        specs("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
        specs("PersistentVolume", "spec/nfs/server"),
        specs("Deployment", "spec/template/metadata/annotations"),
        specs("Ingress", "spec/rules/host spec/tls/hosts spec/tls/secretName"),
        specs("Service", "spec/ports/port spec/ports/targetPort"),
        specs("", "metadata/labels metadata/annotations"),
    ])
}
