---
# Source: templates/widgets.yaml.j2
apiVersion: example.com/v1
kind: Widget
metadata:
  name: first
  annotations:
    argocd.argoproj.io/sync-wave: "3"
spec:
  colour: green
