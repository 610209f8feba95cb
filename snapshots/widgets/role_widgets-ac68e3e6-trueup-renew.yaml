---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets-ac68e3e6-trueup-renew
  namespace: widgets
rules:
- apiGroups:
  - ""
  resourceNames:
  - widgets-tls
  - widgets-trueup-state
  resources:
  - secrets
  verbs:
  - get
  - update
