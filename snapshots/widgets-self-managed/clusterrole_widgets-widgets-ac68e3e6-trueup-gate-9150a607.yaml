---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets:widgets-ac68e3e6-trueup-gate
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - widgets
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - widgets
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - update
