---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-trueup-repair
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - widgets-api
  - widgets-tls
  - widgets-trueup-state
  resources:
  - secrets
  verbs:
  - get
  - update
- apiGroups:
  - batch
  resourceNames:
  - widgets-trueup-repair-7f6f6a58
  - widgets-trueup-repair-a86b117f
  resources:
  - jobs
  verbs:
  - patch
  - delete
