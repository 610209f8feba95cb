---
# Source: trueup
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets-ac68e3e6-trueup-renew
  namespace: widgets
