---
# Source: trueup
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-88ba5cfb-trueup-repair-9c22f039
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "0"
    argocd.argoproj.io/sync-options: Replace=true,Force=true
spec:
  activeDeadlineSeconds: 720
  backoffLimit: 2
  template:
    metadata:
      annotations:
        linkerd.io/inject: disabled
        sidecar.istio.io/inject: "false"
      labels:
        app.kubernetes.io/managed-by: trueup
        trueup/job: repair
    spec:
      containers:
      - command:
        - trueup
        - tie
        - widgets
        - --when-done
        - widgets-88ba5cfb-trueup-repair-3b3dc74a=/api/v1/namespaces/widgets/secrets/widgets-metrics-tls
        - widgets-88ba5cfb-trueup-repair-d448e854=/api/v1/namespaces/widgets/secrets/widgets-webhook-tls
        - widgets-88ba5cfb-trueup-repair-696532d7=/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/widgets
        image: example.com/trueup
        name: tie
        resources:
          limits:
            cpu: "1"
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/run/trueup
          name: recipe
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: widgets-88ba5cfb-trueup-repair
      volumes:
      - configMap:
          name: widgets-88ba5cfb-trueup-repair
        name: recipe
