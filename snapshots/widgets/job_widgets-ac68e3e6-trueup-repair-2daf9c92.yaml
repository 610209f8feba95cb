---
# Source: trueup
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-ac68e3e6-trueup-repair-2daf9c92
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
        - widgets-ac68e3e6-trueup-repair-723e579a=/api/v1/namespaces/widgets/secrets/widgets-tls
        - widgets-ac68e3e6-trueup-repair-34add96d=/api/v1/namespaces/widgets/secrets/widgets-api
        - widgets-ac68e3e6-trueup-repair-006d0fc8=/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/widgets
        - widgets-ac68e3e6-trueup-repair-9b1b7e94=/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/widgets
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
