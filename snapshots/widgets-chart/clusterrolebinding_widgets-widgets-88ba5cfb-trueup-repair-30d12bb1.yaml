---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets:widgets-88ba5cfb-trueup-repair
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widgets:widgets-88ba5cfb-trueup-repair
subjects:
- kind: ServiceAccount
  name: widgets-88ba5cfb-trueup-repair
  namespace: widgets
