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
    {"generator":"randAlphaNum","arguments":[{"int":32}]}],
    "secrets":[
    {"namespace":"widgets","name":"widgets-api","shell":{"apiVersion":"v1","kind":"Secret","metadata":{"name":"widgets-api","labels":{"app.kubernetes.io/name":"widget-operator","app.kubernetes.io/instance":"widgets"},"annotations":{}}},"keys":{"token":{"class":"generated","value":{"output":[0,"whole"]}}},"readers":[{"kind":"Deployment","namespace":"widgets","name":"widgets"}]}],
    "callers":[
    {"kind":"CustomResourceDefinition","name":"widgets.example.com","calls":[{"name":"","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":"other"}]},
    {"kind":"MutatingWebhookConfiguration","name":"widgets","calls":[{"name":"widgets.example.com","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":"other"}]},
    {"kind":"ValidatingWebhookConfiguration","name":"widgets","calls":[{"name":"widgets.example.com","service":{"namespace":"widgets","name":"widgets","port":443},"bundle":"other"}]}],
    "footprint":{"witnesses":[{"kind":"Deployment","namespace":"widgets","name":"widgets"},{"kind":"Service","namespace":"widgets","name":"widgets"},{"kind":"ServiceAccount","namespace":"widgets","name":"widgets"}]}}
metadata:
  labels:
    app.kubernetes.io/managed-by: trueup
    trueup/job: repair
  name: widgets-ac68e3e6-trueup-repair
  namespace: widgets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
