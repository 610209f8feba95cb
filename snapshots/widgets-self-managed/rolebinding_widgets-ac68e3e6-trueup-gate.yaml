---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets-ac68e3e6-trueup-gate
  namespace: widgets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets-ac68e3e6-trueup-gate
subjects:
- kind: ServiceAccount
  name: widgets-ac68e3e6-trueup-gate
  namespace: widgets
