//! Errors say where, print nothing else, and show no Secret.

use insta::assert_snapshot;

use crate::parts::secret;
use crate::support::{Folder, assert_has, assert_lacks};

#[test]
fn a_failure_shows_its_line_and_the_include_chain() {
    let helpers = "{{ define `outer` }}\n{{ tpl .Values.text . }}\n{{ end }}\n{{ define `inner` }}\nimage: {{ .Values.image.tag }}\n{{ end }}";
    let folder =
        Folder::chart("kind: A\n{{ include `outer` . }}").with("app/templates/_helpers.tpl", helpers);
    assert_snapshot!(
        folder.with("app/values.yaml", "text: '{{ include `inner` . }}'").trueup("render app").fails(2)
    );
}

#[test]
fn a_parse_error_shows_its_place() {
    assert_snapshot!(
        Folder::chart("a: 1\n{{ if .Values.a }}\nb: {{ .Values.b | qoute }}\n{{ end }}")
            .trueup("render app")
            .fails(2)
    );
}

#[test]
fn bad_yaml_names_the_template_line_that_wrote_it() {
    let template = "{{- range until 9 }}\n# filler\n{{- end }}\nkind: A\ndata:\n  a: {{ dict `b` 1 | toYaml }}\n  c: d\n";
    assert_snapshot!(Folder::chart(template).trueup("render app").fails(2));
}

#[test]
fn a_schema_names_the_keys_and_not_the_values() {
    let schema = r#"{"required": ["name"], "properties": {"auth": {"properties": {"password": {"minLength": 20}}}, "replicas": {"type": "integer"}}}"#;
    let folder =
        Folder::chart("").with("app/values.schema.json", schema).with("app/values.yaml", "replicas: 2");
    assert_snapshot!(folder.trueup("render app --set auth.password=MARKER").fails(2));
    folder.trueup("render app --skip-schema-validation").ok();
}

#[test]
fn no_error_shows_a_value() {
    let templates = [
        "{{ fail (printf `bad password %s` .Values.p) }}".to_owned(),
        "{{ required (b64enc .Values.p) nil }}".to_owned(),
        "{{ include .Values.p . }}".to_owned(),
        "{{ tpl (printf `{{ %s }}` .Values.p) . }}".to_owned(),
        "{{ semver .Values.p }}".to_owned(),
        secret("s", "stringData:\n  k: {{ .Values.p }}: x"),
        secret("s", "stringData:\n  k: *{{ .Values.p }}"),
        secret("s", "stringData:\n  k: MARKER{{ default `MARKER` .Values.a.b }}"),
    ];
    for template in templates {
        let said = Folder::chart(&template).trueup("render app --set p=MARKER").fails(2);
        assert_lacks(&said, "MARKER");
        assert_lacks(&said, "TUFSS0VS");
    }
    let folder = Folder::chart("").with("v.yaml", "a: 1\np: MARKER: x");
    assert_has(&folder.trueup("render app -f v.yaml").fails(2), "v.yaml:2");
    for arguments in [
        "render app -f v.yaml",
        "render v.yaml",
        "render app --set p=a,MARKER",
        "render app --set-json p=MARKER",
    ] {
        assert_lacks(&folder.trueup(arguments).fails(2), "MARKER");
    }
}

#[test]
fn a_fault_in_a_secret_shows_no_string_of_its_line() {
    for string in [r#"`{"password":"hunter2"}`"#, r#""a\"hunter2""#, r#""}}hunter2""#] {
        let template = secret("db", &format!("data:\n  a: {{{{ {string} | b64enc | nope }}}}"));
        let error = Folder::chart(&template).trueup("render app").fails(2);
        assert_has(&error, "b64enc");
        assert_lacks(&error, "hunter2");
    }
}
