{{- /* Fault 1: the operator fills this Secret, and every sync empties it again. */ -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-metrics-tls
type: kubernetes.io/tls
data:
  tls.crt: ""
  tls.key: ""
---
{{- /* Fault 2: a new CA and a new private key on every render. */}}
{{- $caBundle := include "widget.caBundle" . }}
{{- $host := printf "%s.%s.svc" .Release.Name .Release.Namespace }}
{{- $leaf := genSignedCert $host nil (list $host) 365 .Values.ca }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-webhook-tls
type: kubernetes.io/tls
data:
  ca.crt: {{ $caBundle }}
  tls.crt: {{ $leaf.Cert | b64enc }}
  tls.key: {{ $leaf.Key | b64enc }}
