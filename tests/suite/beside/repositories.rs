//! Repositories with an `index.yaml`.

use trueup::pki::Pair;

use super::mock::{Answer, Heard, Mock, authority, certificate, ok, status};
use super::{chart, index, write_script};
use crate::support::{Folder, assert_has, run};

pub fn serve(heard: &Heard) -> Answer {
    if heard.path.contains("index.yaml") { ok(index("db-1.0.0.tgz")) } else { ok(chart("1.0.0")) }
}

beside! { fn a_certificate_is_trusted_as_go_trusts_it(program) {
    let (root, stranger) = (authority("root"), authority("stranger"));
    let leaf = certificate("leaf", Some(&root), |_| ());
    let says_ca = certificate("says-ca", Some(&root), |request| request.is_authority = true);
    let misnamed = certificate("misnamed", None, |request| (request.is_authority, request.addresses) = (true, vec![]));
    let expired = certificate("expired", None, |request| (request.is_authority, request.days) = (true, -1));
    let from_leaf = certificate("from-leaf", Some(&leaf), |request| request.is_authority = true);
    let cases: [(&str, &Pair, &Pair, bool); 10] = [
        ("a leaf of the CA", &leaf, &root, true),
        ("the CA itself", &root, &root, true),
        ("a leaf that is given itself", &leaf, &leaf, true),
        ("a leaf that says CA:TRUE", &says_ca, &root, true),
        ("a leaf of another CA", &leaf, &stranger, false),
        ("another CA's leaf that says CA:TRUE", &says_ca, &stranger, false),
        ("an impostor with the CA's name", &authority("root"), &root, false),
        ("the CA itself, for another host", &misnamed, &misnamed, false),
        ("the CA itself, expired", &expired, &expired, false),
        ("one that a mere leaf signed", &from_leaf, &leaf, false),
    ];
    for (case, served, trusted, is_accepted) in cases {
        let (server, folder) = (Mock::secure(served, serve), Folder::new().with("ca.pem", &trusted.certificate));
        let done = program.template(&folder, &format!("db --repo {} --ca-file ca.pem", server.url));
        assert_eq!(done.status == 0, is_accepted, "{case}: {}", done.stderr);
        assert_eq!(server.take().is_empty(), !is_accepted, "{case}");
    }
}}

#[cfg(target_os = "linux")]
beside! { fn the_systems_roots_follow_the_variables(program) {
    let root = authority("root");
    let server = Mock::secure(&root, serve);
    for (name, value) in [("SSL_CERT_FILE", "certs/ca.pem"), ("SSL_CERT_DIR", "certs")] {
        let folder = Folder::new().with("certs/ca.pem", &root.certificate);
        let mut command = program.template_of("helm", &folder, &format!("db --repo {}", server.url));
        assert_has(&run(&mut command, "").stderr, "certificate");
        run(command.env(name, value), "").ok();
    }
}}

beside! { fn a_login_in_the_url_is_unescaped(program) {
    let server = Mock::plain(serve);
    program.template(&Folder::new(), &format!("db --repo http://me:p%40ss@{}", server.address)).ok();
    let logins: Vec<String> = server.take().iter().map(|heard| heard.header("authorization")).collect();
    assert_eq!(logins, [trueup::net::basic("me", "p@ss"), trueup::net::basic("me", "p@ss")]);
}}

beside! { fn a_user_name_without_a_password_is_no_login(program) {
    let server = Mock::plain(serve);
    program.template(&Folder::new(), &format!("db --repo {} --username me", server.url)).ok();
    assert_eq!(server.last().header("authorization"), "");
}}

beside! { fn an_archive_that_a_stored_repository_lists_gets_its_login(program) {
    let server = Mock::plain(serve);
    let archive = format!("{}/db-1.0.0.tgz", server.url);
    let stored = format!("repositories: [{{name: own, url: '{}', username: me, password: word}}]", server.url);
    let folder = Folder::new()
        .with(".config/helm/repositories.yaml", stored)
        .with(".cache/helm/repository/own-index.yaml", index(&archive));
    program.template(&folder, &archive).ok();
    assert_eq!(server.last().header("authorization"), trueup::net::basic("me", "word"));
    program.template(&folder, archive.trim_end_matches("gz")).ok();
    assert_eq!(server.last().header("authorization"), "");
}}

