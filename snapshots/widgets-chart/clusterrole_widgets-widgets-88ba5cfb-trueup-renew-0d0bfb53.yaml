---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets:widgets-88ba5cfb-trueup-renew
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - widgets
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - update
