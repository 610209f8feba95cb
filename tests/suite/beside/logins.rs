//! A kubeconfig's exec plugins and its OIDC provider.

use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use serde_json::{Value as Json, json};

use super::kubeconfigs::{api, base64, cluster, kubeconfig};
use super::mock::{Mock, authority, certificate, ok, status};
use super::write_script;
use crate::support::{Folder, assert_has, assert_lacks, run};

const VERSION: &str = "client.authentication.k8s.io/v1beta1";

/// A kubeconfig in a folder of its own, whose plugin notes each call in `calls` and answers with this status.
fn with_plugin(cluster: &Json, status: &Json) -> Folder {
    let exec = json!({
        "apiVersion": VERSION,
        "command": "./bin/login",
        "args": ["get"],
        "env": [{"name": "PROFILE", "value": "production"}],
        "provideClusterInfo": true,
    });
    let answer = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status});
    let folder = Folder::new()
        .with("below/config", kubeconfig(cluster, &json!({"exec": exec})))
        .with("answer", answer.to_string());
    let script = r#"echo "$1 $PROFILE $(cat) $KUBERNETES_EXEC_INFO" | tr -d '\n' >> calls; echo >> calls
        sed "s/NUMBER/$(wc -l < calls | tr -d ' ')/" answer"#;
    write_script(&folder, "below/bin/login", script);
    folder
}

beside! { fn a_plugin_is_run_once_and_gets_no_input(program) {
    let (server, mut entry) = cluster(api);
    entry["extensions"] = json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]);
    let folder = with_plugin(&entry, &json!({"token": "token-NUMBER", "expirationTimestamp": "2999-01-01T00:00:00Z"}));
    run(&mut program.asking_cluster(&folder, "--kubeconfig below/config"), "manifests").ok();
    assert_eq!(server.last().header("authorization"), "Bearer token-1");
    let calls = folder.read("calls");
    let told: Json = serde_json::from_str(calls.strip_prefix("get production  ").expect(&calls)).unwrap();
    entry.as_object_mut().unwrap().remove("extensions");
    entry["config"] = json!({"audience": "a"});
    assert_eq!(told, json!({"kind": "ExecCredential", "apiVersion": VERSION, "spec": {"cluster": entry, "interactive": false}}));
}}

beside! { fn a_plugin_may_give_a_certificate(program) {
    let ((server, entry), own) = (cluster(api), certificate("me", None, |_| ()));
    let folder = with_plugin(&entry, &json!({"clientCertificateData": own.certificate, "clientKeyData": own.key}));
    program.ask_cluster(&folder, "--kubeconfig below/config").ok();
    assert!(server.last().has_certificate);
}}

beside! { fn a_plugin_that_is_missing_shows_its_hint(program) {
    let exec = json!({"apiVersion": VERSION, "command": "no-such-plugin", "installHint": "Ask the platform team."});
    let folder = Folder::new().with("kubeconfig", kubeconfig(&cluster(api).1, &json!({"exec": exec})));
    assert_has(&program.ask_cluster(&folder, "").stderr, "Ask the platform team.");
}}

#[test]
fn a_plugin_is_run_again_when_its_token_is_refused_or_has_expired() {
    let (server, entry) = cluster(|heard| {
        if heard.header("authorization") == "Bearer token-1" { status("401 No") } else { api(heard) }
    });
    let folder = with_plugin(&entry, &json!({"token": "token-NUMBER"}));
    folder.trueup("capabilities --kubeconfig below/config").ok();
    assert_eq!(server.last().header("authorization"), "Bearer token-2");

    let folder =
        with_plugin(&entry, &json!({"token": "short-NUMBER", "expirationTimestamp": "2001-01-01T00:00:00Z"}));
    folder.trueup("capabilities --kubeconfig below/config").ok();
    let tokens: Vec<String> = server.take().iter().map(|heard| heard.header("authorization")).collect();
    assert_ne!(tokens[0], tokens[1]);
}

