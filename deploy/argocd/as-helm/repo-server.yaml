apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: trueup
          image: registry.example.com/trueup:0.1.0
          command: [cp, /usr/local/bin/trueup, /trueup/helm]
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: trueup, mountPath: /trueup}
      containers:
        - name: argocd-repo-server
          env:
            # trueup comes first, and finds the real Helm after it.
            - {name: PATH, value: "/trueup:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
            # Applications opt in with the Helm parameter trueup.enabled. Set this to "true" once the fleet has moved.
            - {name: TRUEUP_ENABLED, value: "false"}
            # The output goes to the cluster and never to Git, so static Secrets can pass.
            - {name: TRUEUP_RENDER_SENSITIVE, value: "true"}
            - {name: TRUEUP_JOB_IMAGE, value: "registry.example.com/trueup:0.1.0"}
          volumeMounts:
            - {name: trueup, mountPath: /trueup, readOnly: true}
      volumes:
        - name: trueup
          emptyDir: {}
