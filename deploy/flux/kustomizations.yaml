# Applies the folder that `trueup flux patches --job-image IMAGE --output-dir jobs/redis` wrote.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: redis-jobs
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./jobs/redis
  interval: 10m
  prune: true
---
# Applies the HelmRelease, once bootstrap has made its Secrets and marked the live ones.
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
  dependsOn:
    - name: redis-jobs
    # NAMESPACE-RELEASE-bootstrap, from jobs/redis/stages.yaml.
    - name: cache-redis-bootstrap
