---
# Source: templates/certificates.yaml.j2
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
spec:
  selfSigned: {}
