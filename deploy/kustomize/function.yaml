apiVersion: trueup/v1
kind: PostRender
metadata:
  name: trueup
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: trueup
        args: [post-render]
# The keys of a release in trueup.yaml.
spec:
  target: kubectl
