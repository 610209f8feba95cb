---
# Source: templates/operator.yaml.j2
apiVersion: apps/v1
kind: Deployment
metadata:
  name: widgets
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: widget-operator
      app.kubernetes.io/instance: widgets
  template:
    metadata:
      labels:
        app.kubernetes.io/name: widget-operator
        app.kubernetes.io/instance: widgets
    spec:
      serviceAccountName: widgets
      containers:
      - name: operator
        image: example.com/widget-operator:0.1.0
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        env:
        - name: API_TOKEN
          valueFrom:
            secretKeyRef:
              name: widgets-api
              key: token
        readinessProbe:
          tcpSocket:
            port: 9443
        volumeMounts:
        - name: tls
          mountPath: /tls
          readOnly: true
      volumes:
      - name: tls
        secret:
          secretName: widgets-tls
          optional: true
