//! Random overlays, built by trueup and by Kustomize. Both must print the same, or both refuse.

use super::kustomize;
use crate::support::Folder;

/// The same throws for the same seed.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    /// Expands a template. `<a|b>` is one of its choices, and `%name%` stands for a part of the grammar.
    fn expand(&mut self, template: &str) -> String {
        let Some(start) = template.find(['<', '%']) else { return template.to_owned() };
        let (before, rest) = (&template[..start], &template[start + 1..]);
        let (chosen, after) = if template[start..].starts_with('%') {
            let (name, after) = rest.split_once('%').unwrap();
            let parts = Vec::from_iter(GRAMMAR.iter().filter(|(known, _)| *known == name));
            (parts[self.below(parts.len())].1, after)
        } else {
            let (choices, after) = rest.split_once('>').unwrap();
            let choices = Vec::from_iter(choices.split('|'));
            (choices[self.below(choices.len())], after)
        };
        [before.to_owned(), self.expand(chosen), self.expand(after)].concat()
    }
}

const GRAMMAR: &[(&str, &str)] = &[
    ("word", "<a|b|c>"),
    ("scalar", "<a|b|1|'1'|\"2\"|1.50|true|'true'|yes|null|~|''|0x10|2001-01-02|a b|$(V)|x-$(V)>"),
    ("pairs", "{%word%: %scalar%<|, d: %scalar%>}"),
    ("strings", "{%word%: <a|'1'|'yes'|''|$(V)><|, d: e>}"),
    ("env", "{name: %word%, value: %scalar%}"),
    (
        "env",
        "{name: %word%, valueFrom: {<secretKeyRef|configMapKeyRef>: {name: <settings|login|web>, key: a}}}",
    ),
    ("port", "{containerPort: <80|81><|, protocol: TCP|, protocol: UDP><|, name: %word%>}"),
    (
        "container",
        "{name: <app|side><|, image: app|, image: 'app:1'|, image: 'host:1/app@sha256:a'><|, env: [%env%]|, env: [%env%, %env%]><|, ports: [%port%]|, ports: [%port%, %port%]><|, args: [a, $(V)]>}",
    ),
    (
        "metadata",
        "<|\n  namespace: one|\n  namespace: default><|\n  labels: %pairs%|\n  labels:|\n  labels:\n    a:><|\n  annotations: %pairs%|\n  annotations: {}><|\n  finalizers: [a, b]>",
    ),
    (
        "workload",
        "apiVersion: apps/v1\nkind: <Deployment|Deployment|StatefulSet>\nmetadata:\n  name: web%metadata%\nspec:<|\n  replicas: 1|\n  replicas: '1'|\n  replicas:><|\n  selector: {}|\n  selector:\n    matchLabels: %pairs%>\n  template:\n    spec:\n      serviceAccountName: web<|\n      volumes:|\n      volumes: [{name: a, secret: {secretName: login}}]>\n      containers:\n      - %container%<|\n      - %container%>\n",
    ),
    (
        "service",
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: web%metadata%\nspec:\n  ports: [%service port%<|, %service port%>]<|\n  selector: %pairs%>\n",
    ),
    ("service port", "{port: <80|81><|, protocol: TCP|, protocol: UDP><|, targetPort: %scalar%>}"),
    (
        "other",
        "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: web%metadata%\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: <RoleBinding|ClusterRoleBinding>\nmetadata:\n  name: web%metadata%\nsubjects:\n- {kind: ServiceAccount, name: <web|default><|, namespace: one|, namespace: default|, namespace: two>}\n",
    ),
    (
        "other",
        "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: web%metadata%\nspec:\n  a: %scalar%\n  b:\n  c: %pairs%\n  containers: [%container%]\n",
    ),
    (
        "other",
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: %pairs%}\n",
    ),
    (
        "target",
        "{kind: <Deployment|Service|.*e.*><|, name: web|, name: p-.*|, namespace: one|, labelSelector: a|, annotationSelector: 'a notin (b)'>}",
    ),
    ("change", "%container%"),
    ("change", "{name: <app|side>, $patch: <delete|replace>}"),
    ("change", "{name: app, env: [<{name: a, $patch: delete}|{$patch: replace}, %env%|%env%, %env%>]}"),
    (
        "change",
        "{name: app, <env: null|ports: [%port%]|image: %scalar%|ports: [{containerPort: 80, $patch: delete}]>}",
    ),
    (
        "operation",
        "{op: <add|add|replace>, path: /<spec/replicas|metadata/annotations/a|metadata/labels|spec/a>, value: <%scalar%|%pairs%>}",
    ),
    ("operation", "{op: replace, path: /metadata/name, value: <renamed|web>}"),
    ("operation", "{op: <copy|move>, from: /spec, path: /<spec|status>}"),
    (
        "path",
        "<metadata.name|metadata.labels.a|metadata.annotations.[a.b]|spec.replicas|spec.template.spec.containers.[name=app].image|spec.template.spec.containers.*.env.[name=a].value|spec.c.e>",
    ),
    ("field", "namespace: <one|two>"),
    ("field", "namePrefix: <p-|q->"),
    ("field", "nameSuffix: -s"),
    ("field", "commonLabels: %strings%"),
    ("field", "commonAnnotations: %strings%"),
    ("field", "labels: [{pairs: %strings%<|, includeSelectors: true|, includeTemplates: true>}]"),
    (
        "field",
        "images: [{name: <app|host:1/app|.*>, <newTag: '2'|newName: new|digest: 'sha256:b'|tagSuffix: -x|newTag: '2', digest: 'sha256:b'>}]",
    ),
    ("field", "replicas: [{name: web, count: 2}]"),
    ("field", "sortOptions: {order: fifo}"),
    ("field", "buildMetadata: [<originAnnotations|transformerAnnotations|managedByLabel>]"),
    (
        "field",
        "configMapGenerator: [{name: settings<||, namespace: one><||, behavior: merge|, behavior: replace>, literals: [%word%=<1|x>]}]",
    ),
    (
        "field",
        "secretGenerator: [{name: login<||, namespace: one><||, behavior: merge>, literals: [%word%=x]<|, options: {disableNameSuffixHash: true, labels: %strings%}>}]",
    ),
    (
        "field",
        "vars: [{name: V, objref: {apiVersion: v1, kind: Service, name: web}<|, fieldref: {fieldPath: 'spec.ports[0].port'}>}]",
    ),
    (
        "field",
        "patches:\n- target: {kind: Deployment}<|\n  options: {allowNameChange: true}>\n  patch: |\n    kind: Deployment\n    metadata: {name: other<|, labels: %pairs%|, annotations: %pairs%|, finalizers: [c, b]>}\n    spec: {<|replicas: %scalar%, >template: {spec: {containers: [%change%<|, %change%>]}}}",
    ),
    (
        "field",
        "patches:\n- target: {kind: Service}\n  patch: |\n    kind: Service\n    metadata: {name: a}\n    spec: {ports: [%service port%<|, %service port%>]<|, selector: %pairs%>}",
    ),
    (
        "field",
        "patches:\n- patch: |\n    apiVersion: v1\n    kind: Service\n    metadata: {name: web<||, namespace: one><|, labels: %pairs%|, annotations: %pairs%|, annotations: null>}<||\n    $patch: delete>",
    ),
    ("field", "patches:\n- target: %target%\n  patch: |\n    - %operation%<|\n    - %operation%>"),
    ("field", "patchesJson6902:\n- target: {kind: Deployment, name: web}\n  patch: |\n    - %operation%"),
    (
        "field",
        "replacements:\n- source: {kind: Service, fieldPath: <metadata.name|spec.ports.0.port|spec.ports.0>}\n  targets:\n  - select: {kind: <Deployment|Widget|Service>}\n    fieldPaths: ['%path%']\n    options: {create: <true|true|false><||, delimiter: '-', index: 1>}",
    ),
];

