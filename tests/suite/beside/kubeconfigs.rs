//! Which cluster a kubeconfig and the flags name, and how it is reached.

use serde_json::{Value as Json, json};
use trueup::pki::{self, Pair};

use super::mock::{Answer, Heard, Mock, authority, certificate, ok};
use crate::support::{Folder, assert_has, assert_lacks, run};

/// Enough of an API server for `trueup capabilities`.
pub fn api(_: &Heard) -> Answer {
    ok(r#"{"gitVersion": "v1.34.0"}"#)
}

pub fn base64(text: &str) -> String {
    data_encoding::BASE64.encode(text.as_bytes())
}

pub fn kubeconfig(cluster: &Json, user: &Json) -> String {
    trueup::yaml::write_json(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": "me"}}],
        "clusters": [{"name": "main", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
    }))
}

/// An API server, and its entry for a kubeconfig.
pub fn cluster(answer: impl Fn(&Heard) -> Answer + Send + Sync + 'static) -> (Mock, Json) {
    let root = authority("root");
    let server = Mock::secure(&certificate("api", Some(&root), |_| ()), answer);
    let entry = json!({"server": server.url, "certificate-authority-data": base64(&root.certificate)});
    (server, entry)
}

beside! { fn the_files_of_a_list_are_merged_and_the_first_wins(program) {
    let ((first, first_entry), (second, second_entry)) = (cluster(api), cluster(api));
    let only_user = "apiVersion: v1\nkind: Config\nusers: [{name: me, user: {tokenFile: token}}]";
    let folder = Folder::new()
        .with("first", kubeconfig(&first_entry, &json!({"token": "first"})))
        .with("second", kubeconfig(&second_entry, &json!({"token": "second"})))
        .with("below/user", only_user)
        .with("below/token", "below\n")
        .with("empty", "");
    for (list, server, token) in [
        ("first:missing", &first, "first"),
        ("missing::empty:second:first", &second, "second"),
        ("below/user:second", &second, "below"),
    ] {
        run(program.asking_cluster(&folder, "").env("KUBECONFIG", list), "").ok();
        assert_eq!(server.last().header("authorization"), format!("Bearer {token}"), "{list}");
    }
    // A file that is named or that is broken is not passed over.
    folder.write("broken", "users: [MARKER");
    for (list, flags) in [("first", "--kubeconfig missing"), ("first:broken", ""), ("first", "--kube-context other")] {
        let done = run(program.asking_cluster(&folder, flags).env("KUBECONFIG", list), "");
        assert!(done.status != 0 && first.take().is_empty(), "{list} {flags}");
        assert_lacks(&done.stderr, "MARKER");
    }
    folder.write(".kube/config", folder.read("second"));
    run(program.asking_cluster(&folder, "").env("KUBECONFIG", ""), "").ok();
    second.last();
}}

beside! { fn an_address_without_a_scheme_is_plain_http_and_gets_no_credentials(program) {
    let (server, (_, entry)) = (Mock::plain(api), cluster(api));
    let user = json!({"token": "secret"});
    for (cluster, flags) in [
        (json!({"server": server.address}), String::new()),
        (json!({"server": server.url}), String::new()),
        (entry, format!("--kube-apiserver {}", server.address.replace("127.0.0.1", "localhost"))),
    ] {
        program.ask_cluster(&Folder::new().with("kubeconfig", kubeconfig(&cluster, &user)), &flags).ok();
        assert_eq!(server.last().header("authorization"), "");
    }
}}

#[test]
fn a_cluster_may_be_below_a_path() {
    let (server, mut entry) = cluster(api);
    entry["server"] = format!("{}/k8s/clusters/c-1/", server.url).into();
    Folder::new().with("kubeconfig", kubeconfig(&entry, &json!({}))).trueup("capabilities").ok();
    assert!(server.take().iter().any(|heard| heard.path == "/k8s/clusters/c-1/version"));
}

beside! { fn the_flags_go_over_the_kubeconfig(program) {
    let root = authority("root");
    let by_name = Mock::secure(&certificate("api", Some(&root), |request| request.addresses.clear()), api);
    let by_address = Mock::secure(&certificate("api", Some(&root), |request| request.names.clear()), api);
    let named = json!({"server": by_name.url, "certificate-authority": "ca.pem", "tls-server-name": "cluster.internal"});
    let wrong = json!({"server": by_address.url, "certificate-authority-data": base64(&authority("other").certificate)});
    let insecure = json!({"server": by_address.url, "insecure-skip-tls-verify": true});
    let moved = format!("--kube-apiserver {}", by_address.url);
    for (cluster, flags, is_accepted) in [
        (&named, "", true),
        (&named, "--kube-tls-server-name other.internal", false),
        (&named, &moved, true),
        (&wrong, "", false),
        (&wrong, "--kube-ca-file ca.pem", true),
        (&wrong, "--kube-insecure-skip-tls-verify", true),
        (&insecure, "", true),
        (&insecure, "--kube-ca-file other.pem", false),
    ] {
        let folder = Folder::new()
            .with("kubeconfig", kubeconfig(cluster, &json!({"token": "t"})))
            .with("ca.pem", &root.certificate)
            .with("other.pem", authority("other").certificate);
        let done = program.ask_cluster(&folder, flags);
        assert_eq!(done.status == 0, is_accepted, "{cluster} {flags}: {}", done.stderr);
    }
}}

beside! { fn impersonation_comes_from_the_kubeconfig_and_the_flags(program) {
    let (server, entry) = cluster(api);
    let user = json!({"token": "t", "as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}});
    let folder = Folder::new().with("kubeconfig", kubeconfig(&entry, &user));
    for (flags, expected) in [
        ("", ["ann", "7", "a,b", "z", "Bearer t"]),
        ("--kube-as-user bob --kube-as-group c --kube-token given", ["bob", "7", "c", "z", "Bearer given"]),
    ] {
        program.ask_cluster(&folder, flags).ok();
        let names = ["impersonate-user", "impersonate-uid", "impersonate-group", "impersonate-extra-x%2Fy", "authorization"];
        let heard = server.last();
        assert_eq!(names.map(|name| heard.header(name)), expected);
    }
}}

/// The same certificate, marked as X.509 version 1. The mock does not check its signature.
fn as_version_1(pair: &Pair) -> String {
    let mut der = pem::parse(&pair.certificate).unwrap().into_contents();
    let version = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap();
    der[version + 4] = 0;
    pki::to_pem("CERTIFICATE", &der)
}

beside! { fn a_client_certificate_may_be_of_version_1(program) {
    let ((server, entry), own) = (cluster(api), certificate("me", None, |_| ()));
    let user = json!({"client-certificate": "me.pem", "client-key-data": base64(&own.key)});
    let folder = Folder::new().with("kubeconfig", kubeconfig(&entry, &user)).with("me.pem", as_version_1(&own));
    for flags in ["", "--kube-token too"] {
        program.ask_cluster(&folder, flags).ok();
        assert!(server.last().has_certificate);
    }
    folder.write("me.pem", authority("another").certificate);
    assert_has(&program.ask_cluster(&folder, "").stderr, "key");
    assert!(server.take().is_empty());
}}
