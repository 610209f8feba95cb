---
# Source: templates/rbac.yaml.j2
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  resourceNames:
  - widgets-tls
  verbs:
  - get
  - update
