//! Pieces of small charts, to be put together by the tests.

/// A Deployment and its Service, with a Secret `NAME-tls` mounted.
pub fn backend(name: &str) -> String {
    format!(
        "---
apiVersion: v1
kind: Service
metadata:
  name: {name}
spec:
  selector: {{app: {name}}}
  ports: [{{name: https, port: 443, targetPort: 9443}}]
{}",
        deployment(name, &format!("{name}-tls"))
    )
}

pub fn deployment(name: &str, secret: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
      serviceAccountName: {name}
      containers:
        - name: main
          image: example.com/{name}:1
          volumeMounts: [{{name: secret, mountPath: /secret}}]
      volumes:
        - name: secret
          secret:
            secretName: {secret}
"
    )
}

pub const WIDGETS: &str =
    "{apiGroups: [example.com], apiVersions: ['*'], resources: [widgets], operations: [CREATE, UPDATE]}";
pub const PODS: &str = "{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}";

/// A fail-closed webhook that `backend("operator")` serves. An empty `bundle` leaves the field out.
pub fn webhook(rule: &str, bundle: &str) -> String {
    let bundle = if bundle.is_empty() { String::new() } else { format!("      caBundle: {bundle}\n") };
    format!(
        "---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: operator
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
{bundle}      service: {{name: operator, namespace: {{{{ .Release.Namespace }}}}, path: /validate}}
    rules: [{rule}]
"
    )
}

/// Adds annotations to the one object in a text.
pub fn annotated(object: &str, annotations: &str) -> String {
    object.replacen("\nmetadata:\n", &format!("\nmetadata:\n  annotations: {{{annotations}}}\n"), 1)
}

pub const DEFINITION: &str = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
";

/// To follow `DEFINITION`: a second version, and its conversion by `backend("operator")`.
pub fn conversion(bundle: &str) -> String {
    format!(
        "    - name: v2
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        caBundle: {bundle}
        service: {{name: operator, namespace: {{{{ .Release.Namespace }}}}, path: /convert}}
"
    )
}

pub const WIDGET: &str = "---\napiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: first\n";

pub fn secret(name: &str, body: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n{body}\n")
}

pub fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  {data}\n")
}

pub fn empty_tls() -> String {
    secret("operator-tls", "type: kubernetes.io/tls\ndata:\n  tls.crt: \"\"\n  tls.key: \"\"")
}

/// The bundle that goes with `generated_tls`, which keeps its CA in no Secret.
pub const GENERATED_BUNDLE: &str = "{{ $ca.Cert | b64enc }}";

pub fn generated_tls() -> String {
    let make = r#"{{- $ca := genCA "operator-ca" 3650 }}
{{- $host := printf "operator.%s.svc" .Release.Namespace }}
{{- $leaf := genSignedCert $host nil (append (.Values.names | default list) $host) 365 $ca }}
"#;
    let body = "type: kubernetes.io/tls\ndata:\n  tls.crt: {{ $leaf.Cert | b64enc }}\n  tls.key: {{ $leaf.Key | b64enc }}";
    make.to_owned() + &secret("operator-tls", body)
}

/// Lets a service account patch the webhook configuration.
pub fn may_patch_webhook(account: &str) -> String {
    format!(
        "---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {account}
rules: [{{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get, patch]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {account}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {account}}}
subjects: [{{kind: ServiceAccount, name: {account}, namespace: {{{{ .Release.Namespace }}}}}}]
"
    )
}

pub fn job(name: &str) -> String {
    format!(
        "---
apiVersion: batch/v1
kind: Job
metadata:
  name: {name}
spec:
  ttlSecondsAfterFinished: 60
  template:
    spec:
      serviceAccountName: job
      restartPolicy: Never
      containers: [{{name: main, image: example.com/job:1}}]
"
    )
}

pub fn hook(name: &str, events: &str) -> String {
    annotated(&job(name), &format!("helm.sh/hook: '{events}'"))
}

pub const CLAIM: &str = "---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";
