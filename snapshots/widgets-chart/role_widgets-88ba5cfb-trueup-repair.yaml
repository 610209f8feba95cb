---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-88ba5cfb-trueup-repair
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
  - widgets-metrics-tls
  - widgets-trueup-state
  - widgets-webhook-tls
  resources:
  - secrets
  verbs:
  - get
  - update
- apiGroups:
  - batch
  resourceNames:
  - widgets-88ba5cfb-trueup-repair-3b3dc74a
  - widgets-88ba5cfb-trueup-repair-696532d7
  - widgets-88ba5cfb-trueup-repair-9c22f039
  - widgets-88ba5cfb-trueup-repair-d448e854
  resources:
  - jobs
  verbs:
  - get
  - patch
  - delete
