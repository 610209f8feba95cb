---
# Source: trueup
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: bootstrap
  name: widgets-88ba5cfb-trueup-bootstrap
  namespace: widgets
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
