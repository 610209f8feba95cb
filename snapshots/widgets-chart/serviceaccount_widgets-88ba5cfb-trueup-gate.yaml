---
# Source: trueup
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets-88ba5cfb-trueup-gate
  namespace: widgets
