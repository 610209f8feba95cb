{{- range $name, $spec := .Values.widgets }}
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: {{ $name | quote }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
