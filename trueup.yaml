# yaml-language-server: $schema=docs/trueup.schema.json
# The examples, for snapshots/.
version: 1
releases:
  - &widgets {name: widgets, source: ., namespace: widgets, target: argocd, jobImage: example.com/trueup}
  - {<<: *widgets, id: widgets-cert-manager, values: [values/cert-manager.yaml]}
  - {<<: *widgets, id: widgets-self-managed, values: [values/self-managed.yaml]}
  - {<<: *widgets, id: widgets-chart, source: templates/operator-chart, values: [values/operator-chart.yaml]}
