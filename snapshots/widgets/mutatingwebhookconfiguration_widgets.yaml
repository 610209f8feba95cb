---
# Source: templates/webhooks.yaml.j2
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
  annotations:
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
      path: /mutate
