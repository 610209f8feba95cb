---
# Source: trueup
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-ac68e3e6-trueup-repair-0c637783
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
        - widgets-ac68e3e6-trueup-repair-22c17c36=/api/v1/namespaces/widgets/secrets/widgets-tls
        - widgets-ac68e3e6-trueup-repair-5fdf7280=/api/v1/namespaces/widgets/secrets/widgets-api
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
      serviceAccountName: widgets-ac68e3e6-trueup-repair
      volumes:
      - configMap:
          name: widgets-ac68e3e6-trueup-repair
        name: recipe
