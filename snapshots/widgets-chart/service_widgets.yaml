---
# Source: widget-operator/templates/operator.yaml
apiVersion: v1
kind: Service
metadata:
  name: widgets
spec:
  selector:
    app: widgets
  ports:
    - name: webhook
      port: 443
      targetPort: 9443
