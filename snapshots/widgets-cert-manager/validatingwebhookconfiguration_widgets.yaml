---
# Source: templates/webhooks.yaml.j2
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
  annotations:
    cert-manager.io/inject-ca-from: widgets/widgets
    argocd.argoproj.io/sync-wave: "1"
webhooks:
- name: widgets.example.com
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Fail
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - '*'
    resources:
    - widgets
    operations:
    - CREATE
    - UPDATE
  clientConfig:
    service:
      name: widgets
      namespace: widgets
      path: /validate