#[test]
fn a_fleet_runs_the_plugin_once() {
    let folder = with_plugin(&cluster(api).1, &json!({"token": "t"}))
        .with("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
        .with("app/templates/a.yaml", crate::parts::config_map("{{ .Release.Name }}", "a: b"))
        .with(
            "trueup.yaml",
            "releases: [{name: a, source: app}, {name: b, source: app}, {name: c, source: app}]",
        );
    folder.trueup("lint --capabilities cluster --kubeconfig below/config").ok();
    assert_eq!(folder.read("calls").lines().count(), 1);
}

#[test]
fn what_a_failing_plugin_printed_is_not_shown() {
    let folder = with_plugin(&cluster(api).1, &json!({}));
    for script in ["echo MARKER", "echo MARKER; exit 3"] {
        write_script(&folder, "below/bin/login", script);
        let said = folder.trueup("capabilities --kubeconfig below/config").fails(2);
        assert_has(&said, "credential plugin");
        assert_lacks(&said, "MARKER");
    }
}

fn id_token(expiry: i64) -> String {
    format!(
        "e30.{}.c2ln",
        data_encoding::BASE64URL_NOPAD.encode(json!({"exp": expiry}).to_string().as_bytes())
    )
}

const FAR: i64 = 9_000_000_000;

/// An issuer that takes the refresh token `first` once, with the client's name in a header or else in the form.
fn issuer(pair: &trueup::pki::Pair, wanted_header: String) -> Mock {
    let unused = Mutex::new(Some("refresh_token=first"));
    Mock::secure(pair, move |heard| {
        if heard.path == "/realm/.well-known/openid-configuration" {
            return ok(
                json!({"token_endpoint": format!("https://{}/token", heard.header("host"))}).to_string()
            );
        }
        let is_client = heard.header("authorization") == wanted_header
            && (!wanted_header.is_empty()
                || heard.body.contains("client_id=cli&")
                || heard.body.ends_with("cli"));
        if !is_client || unused.lock().unwrap().take_if(|token| heard.body.contains(*token)).is_none() {
            return (
                "400 No\r\nContent-Type: application/json".to_owned(),
                br#"{"error": "invalid_grant"}"#.into(),
            );
        }
        let granted = json!({"access_token": "a", "id_token": id_token(FAR), "refresh_token": "second"});
        ("200 OK\r\nContent-Type: application/json".to_owned(), granted.to_string().into())
    })
}

beside! { fn an_expired_oidc_token_is_refreshed_and_both_new_tokens_are_saved(program) {
    for wanted_header in [trueup::net::basic("cli", "s%2B"), String::new()] {
        let ((server, entry), root) = (cluster(api), authority("issuer"));
        let issuer = issuer(&root, wanted_header);
        let config = json!({
            "idp-issuer-url": format!("{}/realm/", issuer.url),
            "idp-certificate-authority-data": base64(&root.certificate),
            "client-id": "cli",
            "client-secret": "s+",
            "id-token": id_token(1),
            "refresh-token": "first",
        });
        let before = kubeconfig(&entry, &json!({"auth-provider": {"name": "oidc", "config": config}}));
        let folder = Folder::new().with("real", &before);
        let [real, link] = ["real", "kubeconfig"].map(|name| folder.path().join(name));
        std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&real, link).unwrap();
        for _ in 0..2 {
            program.ask_cluster(&folder, "").ok();
            assert_eq!(server.last().header("authorization"), format!("Bearer {}", id_token(FAR)));
        }
        let read = |text: &str| trueup::yaml::read_first(text).unwrap().into_json()["users"].clone();
        let expected = before.replace(&id_token(1), &id_token(FAR)).replace("token: first", "token: second");
        assert_eq!(read(&folder.read("real")), read(&expected));
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);

        folder.write("real", &before);
        assert_has(&program.ask_cluster(&folder, "").stderr, "invalid_grant");
        assert_eq!(folder.read("real"), before);
    }
}}
