---
# Source: app/templates/all.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  level: info
  kubernetes: v1.33.2
  monitored: "true"
  patched: "yes"