fn overlay(seed: u64) -> Folder {
    let (mut dice, folder) = (Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)), Folder::new());
    folder.write("base/all.yaml", dice.expand("%workload%---\n%service%---\n%other%"));
    let levels = [
        ("base", "resources: [all.yaml]"),
        ("part", "kind: Component"),
        ("left", "resources: [../base]"),
        ("right", "resources: [../base]\nnamespace: three"),
        ("app", "resources: [../left<||, ../right>]<|\ncomponents: [../part]>"),
    ];
    for (name, start) in levels {
        let mut text = dice.expand(start);
        for _ in 0..=dice.below(3) {
            let field = dice.expand("%field%");
            if !text.contains(&format!("\n{}:", field.split(':').next().unwrap())) {
                text = format!("{text}\n{field}");
            }
        }
        folder.write(&format!("{name}/kustomization.yaml"), text + "\n");
    }
    folder
}

#[test]
fn no_overlay_ends_in_a_panic_or_an_error_without_a_place() {
    for seed in 0..100 {
        let run = overlay(seed).trueup("render --raw app");
        assert!(
            run.status == 0 || (run.status == 2 && run.stderr.contains(".yaml:")),
            "seed {seed}: {}",
            run.stderr
        );
    }
}

/// `TRUEUP_OVERLAYS=FIRST..END` chooses other seeds.
#[test]
#[ignore = "needs Kustomize"]
fn kustomize_agrees_on_random_overlays() {
    let range = std::env::var("TRUEUP_OVERLAYS").unwrap_or("0..400".to_owned());
    let (first, end) = range.split_once("..").unwrap();
    let (seeds, mut built, mut faults) = (first.parse().unwrap()..end.parse().unwrap(), 0, Vec::new());
    for seed in seeds.clone() {
        let folder = overlay(seed);
        let (ours, theirs) = (folder.trueup("render --raw app"), kustomize(&folder, "build app"));
        built += usize::from(theirs.status == 0);
        if (ours.status == 0, &ours.stdout) != (theirs.status == 0, &theirs.stdout) {
            let diff = similar::TextDiff::from_lines(&theirs.stdout, &ours.stdout).unified_diff().to_string();
            let inputs = String::from_iter(
                folder.files("").iter().map(|file| format!("== {file}\n{}", folder.read(file))),
            );
            faults.push(format!(
                "#### seed {seed}\n{inputs}== outcome\n{}{}{diff}",
                theirs.stderr, ours.stderr
            ));
        }
    }
    assert!(faults.is_empty(), "{}\n{} differ, of {built} built", faults.concat(), faults.len());
    assert!(built * 5 > seeds.count(), "Kustomize builds only {built} of them");
}
