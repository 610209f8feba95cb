---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets:widgets-88ba5cfb-trueup-gate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widgets:widgets-88ba5cfb-trueup-gate
subjects:
- kind: ServiceAccount
  name: widgets-88ba5cfb-trueup-gate
  namespace: widgets
