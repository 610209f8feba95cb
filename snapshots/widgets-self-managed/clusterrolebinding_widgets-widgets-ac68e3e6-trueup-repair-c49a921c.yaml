---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets:widgets-ac68e3e6-trueup-repair
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widgets:widgets-ac68e3e6-trueup-repair
subjects:
- kind: ServiceAccount
  name: widgets-ac68e3e6-trueup-repair
  namespace: widgets
