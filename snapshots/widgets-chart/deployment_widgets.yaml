---
# Source: widget-operator/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: widgets
spec:
  replicas: 2
  selector:
    matchLabels:
      app: widgets
  template:
    metadata:
      labels:
        app: widgets
    spec:
      containers:
        - name: operator
          image: "example.com/widget-operator:0.1.0"
          volumeMounts:
            - name: metrics-tls
              mountPath: /tls/metrics
            - name: webhook-tls
              mountPath: /tls/webhook
      volumes:
        - name: metrics-tls
          secret:
            secretName: widgets-metrics-tls
            optional: true
        - name: webhook-tls
          secret:
            secretName: widgets-webhook-tls
            optional: true

