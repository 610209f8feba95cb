---
# Source: trueup
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets-88ba5cfb-trueup-renew
  namespace: widgets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets-88ba5cfb-trueup-renew
subjects:
- kind: ServiceAccount
  name: widgets-88ba5cfb-trueup-renew
  namespace: widgets
