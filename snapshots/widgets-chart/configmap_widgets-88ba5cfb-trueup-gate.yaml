---
# Source: trueup
apiVersion: v1
kind: ConfigMap
data:
  recipe.json: |
    {"version":2,
    "release":"widgets",
    "source":"widget-operator#08c07051",
    "namespace":"widgets",
    "createsWebhooks":true,
    "steps":[
    {"generator":"genCA","arguments":[{"text":"widget-operator-ca"},{"int":3650}]},
    {"generator":"genSignedCert","arguments":[{"text":"widgets.widgets.svc"},{"list":[]},{"list":[{"text":"widgets.widgets.svc"}]},{"int":365},{"output":[0,"whole"]}]}],
    "secrets":[
    {"namespace":"widgets","name":"widgets-metrics-tls","shell":{"apiVersion":"v1","kind":"Secret","metadata":{"name":"widgets-metrics-tls","labels":{},"annotations":{}},"type":"kubernetes.io/tls"},"keys":{"tls.crt":{"class":"empty","value":{"text":""}},"tls.key":{"class":"empty","value":{"text":""}}},"readers":[{"kind":"Deployment","namespace":"widgets","name":"widgets"}]},
    {"namespace":"widgets","name":"widgets-webhook-tls","shell":{"apiVersion":"v1","kind":"Secret","metadata":{"name":"widgets-webhook-tls","labels":{},"annotations":{}},"type":"kubernetes.io/tls"},"keys":{"ca.crt":{"class":"generated","value":{"output":[0,"certificate"]}},"tls.crt":{"class":"generated","value":{"output":[1,"certificate"]}},"tls.key":{"class":"generated","value":{"output":[1,"key"]}}},"readers":[{"kind":"Deployment","namespace":"widgets","name":"widgets"}]}],
    "callers":[
    {"kind":"CustomResourceDefinition","name":"widgets.example.com","calls":[{"name":"","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":{"made":{"output":[0,"certificate"]}}}]},
    {"kind":"ValidatingWebhookConfiguration","name":"widgets","calls":[{"name":"widgets.example.com","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":{"made":{"output":[0,"certificate"]}},"body":{"name":"widgets.example.com","admissionReviewVersions":["v1"],"sideEffects":"None","failurePolicy":"Fail","clientConfig":{"service":{"name":"widgets","namespace":"widgets","path":"/validate"}}}}]}],
    "footprint":{"witnesses":[{"kind":"Deployment","namespace":"widgets","name":"widgets"},{"kind":"Service","namespace":"widgets","name":"widgets"}]}}
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: gate
  name: widgets-88ba5cfb-trueup-gate
  namespace: widgets
