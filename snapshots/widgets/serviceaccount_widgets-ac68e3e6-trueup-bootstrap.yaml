---
# Source: trueup
apiVersion: v1
kind: ServiceAccount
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
