resources: [base]
namespace: apps
namePrefix: a-
labels:
- pairs: {team: web}
  includeSelectors: true
commonAnnotations: {note: "1"}
images:
- {name: example.com/web, newTag: "2", newName: example.com/other}
replicas:
- {name: web, count: 3}
configMapGenerator:
- name: settings
  behavior: merge
  literals: [b=2]
  envs: [more.env]
secretGenerator:
- name: keys
  files: [all=more.env]
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      template:
        spec:
          containers:
          - name: web
            env:
            - {name: OLD, $patch: delete}
            - {name: NEW, value: "1"}
- target: {kind: Service, name: w.*, labelSelector: "app in (web), !other"}
  patch: |
    - {op: add, path: /spec/ports/-, value: {port: 81, name: b}}
    - {op: copy, from: /spec/ports/0, path: /spec/ports/1}
    - {op: remove, path: /spec/ports/0}
replacements:
- source: {kind: Service, name: web, fieldPath: spec.ports.0.name}
  targets:
  - select: {kind: Deployment}
    reject: [{name: other}]
    fieldPaths: ["spec.template.spec.containers.[name=web].args.0", "metadata.annotations.[a.b/c]"]
    options: {create: true, delimiter: "=", index: 1}
sortOptions: {order: fifo}
