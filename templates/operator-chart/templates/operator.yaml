{{- /* Fault 4: the pods are Ready a moment before the Service routes to them. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - name: webhook
      port: 443
      targetPort: 9443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: operator
          image: {{ .Values.image | quote }}
          volumeMounts:
            - name: metrics-tls
              mountPath: /tls/metrics
            - name: webhook-tls
              mountPath: /tls/webhook
      volumes:
        - name: metrics-tls
          secret:
            secretName: {{ .Release.Name }}-metrics-tls
        - name: webhook-tls
          secret:
            secretName: {{ .Release.Name }}-webhook-tls
