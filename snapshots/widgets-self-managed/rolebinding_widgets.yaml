---
# Source: templates/rbac.yaml.j2
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: widgets