beside! { fn an_index_may_be_json_and_have_broken_entries(program) {
    let entries = serde_json::json!({"apiVersion": "v1", "entries": {"db": [
        null,
        {"name": "db", "urls": ["none.tgz"]},
        {"name": "db", "version": "latest", "urls": ["none.tgz"]},
        {"name": "db", "version": "v1.0.0", "urls": ["/moved"]},
    ]}});
    let server = Mock::plain(move |heard| match heard.path.as_str() {
        "/charts/index.yaml" => ok(format!("{entries:#}").replace("  ", "\t")),
        "/moved" => status("307 Elsewhere\r\nLocation: storage/db.tgz"),
        "/storage/db.tgz" if heard.header("accept").contains("application/octet-stream") => {
            // Some stores label an archive so, and it must not be unpacked on the way.
            ("200 OK\r\nContent-Encoding: gzip".to_owned(), chart("1.0.0"))
        }
        _ => status("404 No"),
    });
    let rendered = program.template(&Folder::new(), &format!("db --repo {}/charts/ --version 1.0.0", server.url));
    assert_has(&rendered.ok(), "version: 1.0.0");
}}

beside! { fn a_plugin_downloads_from_its_own_scheme(program) {
    let forms = [
        "downloaders: [{command: bin/get first, protocols: [bucket]}]",
        "apiVersion: v1\ntype: getter/v1\nruntime: subprocess\nconfig: {protocols: [bucket]}\nruntimeConfig:
  protocolCommands:
  - {protocols: [bucket], platformCommand: [{os: plan9, command: none}, {command: bin/get, args: [first]}]}",
    ];
    for form in forms {
        let folder = Folder::new()
            .with(".local/share/helm/plugins/bucket/plugin.yaml", format!("name: bucket\nversion: 1.0.0\n{form}"))
            .with("store/index.yaml", index("bucket://store/db.tgz"))
            .with("store/values.yaml", "a: b")
            .with("store/db.tgz", chart("1.0.0"));
        let script = r#"[ "$1 $HELM_PLUGIN_NAME" = "first bucket" ] && cat "$HOME/${5#bucket://}""#;
        write_script(&folder, ".local/share/helm/plugins/bucket/bin/get", script);
        let rendered = program.template(&folder, "db --repo bucket://store -f bucket://store/values.yaml");
        assert_has(&rendered.ok(), "version: 1.0.0");
        assert_ne!(program.template(&folder, "bucket://store/absent.tgz").status, 0);
        assert_ne!(program.template(&folder, "db --repo other://store").status, 0);
    }
}}

#[test]
fn a_fleet_downloads_each_index_and_chart_once() {
    let server = Mock::plain(serve);
    let release = |number: usize| {
        let version = ["1.0.0", "^1"][number % 2];
        format!("- {{name: r{number}, source: db, repo: '{}', version: '{version}'}}\n", server.url)
    };
    let releases: String = (0..20).map(release).collect();
    Folder::new().with("trueup.yaml", format!("releases:\n{releases}")).trueup("snapshot").ok();
    let mut paths: Vec<String> = server.take().into_iter().map(|heard| heard.path).collect();
    paths.sort();
    // Without a digest in the index, the two spellings of the version are not known to be one chart.
    assert_eq!(paths, ["/db-1.0.0.tgz", "/db-1.0.0.tgz", "/index.yaml"]);
}

#[test]
fn a_login_follows_a_redirect_only_to_the_same_server() {
    let home = "http://charts.example.com/a".parse().unwrap();
    for (to, follows) in [
        ("http://charts.example.com/b", true),
        ("https://charts.example.com/a", true),
        ("https://charts.example.com:8443/a", false),
        ("http://cdn.charts.example.com/a", false),
    ] {
        assert_eq!(trueup::net::is_same_server(&home, &to.parse().unwrap()), follows, "{to}");
    }
    assert!(!trueup::net::is_same_server(&"https://charts.example.com".parse().unwrap(), &home));
}
