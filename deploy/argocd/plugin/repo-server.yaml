apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        # Listed so that it stays the first container.
        - name: argocd-repo-server
        - name: trueup
          image: registry.example.com/trueup:0.1.0
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            # The output goes to the cluster and never to Git, so static Secrets can pass.
            - {name: TRUEUP_RENDER_SENSITIVE, value: "true"}
            - {name: TRUEUP_JOB_IMAGE, value: "registry.example.com/trueup:0.1.0"}
            # The repositories that dependencies and value files may come from, with commas between them.
            - {name: TRUEUP_ALLOWED_URLS, value: ""}
            - {name: HELM_CACHE_HOME, value: /tmp/cache}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: trueup-plugin, mountPath: /home/argocd/cmp-server/config/plugin.yaml, subPath: plugin.yaml}
            - {name: trueup-tmp, mountPath: /tmp}
      volumes:
        - name: trueup-plugin
          configMap: {name: trueup-plugin}
        - name: trueup-tmp
          emptyDir: {}
