{{- /* Fault 5: the conversion is written before its backend serves. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Widget
    plural: widgets
  versions:
    {{- range list "v1" "v1beta1" }}
    - name: {{ . }}
      served: true
      storage: {{ eq . "v1" }}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
    {{- end }}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        caBundle: {{ include "widget.caBundle" . }}
        service:
          {{- include "widget.service" . | nindent 10 }}
          path: /convert
