//! The flags of `helm template`, lookups and capabilities.

use crate::parts::*;
use crate::support::{Folder, TRUEUP, assert_has, assert_lacks, find, run};

pub const IDLE: &str = "--atomic --create-namespace --description text --disable-openapi-validation --dry-run --force --hide-notes -l a=b
    --render-subchart-notes --replace --take-ownership --timeout 1m --wait --wait-for-jobs --burst-limit 1 --qps 1 --keyring none --devel
    --skip-crds --no-hooks=false --dependency-update -g --kube-context none --version 9";

fn chart() -> Folder {
    Folder::chart(&config_map("{{ .Release.Name }}", "namespace: {{ .Release.Namespace }}"))
}

#[test]
fn flags_that_do_nothing_in_helm_do_nothing_here() {
    let helm_4 = "--rollback-on-failure --force-replace --force-conflicts --server-side=false --wait=legacy --color never --colour never --content-cache c";
    assert_eq!(
        chart().trueup(&format!("render app {IDLE} {helm_4}")).ok(),
        chart().trueup("render app").ok()
    );
}

#[test]
fn flags_that_cannot_be_honoured_are_refused_with_the_reason() {
    assert_has(&chart().trueup("render app --verify").fails(2), "provenance");
    assert_has(&chart().trueup("render app --post-renderer x").fails(2), "pipe the output");
    assert_has(&chart().trueup("render demo app -g").fails(2), "--generate-name");
    assert_has(&chart().trueup("render app --dry-run=server").fails(2), "no cluster is configured");
    assert_has(
        &chart().trueup("render app -s templates/none.yaml").fails(2),
        "could not find template templates/none.yaml in chart",
    );
    assert_has(&chart().trueup("render app --debug").stderr, "--debug");
}

#[test]
fn names_come_from_flags_and_helms_variables() {
    let folder = chart();
    let arguments = ["render", "app", "--name-template", "{{ lower `A` }}-b"];
    let rendered = run(folder.command(TRUEUP).args(arguments).env("HELM_NAMESPACE", "from-env"), "").ok();
    assert_eq!(find(&rendered, "ConfigMap/a-b")["data"]["namespace"], "from-env");
    assert_has(&folder.trueup("render app -n one -n two").ok(), "namespace: two");
    assert_has(&folder.trueup("render app --name-template {{randAlpha(1)}}").fails(2), "--name-template");
    folder.trueup("render demo app --raw --output-dir out --release-name").ok();
    assert_eq!(folder.files("out/demo/app"), ["templates/all.yaml"]);
}

#[test]
fn show_only_keeps_the_rules_of_the_whole_release() {
    let folder = Folder::chart(&empty_tls())
        .with("app/templates/app.yaml", deployment("app", "operator-tls"))
        .with("app/templates/c.yaml", config_map("c", "a: b"));
    let rendered = folder.trueup("render app -s templates/a*.yaml").ok();
    assert_has(&rendered, "optional: true");
    assert_lacks(&rendered, "ConfigMap");
}

#[test]
fn helm_3_lacks_what_only_helm_4_has() {
    let folder = Folder::chart("kind: {{ mustToYaml `A` }}");
    folder.trueup("render app").ok();
    assert_has(&folder.trueup("render app --helm-version 3").fails(2), "mustToYaml");
    Folder::chart("kind: A{{ .Chart.Unknown }}").trueup("render app --helm-version 3").fails(2);
}

#[test]
fn dns_is_asked_only_when_enabled() {
    let folder = Folder::chart("kind: A\naddress: '{{ getHostByName `127.0.0.1` }}'");
    assert_has(&folder.trueup("render app").ok(), "address: ''");
    assert_has(&folder.trueup("render app --enable-dns").ok(), "address: '127.0.0.1'");
}

#[test]
fn a_file_of_capabilities_replaces_the_built_in_ones_and_misses_are_reported() {
    let template = "kind: A\nhas: {{ range list `a/v1/B` `batch/v1` `c/v1` }}{{ $.Capabilities.APIVersions.Has . }},{{ end }}{{ .Capabilities.KubeVersion.Minor }}";
    let folder = Folder::chart(template)
        .with("caps.yaml", "version: 1\nkubeVersion: v1.31.2\napiVersions: [v1, a/v1/B]");
    let done = folder.trueup("render app --capabilities caps.yaml -a c/v1");
    assert_has(&done.stderr, "the cluster lacks batch/v1");
    assert_has(&done.ok(), "has: true,false,true,31");
    assert_has(
        &folder.with("caps.yaml", "kubeVersoin: 1").trueup("render app --capabilities caps.yaml").fails(2),
        "caps.yaml",
    );
}

const FOUND: &str =
    "{{ $p := (lookup `v1` `Secret` `default` `db`).data | default dict | dig `any` `` | b64dec }}\n";

fn looking(template: &str) -> Folder {
    let live = secret("db", "stringData: {any: MARKER}") + &config_map("settings", "colour: green");
    Folder::chart(&format!("{FOUND}{template}")).with("live.yaml", live)
}

#[test]
fn lookup_is_empty_and_reported_unless_it_is_answered() {
    let folder = looking(&config_map(
        "c",
        "colours: '{{ range (lookup `v1` `ConfigMap` `` ``).items }}{{ .data.colour }}{{ end }}'",
    ));
    let done = folder.trueup("render app");
    assert_has(&done.stderr, "lookup returned nothing for ConfigMap/*, Secret/db in default");
    assert_has(&done.ok(), "colours: ''");
    assert_has(&folder.trueup("render app --lookup live.yaml").ok(), "colours: 'green'");
}

#[test]
fn what_lookup_returns_from_a_secret_is_sensitive_wherever_it_lands() {
    for expression in ["$p", "$p | lower | trunc 3", "$p | b32enc"] {
        let folder = looking(&config_map("c", &format!("k: {{{{ {expression} }}}}")));
        let said = folder.trueup("render app --lookup live.yaml").fails(1);
        assert_has(&said, "ConfigMap/c:/data/k");
        assert_lacks(&said, "MARKER");
        folder.trueup("render app --lookup live.yaml --render-sensitive").ok();
    }
    let kept = looking(
        &(secret("copy", "stringData: {k: {{ $p }} }")
            + &annotated(&config_map("c", "a: b"), "sum: {{ sha256sum $p }} ")),
    );
    assert_lacks(&kept.trueup("render app --lookup live.yaml").transcript(), "MARKER");
    assert_lacks(&looking("{{ fail $p }}").trueup("render app --lookup live.yaml").fails(2), "MARKER");
}
