---
# Source: widget-operator/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "1"
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service:
        name: widgets
        namespace: widgets
        path: /validate
    rules:
      - apiGroups: [example.com]
        apiVersions: ["*"]
        resources: [widgets]
        operations: [CREATE, UPDATE]

