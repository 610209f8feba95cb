---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-ac68e3e6-trueup-repair
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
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
  - widgets-ac68e3e6-trueup-repair-0c637783
  - widgets-ac68e3e6-trueup-repair-22c17c36
  - widgets-ac68e3e6-trueup-repair-5fdf7280
  resources:
  - jobs
  verbs:
  - get
  - patch
  - delete
