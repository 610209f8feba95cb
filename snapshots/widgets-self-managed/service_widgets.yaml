---
# Source: templates/operator.yaml.j2
apiVersion: v1
kind: Service
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
spec:
  selector:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
  ports:
  - name: https
    port: 443
    targetPort: 9443
