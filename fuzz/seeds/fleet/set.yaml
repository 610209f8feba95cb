apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: modern}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
  - matrix:
      generators:
      - git: {repoURL: "https://git.example.com/team/repo.git", directories: [{path: apps/*}, {path: apps/old, exclude: true}]}
      - merge:
          mergeKeys: [stage]
          generators:
          - list: {elements: [{stage: live, size: 1}, {stage: test, size: 2}]}
          - list: {elements: [{stage: live, size: 3}]}
    selector: {matchExpressions: [{key: stage, operator: In, values: [live, test]}]}
  template:
    metadata: {name: "{{ .path.basename | normalize }}-{{ slugify 9 .stage }}"}
    spec:
      destination: {namespace: "{{ .stage }}"}
      source: {repoURL: "https://git.example.com/team/repo.git", path: "{{ .path.path }}", directory: {include: "{all,b}.yaml"}}
  templatePatch: |
    metadata: {labels: {size: "{{ .size }}"}}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: classic}
spec:
  generators:
  - git: {repoURL: "https://git.example.com/team/repo.git", files: [{path: "apps/**/config.txt"}], values: {a: "{{path[1]}}"}}
  template:
    metadata: {name: "{{team.name}}-{{values.a}}"}
    spec:
      destination: {namespace: apps}
      source: {repoURL: "https://git.example.com/team/repo.git", path: "{{path}}"}
