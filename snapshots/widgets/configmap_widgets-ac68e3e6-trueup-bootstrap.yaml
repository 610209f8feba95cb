---
# Source: trueup
apiVersion: v1
kind: ConfigMap
data:
  recipe.json: |
    {"version":2,
    "release":"widgets",
    "source":"#08c07051",
    "namespace":"widgets",
    "createsWebhooks":true,
    "steps":[
    {"generator":"genCA","arguments":[{"text":"webhook-ca"},{"int":3650}]},
    {"generator":"genSignedCert","arguments":[{"text":"widgets.widgets.svc"},{"list":[]},{"list":[{"text":"widgets.widgets.svc"}]},{"int":365},{"output":[0,"whole"]}]},
    {"generator":"randAlphaNum","arguments":[{"int":32}]}],
    "secrets":[
    {"namespace":"widgets","name":"widgets-tls","shell":{"apiVersion":"v1","kind":"Secret","metadata":{"name":"widgets-tls","labels":{"app.kubernetes.io/name":"widget-operator","app.kubernetes.io/instance":"widgets"},"annotations":{}},"type":"kubernetes.io/tls"},"keys":{"tls.crt":{"class":"generated","value":{"output":[1,"certificate"]}},"tls.key":{"class":"generated","value":{"output":[1,"key"]}}},"readers":[{"kind":"Deployment","namespace":"widgets","name":"widgets"}]},
    {"namespace":"widgets","name":"widgets-api","shell":{"apiVersion":"v1","kind":"Secret","metadata":{"name":"widgets-api","labels":{"app.kubernetes.io/name":"widget-operator","app.kubernetes.io/instance":"widgets"},"annotations":{}}},"keys":{"token":{"class":"generated","value":{"output":[2,"whole"]}}},"readers":[{"kind":"Deployment","namespace":"widgets","name":"widgets"}]}],
    "callers":[
    {"kind":"CustomResourceDefinition","name":"widgets.example.com","calls":[{"name":"","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":{"made":{"output":[0,"certificate"]}}}]},
    {"kind":"MutatingWebhookConfiguration","name":"widgets","calls":[{"name":"widgets.example.com","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":{"made":{"output":[0,"certificate"]}},"body":{"name":"widgets.example.com","admissionReviewVersions":["v1"],"sideEffects":"None","failurePolicy":"Fail","clientConfig":{"service":{"name":"widgets","namespace":"widgets","path":"/mutate"}}}}]},
    {"kind":"ValidatingWebhookConfiguration","name":"widgets","calls":[{"name":"widgets.example.com","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":{"made":{"output":[0,"certificate"]}},"body":{"name":"widgets.example.com","admissionReviewVersions":["v1"],"sideEffects":"None","failurePolicy":"Fail","clientConfig":{"service":{"name":"widgets","namespace":"widgets","path":"/validate"}}}}]}],
    "footprint":{"witnesses":[{"kind":"Deployment","namespace":"widgets","name":"widgets"},{"kind":"Service","namespace":"widgets","name":"widgets"},{"kind":"ServiceAccount","namespace":"widgets","name":"widgets"}]}}
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: bootstrap
  name: widgets-ac68e3e6-trueup-bootstrap
  namespace: widgets
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
