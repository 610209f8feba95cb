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
  - widgets-trueup-state
  resources:
  - secrets
  verbs:
  - get
  - update
- apiGroups:
  - batch
  resourceNames:
  - widgets-ac68e3e6-trueup-repair-5c301ed3
  - widgets-ac68e3e6-trueup-repair-8de232b9
  resources:
  - jobs
  verbs:
  - get
  - patch
  - delete
