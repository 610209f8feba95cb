apiVersion: v1
kind: Secret
metadata: {name: app}
stringData:
  password: {{ randAlphaNum 16 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  level: {{ .Values.level }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  monitored: {{ .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" | quote }}
{{- if .Values.extra }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
{{- end }}
