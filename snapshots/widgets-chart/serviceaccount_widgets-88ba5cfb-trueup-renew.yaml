---
# Source: trueup
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets-88ba5cfb-trueup-renew
  namespace: widgets
