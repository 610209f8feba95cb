{{/* One CA for the whole release, made on first use. */}}
{{- define "widget.caBundle" -}}
{{- if not .Values.ca }}{{ $_ := set .Values "ca" (genCA "widget-operator-ca" 3650) }}{{ end -}}
{{- .Values.ca.Cert | b64enc -}}
{{- end }}

{{- define "widget.service" -}}
name: {{ .Release.Name }}
namespace: {{ .Release.Namespace }}
{{- end }}
