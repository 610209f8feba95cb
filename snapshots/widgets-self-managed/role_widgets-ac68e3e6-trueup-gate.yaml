---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets-ac68e3e6-trueup-gate
  namespace: widgets
rules:
- apiGroups:
  - ""
  resourceNames:
  - https:widgets:443
  resources:
  - services/proxy
  verbs:
  - get
