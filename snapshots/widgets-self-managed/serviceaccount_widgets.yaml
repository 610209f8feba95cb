---
# Source: templates/rbac.yaml.j2
apiVersion: v1
kind: ServiceAccount
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
