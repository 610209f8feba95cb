---
# Source: trueup
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-88ba5cfb-trueup-repair-d448e854
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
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
        - --restart=widgets-88ba5cfb-trueup-repair-9c22f039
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
      initContainers:
      - command:
        - trueup
        - bootstrap
        - --recipe=/var/run/trueup/recipe.json
        - --timeout=120s
        image: example.com/trueup
        name: repair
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
