# Each case is the part of an ApplicationSet's spec that differs from the test's own, whose template names each
# Application after `name`. `gives` has the names that Argo CD 3.5.1's generators give, sorted, or `error`.
- name: "{{a}}-{{ values.b }}-{{none}}"
  generators: [{list: {elements: [{a: one, values: {b: two}}]}}]
  gives: ["one-two-{{none}}"]
- name: "{{a}}"
  generators: [{list: {elements: [{a: 1}]}}]
  gives: error
- name: "{{.a}}-{{.big}}-{{.b.c}}-{{.none}}-{{.none.deeper}}"
  goTemplate: true
  generators: [{list: {elements: [{a: 1, big: 12345678912345678912345, b: {c: true}}]}}]
  gives: ["1-1.234567891234568e+22-true-<no value>-<no value>"]
- name: "{{.none}}"
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators: [{list: {elements: [{a: b}]}}]
  gives: error
- name: "{{.a | normalize}} {{.a | slugify}} {{.a | slugify 12}} {{.a | slugify 12 false}} {{.a | slugify 3}} {{dig \"x\" \"y\" .}}"
  goTemplate: true
  generators: [{list: {elements: [{a: "-Feature/My_long  branch.v2_"}]}}]
  gives: ["feature-my-long--branch.v2 feature-my-long-branch-v2 feature-my feature-my-l fea y"]
- name: "{{a}}"
  generators:
    - list: {elements: [{a: x, stage: test}, {a: z, stage: live}, {a: w}]}
      selector: {matchExpressions: [{key: stage, operator: NotIn, values: [test]}]}
    - list: {elements: [{a: own}], template: {metadata: {name: "own-{{a}}"}, spec: {}}}
  gives: ["own-own", "w", "z"]
- name: "{{path}} {{path.basename}} {{path.basenameNormalized}} {{path[1]}} {{values.v}}"
  generators: [{git: {directories: [{path: "teams/*/*"}, {path: "*/*/old", exclude: true}], values: {v: "in-{{path[0]}}"}}}]
  gives: ["teams/a/web web web a in-teams", "teams/b/My_App My_App my-app b in-teams"]
- name: "{{.p.path.path}} {{index .p.path.segments 1}} {{.p.path.basename}}"
  goTemplate: true
  generators: [{git: {pathParamPrefix: p, directories: [{path: teams/a}, {path: "teams/[b-z]"}]}}]
  gives: ["teams/a a a", "teams/b b b"]
- name: "{{path}} {{path.filename}} {{path.filenameNormalized}} {{size}} {{tags.0}} {{deep.key}}"
  generators: [{git: {files: [{path: "teams/*.yaml"}, {path: "teams/a/old/*", exclude: true}]}}]
  gives: ["teams/a/web config.yaml config.yaml 3 x 1.5", "teams/b/My_App List_1.yaml list-1.yaml large {{tags.0}} {{deep.key}}", "teams/b/My_App List_1.yaml list-1.yaml small {{tags.0}} {{deep.key}}"]
- name: "{{.path.path}} {{.size}} {{.deep | toJson}}"
  goTemplate: true
  generators: [{git: {files: [{path: "teams/**/config.yaml"}]}}]
  gives: ["teams/a/old <no value> null", "teams/a/web 3 {\"key\":1.5}"]
- name: "{{name}} {{nameNormalized}} {{server}} {{metadata.labels.stage}} {{metadata.annotations.zone}} {{values.v}}"
  generators: [{clusters: {values: {v: "{{name}}!"}}}]
  gives: ["Live_1 live-1 https://live.example.com live north Live_1!", "in-cluster in-cluster https://kubernetes.default.svc {{metadata.labels.stage}} {{metadata.annotations.zone}} in-cluster!", "test test https://test.example.com test {{metadata.annotations.zone}} test!"]
- name: "{{.name}} {{.metadata.labels.stage}} {{.metadata.labels.none}} [{{index .metadata.labels \"none\"}}] {{.project}}"
  goTemplate: true
  generators: [{clusters: {selector: {matchExpressions: [{key: stage, operator: Exists}]}}}]
  gives: ["Live_1 live <no value> [] shop", "test test <no value> [] "]
- name: "{{range .clusters}}{{.name}}{{end}}"
  goTemplate: true
  generators: [{clusters: {flatList: true, selector: {matchLabels: {stage: live}}}}]
  gives: ["Live_1"]
- name: "{{.name}} {{.path.basename}} {{.values.a}} {{.values.b}} {{.values.c}}"
  goTemplate: true
  generators:
    - matrix:
        generators:
          - clusters: {selector: {matchLabels: {stage: live}}, values: {a: first, team: a}}
          - git: {directories: [{path: "teams/{{.values.team}}/*"}], values: {a: second, b: "{{.name}}", c: "{{.path.basename}}"}}
  gives: ["Live_1 old first Live_1 old", "Live_1 web first Live_1 web"]
- name: "{{a}}"
  generators: [{matrix: {generators: [{list: {elements: [{a: x}]}}, {list: {elements: [{a: z}]}}]}}]
  gives: error
- name: "{{.path.basename}} {{.tag}}"
  goTemplate: true
  generators:
    - matrix:
        generators:
          - git: {files: [{path: teams/a/web/config.yaml}]}
          - list: {elements: [], elementsYaml: "{{range .tags}}- tag: {{.}}\n{{end}}"}
  gives: ["web x", "web z"]
- name: "{{.name}} {{.values.a}} {{.values.b}} {{.c}}"
  goTemplate: true
  generators:
    - merge:
        mergeKeys: [server]
        generators:
          - clusters: {values: {a: base, b: base}}
          - clusters: {selector: {matchLabels: {stage: live}}, values: {b: live}}
          - list: {elements: [{server: "https://test.example.com", c: listed}, {server: other}]}
  gives: ["Live_1 base live <no value>", "in-cluster base base <no value>", "test base base listed"]
- name: "{{a}} {{b}} {{c}}"
  generators:
    - merge:
        mergeKeys: [a, b]
        generators:
          - matrix: {generators: [{list: {elements: [{a: x}, {a: z}]}}, {list: {elements: [{b: one, c: base}]}}]}
          - list: {elements: [{a: z, b: one, c: own}]}
  gives: ["x one base", "z one own"]
- name: "{{a}}"
  generators: [{merge: {mergeKeys: [b], generators: [{list: {elements: [{a: x}, {a: z}]}}, {list: {elements: []}}]}}]
  gives: error
- name: "{{.a}}"
  goTemplate: true
  templatePatch: "{{if .long}}\nmetadata: {name: patched-{{.a}} }\n{{else}}\n{}\n{{end}}"
  generators: [{list: {elements: [{a: x, long: true}, {a: z}]}}]
  gives: ["patched-x", "z"]
