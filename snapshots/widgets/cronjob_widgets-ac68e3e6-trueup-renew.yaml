---
# Source: trueup
apiVersion: batch/v1
kind: CronJob
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: renew
  name: widgets-ac68e3e6-trueup-renew
  namespace: widgets
spec:
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels:
        app.kubernetes.io/managed-by: trueup
        trueup/job: renew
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
            trueup/job: renew
        spec:
          containers:
          - command:
            - trueup
            - renew
            - widgets
            - --namespace=widgets
            - --secret=widgets-tls
            image: example.com/trueup
            name: renew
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
          nodeSelector:
            kubernetes.io/os: linux
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          serviceAccountName: widgets-ac68e3e6-trueup-renew
  schedule: 4 2-23/6 * * *
  successfulJobsHistoryLimit: 0
