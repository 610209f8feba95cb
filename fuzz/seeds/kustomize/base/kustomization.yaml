resources: [all.yaml]
configMapGenerator:
- name: settings
  literals: [a=1]
vars:
- name: SERVICE
  objref: {apiVersion: v1, kind: Service, name: web}
  fieldref: {fieldpath: metadata.name}
