---
# Source: templates/certificates.yaml.j2
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
spec:
  secretName: widgets-tls
  dnsNames:
  - widgets.widgets.svc
  issuerRef:
    name: widgets
