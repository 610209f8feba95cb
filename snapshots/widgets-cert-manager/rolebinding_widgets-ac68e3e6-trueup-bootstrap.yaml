---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: bootstrap
  name: widgets-ac68e3e6-trueup-bootstrap
  namespace: widgets
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets-ac68e3e6-trueup-bootstrap
subjects:
- kind: ServiceAccount
  name: widgets-ac68e3e6-trueup-bootstrap
  namespace: widgets
