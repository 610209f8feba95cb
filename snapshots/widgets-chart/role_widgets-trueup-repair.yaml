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
  - widgets-trueup-repair-29af6ac0
  - widgets-trueup-repair-ad087eb1
  - widgets-trueup-repair-d1309eda
  resources:
  - jobs
  verbs:
  - patch
  - delete
