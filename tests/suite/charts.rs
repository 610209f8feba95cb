//! Charts load and print as in Helm. The Helm tier renders the same cases with real Helm.

use crate::support::{Folder, assert_has};

const DUMP: &str = "kind: Dump\nchart: {{ .Chart.Name }}\nvalues: {{ toJson .Values }}\n";

fn chart_yaml(name: &str, rest: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{rest}")
}

fn with_subchart(folder: Folder, path: &str, rest: &str, values: &str) -> Folder {
    let name = path.rsplit('/').next().unwrap();
    (folder.with(&format!("{path}/Chart.yaml"), chart_yaml(name, rest)))
        .with(&format!("{path}/values.yaml"), values)
        .with(&format!("{path}/templates/dump.yaml"), DUMP)
}

pub fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn dependencies() -> Folder {
    let declared = "dependencies:
- {name: db, version: ^1, alias: first, condition: 'absent.enabled,first.enabled', import-values: [data, {child: port, parent: imported.port}]}
- {name: db, version: 1.x, alias: second, condition: second.enabled, tags: [on]}
- {name: cache, version: '*', tags: [back, front]}
- {name: lib, version: 1.0.0}
";
    let values = "global: {shared: parent, deep: {a: 1}}\nfirst: {enabled: true}\nsecond: {enabled: false}\ntags: {back: false, front: true}\nkept: parent";
    let folder = with_subchart(Folder::new(), "app", declared, values);
    let exports = "global: {shared: child, own: 1, deep: {b: 2}}\nexports: {data: {kept: child, added: child}}\nport: {number: 5432}";
    let folder = with_subchart(
        folder,
        "app/charts/db",
        "dependencies: [{name: disk, version: 1.0.0, condition: disk.enabled}]",
        exports,
    );
    let folder = with_subchart(folder, "app/charts/db/charts/disk", "", "enabled: true");
    let folder = with_subchart(folder, "app/charts/lib", "type: library", "");
    let cache =
        archive(&[("cache/Chart.yaml", &chart_yaml("cache", "")), ("cache/templates/dump.yaml", DUMP)]);
    (folder.with("app/charts/cache-1.0.0.tgz", cache))
        .with("app/charts/lib/templates/_a.tpl", r#"{{ define "who" }}lib{{ end }}{{ define "only" }}lib{{ end }}"#)
        .with("app/templates/_a.tpl", r#"{{ define "who" }}app{{ end }}{{ define "only" }} {{ end }}"#)
        .with("app/templates/use.yaml", r#"kind: Use
who: {{ include "who" . }} {{ include "only" . }} {{ .Subcharts.first.Chart.Name }} {{ .Subcharts.first.Chart.IsRoot }}"#)
}

/// Each file calls the same templates on the same data, and what they print changes all the same.
fn repeated_calls() -> Folder {
    let defines = r#"{{ define "count" }}{{ $_ := set .Values "n" (add1 .Values.n) }}{{ .Values.n }}{{ end }}
{{ define "show" }}{{ .Values.n }} {{ .Values.deep.n }}{{ end }}
{{ define "file" }}{{ .root.Template.Name }}{{ end }}{{ define "outer" }}{{ include "file" (dict "root" .) }}{{ end }}
{{ define "type" }}{{ typeOf .x }}{{ end }}"#;
    let calls = r#"kind: Calls
counts: {{ include "count" . }} {{ include "count" . }}
shown: {{ include "show" . }} {{ $_ := merge .Values.deep (dict "n" .Template.Name) }}{{ include "show" . }}
unset: {{ $_ := unset .Values.deep "n" }}{{ include "show" . }}
files: {{ include "outer" . }} {{ tpl "{{ include `outer` . }}" . }}
types: {{ range list 1 1.5 "1" true nil (int64 1) (list) (until 0) (dict) }}{{ include "type" (dict "x" .) }} {{ end }}
inner: {{ tpl "{{ define `file` }}own{{ end }}{{ include `outer` . }}" . }} {{ include "outer" . }}
"#;
    let folder = with_subchart(
        with_subchart(Folder::new(), "app", "", "{\"n\": 0, deep: {}}"),
        "app/charts/sub",
        "",
        "{\"n\": 10, deep: {}}",
    );
    let files = ["app/templates/a.yaml", "app/templates/b.yaml", "app/charts/sub/templates/a.yaml"];
    files.iter().fold(folder.with("app/templates/_all.tpl", defines), |folder, file| folder.with(file, calls))
}

/// A definition counts from any file.
fn definitions() -> Folder {
    Folder::chart(r#"kind: Uses
found: {{ include "plain" . }} {{ include "blocked" . }} {{ include "app/templates/taken.yaml" . | b64enc }} {{ include "app/templates/z.yaml" . | b64enc }}"#)
        .with("app/templates/taken.yaml", "{kind: Taken}")
        .with("app/templates/b.yaml", "{{- define\n`plain` }}plain{{ end }}kind: {{ block \"blocked\" . }}Block{{ end }}")
        .with("app/templates/z.yaml", "{kind: Z}")
}

fn nulls() -> Folder {
    let values = "gone: 1\nown: null\nmap: {gone: 1, own: null}\nsub: {parent: null}";
    let folder = with_subchart(Folder::new(), "app", "dependencies: [{name: sub, version: 1.0.0}]", values);
    with_subchart(folder, "app/charts/sub", "", "parent: 1\nuser: 1\nown: null")
        .with("one.yaml", "gone: null\nmap: {gone: null, new: null}\n---\nlist: [1]\n")
        .with("two.yaml", "\u{feff}list: [2]\r\nsub: {user: null}\r\ntext: |\r\n  a")
}

fn order() -> Folder {
    let documents = "kind: Zebra\n---\nkind: Deployment\n--- # note\nkind: Ant\n---\n---\nkind: Namespace\n---\n# only a comment\n---
kind: Job\nmetadata: {annotations: {helm.sh/hook: 'Pre-Install, test'}}\n---
kind: Secret\nmetadata: {annotations: {helm.sh/hook: post-install}}\n---
kind: Dropped\nmetadata: {annotations: {helm.sh/hook: crd-install}}\n---
kind: ValidatingWebhookConfiguration\ntext: |+\n  kept\n\n";
    (Folder::chart(documents).with(
        "app/templates/a/b.yaml",
        "\r\nkind: Deployment\r\nname: {{ .Template.Name }} {{ .Template.BasePath }}\r\n",
    ))
    .with("app/templates/NOTES.txt", "not: [yaml")
    .with("app/crds/one.yaml", "---\nkind: CustomResourceDefinition\nname: '{{ untouched }}'\n")
}

fn files() -> Folder {
    let template = r#"kind: Files
all: {{ range $path, $_ := .Files }}{{ $path }} {{ end }}
glob: {{ range $path, $_ := .Files.Glob "files/**.{txt,bin}" }}{{ $path }} {{ end }}
binary: {{ .Files.Get "files/deep/b.bin" | b64enc }} {{ .Files.GetBytes "files/a.txt" }} {{ .Files.Get "absent" | quote }}
lines: {{ .Files.Lines "files/a.txt" | toJson }}
config: {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
secrets: {{- (.Files.Glob "files/**").AsSecrets | nindent 2 }}
"#;
    (Folder::chart(template).with("app/.helmignore", "# comment\n*.bak\n/top\nskipped/\nfiles/[x-z]?.txt\n"))
        .with("app/files/a.txt", "\u{feff}one\ntwo\n")
        .with("app/files/deep/b.bin", [0xff, 0, 1])
        .with("app/files/deep/top", "")
        .with("app/files/xx.txt", "")
        .with("app/files/old.bak", "")
        .with("app/top", "")
        .with("app/skipped/file", "")
        .with("app/templates/.hidden.yaml", "{{ fail `read` }}")
}

fn built_ins() -> Folder {
    let template = r#"kind: BuiltIns
release: {{ toJson .Release }}
chart: {{ .Chart.APIVersion }} {{ .Chart.AppVersion }} {{ .Chart.Annotations.a }} {{ (first .Chart.Maintainers).Name }} {{ .Chart.Description }}
kube: {{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.GitVersion }} {{ .Capabilities.KubeVersion.Minor }}
apis: {{ .Capabilities.APIVersions.Has "apps/v1" }} {{ "a/v1/B" | .Capabilities.APIVersions.Has }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}
values: {{ typeOf .Values }} {{ .Values.AsMap | len }}
floats: {{ 0x1p10 }}
"#;
    let chart = "name: app\nversion: 1.0\nappVersion: 1.10\nkubeVersion: '>=1.30'\ndescription: \"a\\nb\"\nannotations: {a: b}\nmaintainers: [{name: team}]";
    let folder = Folder::chart(template).with("app/Chart.yaml", chart);
    with_subchart(
        folder.with("app/requirements.yaml", "dependencies: [{name: old, version: 1.0.0, alias: new}]"),
        "app/charts/old",
        "",
        "",
    )
}

pub fn cases() -> Vec<(&'static str, Folder, &'static str)> {
    let sets = r#"app --set a=1,b.c=true,l[1].x=null,s=007,e=,list={a,2},dot\.ted=a\,b --set-string t=1 --set-json j={"a":[1e6]},k=2
        --set-json {"whole":1} --set-file f=file.txt --set-literal lit=a,b\c --set big=12345678901234567890"#;
    let packed = archive(&[
        ("app/Chart.yaml", &chart_yaml("app", "")),
        ("app/values.yaml", "a: 1"),
        ("app/templates/dump.yaml", DUMP),
    ]);
    vec![
        ("dependencies", dependencies(), "demo app"),
        (
            "conditions",
            dependencies(),
            "demo app --set second.enabled=true,second.disk.enabled=false,tags.front=false",
        ),
        ("repeated_calls", repeated_calls(), "app"),
        ("definitions", definitions(), "app"),
        (
            "taken_name",
            definitions().with(
                "app/templates/_a.tpl",
                r#"{{ define "app/templates/taken.yaml" }}kind: Defined{{ end }}"#,
            ),
            "app",
        ),
        ("nulls", nulls(), "app -f one.yaml -f two.yaml"),
        ("set", Folder::chart(DUMP).with("file.txt", "from\nfile"), sets),
        ("order", order(), "app --include-crds"),
        ("show_only", order(), "app -s templates/a/*.yaml -s templates/all.yaml"),
        ("skipped_tests", order(), "app --skip-tests"),
        ("no_hooks", order(), "app --no-hooks"),
        ("files", files(), "app"),
        ("built_ins", built_ins(), "demo app -n apps --kube-version 1.30.2-gke.1 -a a/v1/B --is-upgrade"),
        ("archive", Folder::new().with("app.tgz", packed), "app.tgz"),
        ("nothing", Folder::chart("{{/* nothing */}}"), "app"),
    ]
}

#[test]
fn raw_output() {
    for (name, folder, flags) in cases() {
        insta::assert_snapshot!(name, folder.trueup(&format!("render --raw {flags}")).ok());
        if matches!(name, "nulls" | "order" | "built_ins") {
            insta::assert_snapshot!(
                format!("{name}_in_helm_3"),
                folder.trueup(&format!("render --raw --helm-version 3 {flags}")).ok()
            );
        }
    }
}

#[test]
fn what_helm_refuses_is_refused() {
    let refusals = [
        ("type: library", "library chart"),
        ("kubeVersion: '<1.20'", "requires kubeVersion: <1.20"),
        ("dependencies: [{name: db}]", "found in Chart.yaml, but missing in charts/ directory: db"),
        ("keywords: word", "app/Chart.yaml:4"),
    ];
    for (field, message) in refusals {
        assert_has(
            &Folder::chart("").with("app/Chart.yaml", chart_yaml("app", field)).trueup("render app").fails(2),
            message,
        );
    }
    assert_has(&Folder::chart("").trueup("render Not_A_Name app").fails(2), "invalid release name");
    assert_has(&Folder::chart("- a list").trueup("render app").fails(2), "must be a map");
    assert_has(
        &Folder::chart("").with("app/templates/_unused.tpl", "{{ if }}").trueup("render app").fails(2),
        "_unused.tpl:1",
    );
}

#[test]
fn a_fault_of_syntax_is_told_before_one_of_evaluation() {
    let folder = Folder::chart("{{ fail `first` }}").with("app/templates/a.yaml", "\n{{ end }}");
    assert_has(&folder.trueup("render app").fails(2), "a.yaml:2");
}

#[test]
fn an_archive_cannot_name_a_path_outside_itself() {
    let folder = Folder::new()
        .with("app.tgz", archive(&[("app/Chart.yaml", &chart_yaml("app", "")), ("app/../../x", "")]));
    assert_has(&folder.trueup("render app.tgz").fails(2), "outside the chart's folder");
}
