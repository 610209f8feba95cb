---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets:widgets-ac68e3e6-trueup-gate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widgets:widgets-ac68e3e6-trueup-gate
subjects:
- kind: ServiceAccount
  name: widgets-ac68e3e6-trueup-gate
  namespace: widgets
