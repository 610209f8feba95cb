apiVersions:
- monitoring.coreos.com/v1
- v1
kubeVersion: v1.33.2
version: 1
