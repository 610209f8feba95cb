---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-88ba5cfb-trueup-repair
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets-88ba5cfb-trueup-repair
subjects:
- kind: ServiceAccount
  name: widgets-88ba5cfb-trueup-repair
  namespace: widgets
