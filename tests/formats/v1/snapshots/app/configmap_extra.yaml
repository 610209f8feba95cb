---
# Source: app/templates/all.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
