apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: trueup
spec:
  # With no discovery rule, only Applications that name the plugin use it.
  generate:
    command: [trueup, argocd, generate]
  parameters:
    dynamic:
      command: [trueup, argocd, parameters]
