{{- /* Fault 3: this fails closed, and Helm applies it before the release's own Widgets. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      caBundle: {{ include "widget.caBundle" . }}
      service:
        {{- include "widget.service" . | nindent 8 }}
        path: /validate
    rules:
      - apiGroups: [example.com]
        apiVersions: ["*"]
        resources: [widgets]
        operations: [CREATE, UPDATE]
