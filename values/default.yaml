image:
  repository: example.com/widget-operator
  tag: 0.1.0
replicas: 1
resources:
  requests: {cpu: 50m, memory: 64Mi}
# Who makes the webhooks' certificate: trueup, cert-manager or operator.
certificates: trueup
# Widgets to create along with the operator, by name.
widgets:
  first:
    colour: green
