---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets:widgets-ac68e3e6-trueup-renew
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widgets:widgets-ac68e3e6-trueup-renew
subjects:
- kind: ServiceAccount
  name: widgets-ac68e3e6-trueup-renew
  namespace: widgets
