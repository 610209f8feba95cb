//! What each field of a kustomization does. The ignored tier holds the same cases against Kustomize itself.

use insta::assert_snapshot;

use super::{WEB, files, kustomize};
use crate::support::{Folder, assert_has};

/// Each case builds the folder `app`, beside the base [`WEB`].
const CASES: &[(&str, &str)] = &[
    ("names_and_their_references", "
== app/kustomization.yaml
resources: [../base, access.yaml]
namespace: prod
namePrefix: eu-
nameSuffix: '-1'
replicas: [{name: web, count: 3}]
images: [{name: 'registry.example.com:5000/app', newName: app, digest: 'sha256:abc'}]
configMapGenerator:
- {name: settings, literals: ['A=\"<1>\"'], envs: [more.env], files: [notes=more.env]}
secretGenerator:
- {name: login, literals: [password=a-password-that-is-long-enough-for-its-base64-to-be-wrapped]}
== app/more.env
# a comment
  B=two words
C
== app/access.yaml
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: web}
- {kind: ServiceAccount, name: default}
- {kind: ServiceAccount, name: web, namespace: other}"),
    ("patches", "
== app/kustomization.yaml
resources: [../base]
components: [../debug]
patchesStrategicMerge: [ports.yaml]
patches:
- target: {kind: Deploy.*, labelSelector: '!skip'}
  patch: |
    - {op: replace, path: /spec/replicas, value: 2}
    - {op: add, path: /metadata/annotations/a~1b, value: 1}
    - {op: remove, path: /spec/template/spec/containers/-1/envFrom/0}
== app/ports.yaml
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  ports:
  - {name: metrics, port: 9090, protocol: TCP}
== debug/kustomization.yaml
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      template:
        spec:
          containers:
          - {name: debug, image: busybox, args: null}"),
    ("copies_of_a_label_change_together", "
== app/kustomization.yaml
resources: [../labelled]
labels: [{pairs: {tier: changed, team: a}}]
commonAnnotations: {note: 'yes'}
== labelled/kustomization.yaml
resources: [../base]
commonLabels: {tier: web}"),
    ("scalars", "
== app/kustomization.yaml
resources: [list.yaml]
patches:
- patch: '{apiVersion: example.com/v1, kind: Odd, metadata: {name: a}, spec: {quoted: 2, plain: \"2\"}}'
== app/list.yaml
apiVersion: v1
kind: List
items:
- apiVersion: example.com/v1
  kind: Odd
  metadata:
    name: a
    annotations: {count: 1.0}
  spec:
    quoted: '1'
    plain: 1
    dropped:
    kept: ~
    numbers: [0o7, 017, 1_0, 1e3, 0x1F, yes, .5, 12345678.5, '1:20']
    date: 2001-1-2
    braces: [{left-out}]
    shared: &shared {a: 1, b: 1}
    merged: {b: 2, <<: *shared}
    folded: >
      flush
        indented
      flush"),
    ("replacements", "
== app/kustomization.yaml
resources: [../base, config.yaml]
replacements:
- source: {kind: Service, fieldPath: 'spec.ports.[name=http].port'}
  targets:
  - select: {kind: Deployment}
    fieldPaths: ['spec.template.spec.containers.[name=app].ports.0.containerPort', 'metadata.labels.[a.b/port]']
    options: {create: true}
  - select: {kind: Deployment}
    fieldPaths: [spec.template.spec.containers.*.image]
    options: {delimiter: ':', index: 2}
  - select: {name: config}
    fieldPaths: ['data.[app.yaml].server.port', 'data.[app.json].port']
== app/config.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data:
  app.json: '{\"z\": \"<\", \"port\": 1, \"id\": 12345678901234567890}'
  app.yaml: |
    # The server
    server:
        port: 1   # replaced

        'hosts': [\"a\", b]
        # In order
        steps:
            - name: on
              run: |
                one
                two"),
    ("vars_and_configurations", "
== app/kustomization.yaml
resources: [../base, widget.yaml]
namePrefix: a-
configurations: [fields.yaml]
vars:
- {name: SERVICE, objref: {apiVersion: v1, kind: Service, name: web}}
- {name: PORT, objref: {apiVersion: v1, kind: Service, name: web}, fieldref: {fieldpath: 'spec.ports[0].port'}}
== app/fields.yaml
nameReference:
- {kind: Service, version: v1, fieldSpecs: [{kind: Widget, path: spec/service}]}
varReference:
- {kind: Widget, path: spec/settings}
== app/widget.yaml
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec:
  service: web
  settings: {port: $(PORT), url: 'http://$(SERVICE):$(PORT)/$$(PORT)/$(OTHER)'}"),
    ("schemas_from_files", "
== app/kustomization.yaml
resources: [widget.yaml]
namePrefix: a-
openapi: {path: schema.yaml}
crds: [crd.yaml]
secretGenerator: [{name: key, options: {disableNameSuffixHash: true}}]
patches:
- patch: '{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, parts: [{id: b, size: 2}]}'
== app/schema.yaml
definitions:
  Widget:
    x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Widget}]
    properties:
      parts: {type: array, x-kubernetes-patch-strategy: merge, x-kubernetes-patch-merge-key: id}
== app/crd.yaml
example.Widget:
  Schema:
    properties:
      apiVersion: {type: string}
      kind: {type: string}
      metadata: {type: object}
      key: {x-kubernetes-object-ref-api-version: v1, x-kubernetes-object-ref-kind: Secret}
== app/widget.yaml
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, key: {name: key}, parts: [{id: a}, {id: b, size: 1}]}"),
    ("built_ins_by_file", "
== app/kustomization.yaml
resources: [../base]
sortOptions: {order: fifo}
buildMetadata: [originAnnotations, transformerAnnotations]
generators:
- |
  {apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: settings}, literals: [a=b]}
transformers: [namespace.yaml]
== app/namespace.yaml
apiVersion: builtin
kind: NamespaceTransformer
metadata: {name: move, namespace: prod}
unsetOnly: true"),
    ("generator_behaviours", "
== app/kustomization.yaml
resources: [../generated]
generatorOptions: {labels: {by: app}, immutable: true}
configMapGenerator:
- {name: settings, behavior: merge, literals: [b=2]}
- {name: other, behavior: replace, literals: [c=3]}
== generated/kustomization.yaml
resources: [../base]
namePrefix: x-
configMapGenerator:
- {name: settings, literals: [a=1, b=1]}
- {name: other, literals: [a=1], options: {disableNameSuffixHash: true}}
- {name: local, options: {annotations: {config.kubernetes.io/local-config: 'true'}}}"),
    ("repeated_annotations", "
== app/kustomization.yaml
resources: [maps.yaml]
patches: [{path: patch.yaml}]
== app/patch.yaml
{apiVersion: v1, kind: ConfigMap, metadata: {name: two-maps, annotations: {b: '1'}, annotations: {lost: x}}}
== app/maps.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  annotations: {a: first, b: 1}
  name: two-maps
  annotations:
  annotations: {a: last, c: true}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: two-keys, annotations: {a: first, a: last}}}"),
];

fn folder(case: &str) -> Folder {
    files(&[WEB, case].concat())
}

#[test]
fn each_field_does_what_it_does_in_kustomize() {
    for (name, case) in CASES {
        assert_snapshot!(*name, folder(case).trueup("render --raw app").ok());
    }
}

#[test]
#[ignore = "needs Kustomize"]
fn kustomize_prints_the_same_for_each_case() {
    for (name, case) in CASES {
        let folder = folder(case);
        let (ours, theirs) = (folder.trueup("render --raw app").ok(), kustomize(&folder, "build app").ok());
        assert!(ours == theirs, "{name}\n{}", similar::TextDiff::from_lines(&theirs, &ours).unified_diff());
    }
}

#[test]
fn files_as_windows_saves_them_build_the_same() {
    let (clean, saved) = (folder(CASES[1].1), folder(CASES[1].1));
    for file in saved.files("") {
        saved.write(&file, format!("\u{feff}---\n{}", saved.read(&file)).replace('\n', "\r\n"));
    }
    assert_eq!(saved.trueup("render --raw app").ok(), clean.trueup("render --raw app").ok());
}

#[test]
fn a_chart_that_has_a_kustomization_too_is_a_chart_unless_the_file_is_named() {
    let folder = Folder::chart("{kind: ConfigMap, metadata: {name: of-chart}}")
        .with("app/kustomization.yaml", "configMapGenerator: [{name: of-kustomization}]");
    assert_has(&folder.trueup("render app").ok(), "of-chart");
    assert_has(&folder.trueup("render app/kustomization.yaml").ok(), "of-kustomization");
}
