version: 1
defaults:
  target: argocd
  capabilities: capabilities.yaml
  bootstrap: manual
  optionalVolumes: auto
  rules: {autoscaled-replicas: error}
releases:
  - id: app
    name: demo
    namespace: apps
    source: ./chart
    helmVersion: 3
    values: [values.yaml]
    valuesObject: {extra: true}
    setString: [unused=1]
    harmless: ["ConfigMap/app:/data/level"]
    secrets:
      - {name: app, keep: ["*.conf"], madeBy: user}
    ignore:
      - {rule: secret, object: Secret/app, reason: it comes from elsewhere}
    ignoreDifferences: ["ConfigMap/*:/data/level"]
    patches:
      - target: {kind: ConfigMap, name: app}
        patch: [{op: add, path: /data/patched, value: "yes"}]
repositories:
  https://git.example.com/charts.git: chart
