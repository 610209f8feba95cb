//! Jinja packages.

use insta::assert_snapshot;
use proptest::prelude::*;
use serde_json::json;

use crate::parts::{config_map, secret};
use crate::support::{Folder, assert_has, assert_lacks, objects, runner};

pub const EXAMPLE: &str = env!("CARGO_MANIFEST_DIR");

fn package(template: &str) -> Folder {
    Folder::new()
        .with("app/templates/all.yaml.j2", template)
        .with("app/values/default.yaml", "nested: {list: [1, {a: null}]}\nnumber: 1000000")
}

#[test]
fn a_string_stays_that_string_wherever_it_is_printed() {
    let folder = package(
        "kind: A\nplain: {{ values.v }}\nquoted: \"{{ values.v }}\"\nwithin: a-{{ values.v }}{{ values.v }}\nflow: [{{ values.v }}]\nblock: |\n  {{ values.v }}\nkeyed:\n  {{ values.v }}: 1\n# {{ values.v }}\n",
    );
    let tricky = prop::sample::select(
        &[
            "no",
            "0755",
            "a: b",
            "x\n---\nkind: Secret",
            "",
            "*a",
            "\"",
            "- 1",
            " #",
            "\u{e000}0\u{e001}",
            "\u{e002}1",
            "{{ 1 }}",
        ][..],
    );
    let property = |text: String| {
        folder.write("v.json", json!({"v": text}).to_string());
        let expected = json!({"kind": "A", "plain": text, "quoted": text, "within": format!("a-{text}{text}"), "flow": [text], "block": format!("{text}\n"), "keyed": {&text: 1}});
        prop_assert_eq!(objects(&folder.trueup("render app -f v.json").ok()), [expected]);
        Ok(())
    };
    runner(80).run(&prop::collection::vec(tricky, 1..3).prop_map(|parts| parts.concat()), property).unwrap();
}

#[test]
fn nested_data_and_numbers_keep_their_types() {
    let template = "{% macro name() %}{{ release.name }}-x{% endmacro %}\nkind: A\na:\n  b: {{ values.nested }}\nn: {{ values.number }}\ns: '{{ values.number }}'\nm: {{ name() | upper }}\n";
    let expected = json!({"kind": "A", "a": {"b": {"list": [1, {"a": null}]}}, "false": 1_000_000, "s": "1000000", "m": "DEMO-X"});
    assert_eq!(objects(&package(template).trueup("render demo app").ok()), [expected]);
}

#[test]
fn an_undefined_name_is_an_error_with_its_file_and_line() {
    let folder = package("kind: A\n{% include '_part.j2' %}")
        .with("app/templates/_part.j2", "\nb: {{ values.nested.lsit }}\n");
    assert_snapshot!(folder.trueup("render app").fails(2));
    for expression in
        ["{{ [nothing] }}", "{{ nothing | b64encode }}", "{% if nothing %}{% endif %}", "{{ debug() }}"]
    {
        assert_has(
            &package(&format!("kind: A\na: {expression}")).trueup("render app").fails(2),
            "all.yaml.j2:2",
        );
    }
}

#[test]
fn errors_name_the_line_and_no_value() {
    assert_has(
        &package("{% for i in range(5) %}\n# filler\n{% endfor %}\nkind: A\na: b: c\n")
            .trueup("render app")
            .fails(2),
        "all.yaml.j2:5",
    );
    assert_lacks(
        &package("{{ fail('bad ' ~ values.p) }}").trueup("render app --set p=MARKER").fails(2),
        "MARKER",
    );
    assert_has(
        &package("kind: A")
            .with("app/values/schema.json", r#"{"required": ["name"]}"#)
            .trueup("render app")
            .fails(2),
        "\"name\" is a required",
    );
    assert_has(
        &package("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}")
            .trueup("render app")
            .fails(2),
        "limit",
    );
}

#[test]
fn helpers_feed_the_same_rules() {
    let first = secret("first", "stringData:\n  password: {{ password('db', length=12) }}");
    let folder = package(&first).with(
        "app/templates/second.yaml",
        secret("second", "data:\n  url: {{ ('db://' ~ password('db', length=12)) | b64encode }}"),
    );
    assert_has(
        &folder.trueup("render app").stderr,
        "withheld Secret/first (generated), Secret/second (derived)",
    );
    let raw = objects(&folder.trueup("render app --raw").ok());
    let password = raw[0]["stringData"]["password"].as_str().unwrap();
    assert_eq!(raw[1]["data"]["url"], data_encoding::BASE64.encode(format!("db://{password}").as_bytes()));

    folder.write(
        "app/templates/second.yaml",
        config_map("c", "a: b\n  leak: {{ password('db', length=12) | upper }}"),
    );
    assert_has(&folder.trueup("render app").fails(1), "second.yaml:8");
    folder.write("app/templates/second.yaml", secret("second", "stringData: {a: {{ password('db') }} }"));
    assert_has(&folder.trueup("render app").fails(2), "asked for twice");
}

#[test]
fn a_secret_that_the_operator_makes_does_not_hold_its_pod_back() {
    let folder = package(&format!(
        "{{{{ operator_secret('s', keys=['token']) }}}}\n{}",
        crate::parts::deployment("app", "s")
    ));
    assert_has(&folder.trueup("render app").ok(), "optional: true");
}

#[test]
fn the_example_package_renders_with_each_kind_of_certificate() {
    for values in ["default", "cert-manager", "self-managed"] {
        let arguments = format!(
            "render widgets {EXAMPLE} -n apps -f {EXAMPLE}/values/{values}.yaml --target argocd --bootstrap manual --quiet"
        );
        assert_snapshot!(values, Folder::new().trueup(&arguments).ok());
    }
}

#[test]
fn a_template_may_be_named_like_a_chart() {
    let folder = package(&config_map("first", "a: b"))
        .with("app/templates/HelmChart.yaml", config_map("second", "a: b"))
        .with("app/templates/HelmRelease.yaml", config_map("third", "a: b"));
    assert_eq!(objects(&folder.trueup("render app").ok()).len(), 3);
}

#[test]
fn a_fault_in_a_secret_shows_no_string_of_its_line() {
    let error = package(&secret("db", "data:\n  a: {{ 'hunter2' | b64encode | nope }}"))
        .trueup("render app")
        .fails(2);
    assert_has(&error, "b64encode");
    assert_lacks(&error, "hunter2");
}
