---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-ac68e3e6-trueup-repair
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets-ac68e3e6-trueup-repair
subjects:
- kind: ServiceAccount
  name: widgets-ac68e3e6-trueup-repair
  namespace: widgets
