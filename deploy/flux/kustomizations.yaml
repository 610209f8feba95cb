# Applies the folder that `trueup render --target flux --output-dir apps/redis` wrote, or one with a HelmRelease and its Jobs.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: redis
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps/redis
  interval: 10m
  prune: true
