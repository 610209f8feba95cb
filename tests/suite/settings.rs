//! `trueup.yaml`.

use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, find, objects};

pub const SHOWS_VALUES: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  namespace: {{ .Release.Namespace }}\n  values: {{ toJson .Values | quote }}\n";

#[track_caller]
pub fn values_of(stream: &str, name: &str) -> String {
    find(stream, &format!("ConfigMap/{name}"))["data"]["values"].as_str().unwrap().replace('"', "")
}

#[test]
fn a_mistake_is_an_error_at_its_line() {
    for (settings, message) in [
        (
            "releases:\n  - source: app\n    namspace: a",
            "unknown key \"namspace\"; did you mean namespace?\n--> trueup.yaml:3",
        ),
        ("defaults:\n  rules: {secrets: off}", "did you mean secret?\n--> trueup.yaml:2"),
        ("defaults:\n  ignore: [{rule: secret}]", "reason"),
        ("releases:\n  - name: a", "exactly one of source"),
        ("releases: [{source: app}, {source: app}]", "two releases are called app"),
        ("releases: [{source: app, id: ../up}]", "cannot name a folder"),
        ("version: 2\nfuture: 1", "only `version: 1`"),
        ("releases: [", "invalid YAML"),
    ] {
        assert_has(&Folder::chart("").with("trueup.yaml", settings).trueup("render").fails(2), message);
    }
}

#[test]
fn flags_win_over_a_release_and_that_over_the_defaults() {
    let settings = "\u{feff}version: 1\r\ndefaults: {namespace: shared, set: [a=1], valuesObject: {b: 1, c: yes}}\r\nreleases:\r\n- {name: one, source: ../app, values: [one.yaml]}\r\n- {name: two, source: ../app, namespace: own}\r\n";
    let folder = Folder::chart(SHOWS_VALUES)
        .with("env/trueup.yaml", settings)
        .with("env/one.yaml", "a: 2\nb: 2")
        .with("flag.yaml", "b: 3");
    let all = folder.trueup("render --config env/trueup.yaml").ok();
    assert_eq!([values_of(&all, "one"), values_of(&all, "two")], ["{a:2,b:2,c:true}", "{a:1,b:1,c:true}"]);
    assert_eq!(
        Vec::from_iter(objects(&all).iter().map(|object| object["metadata"]["namespace"].clone())),
        ["shared", "own"]
    );
    let one = folder.trueup("render --config env/trueup.yaml --release one -f flag.yaml").ok();
    assert_eq!((objects(&one).len(), values_of(&one, "one")), (1, "{a:2,b:3,c:true}".to_owned()));
}

#[test]
fn one_failure_hides_no_other_and_prints_no_part() {
    let settings = "releases: [{name: a, source: ./gone}, {name: b, source: app}, {name: c, source: app, values: [gone.yaml]}]";
    let folder = Folder::chart(SHOWS_VALUES).with("trueup.yaml", settings);
    let said = folder.trueup("render").fails(2);
    assert_has(&said, "in the release a");
    assert_has(&said, "in the release c");
    folder.trueup("render --output-dir out").fails(2);
    assert_eq!(folder.files("out"), ["b/.trueup_default_b", "b/20_configmap_b.yaml"]);
}

#[test]
fn secrets_follow_their_policies() {
    let parts = [
        secret("public", "stringData: {user: admin}"),
        secret("private", "stringData: {user: admin, password: hunter2hunter2}"),
        deployment("app", "private"),
    ];
    let render = |policies: &str, flags: &str| {
        Folder::chart(&parts.concat())
            .with("trueup.yaml", format!("defaults: {{secrets: [{policies}]}}"))
            .trueup(&format!("render app {flags}"))
    };
    let kept = render("{name: 'p*', keep: [user]}", "").ok();
    find(&kept, "Secret/public");
    assert_lacks(&kept, "hunter2");
    assert_has(
        &render("{name: public, madeBy: user}", "--target argocd").fails(1),
        "would delete Secret/private,",
    );
    assert_lacks(&render("{name: '*', madeBy: user}", "--target argocd").ok(), "optional");
    let with_job = render("{name: '*', madeBy: operator}", "--target argocd --job-image trueup").ok();
    assert_has(&with_job, "optional: true");
    assert_lacks(&with_job, "admin");
}

#[test]
fn a_release_can_turn_off_what_the_defaults_turn_on() {
    let settings = "defaults: {renderSensitive: true}\nreleases: [{source: app, renderSensitive: false}]";
    assert_lacks(
        &Folder::chart(&secret("a", "stringData: {a: hunter2}"))
            .with("trueup.yaml", settings)
            .trueup("render")
            .ok(),
        "hunter2",
    );
}

#[test]
fn patches_come_before_the_rules() {
    let chart = annotated(&config_map("app", "a: b"), "roll: {{ randAlphaNum 8 }}");
    let render = |kind: &str, operation: &str| {
        let settings = format!(
            "releases: [{{source: app, patches: [{{target: {{kind: {kind}}}, patch: [{operation}]}}]}}]"
        );
        Folder::chart(&chart).with("trueup.yaml", settings).trueup("render")
    };
    assert_eq!(
        find(&render("ConfigMap", "{op: add, path: /data/c, value: d}").ok(), "ConfigMap/app")["data"]["c"],
        "d"
    );
    assert_has(
        &render("ConfigMap", "{op: copy, from: /metadata/annotations/roll, path: /data/password}").fails(1),
        "/data/password holds a generated value",
    );
    assert_has(
        &render("Service", "{op: remove, path: /spec}").fails(2),
        "`patches[0].target` matches no object",
    );
}

#[test]
fn a_comparison_takes_the_old_settings_too() {
    let folder =
        Folder::chart(&(SHOWS_VALUES.to_owned() + &secret("'{{ .Release.Name }}'", "stringData: {a: b}")));
    folder.write("trueup.yaml", "releases: [{name: a, source: app, set: [n=1]}, {name: b, source: app}]");
    folder.commit();
    folder.write("trueup.yaml", "releases: [{name: a, source: app, set: [n=2]}]");
    let changes = folder.trueup("diff --against git:HEAD --format summary").stdout;
    assert_has(&changes, "configured ConfigMap/a");
    assert_has(&changes, "deleted    ConfigMap/b");
    assert_has(&folder.trueup("lint --against git:HEAD").stdout, "Secret/b leaves the render");
}
