---
# Source: trueup
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: bootstrap
  name: widgets-ac68e3e6-trueup-bootstrap
  namespace: widgets
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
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
        trueup/job: bootstrap
    spec:
      containers:
      - command:
        - trueup
        - bootstrap
        - --recipe=/var/run/trueup/recipe.json
        - --timeout=120s
        image: example.com/trueup
        name: bootstrap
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
      serviceAccountName: widgets-ac68e3e6-trueup-bootstrap
      volumes:
      - configMap:
          name: widgets-ac68e3e6-trueup-bootstrap
        name: recipe
