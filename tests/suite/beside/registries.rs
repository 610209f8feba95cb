//! OCI registries and Docker's logins.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value as Json, json};
use sha2::Digest;

use super::mock::{Answer, Heard, Mock, ok, status};
use super::{chart, index, write_script};
use crate::support::{Folder, assert_has, run};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
/// Each tag, and the version of its chart.
const TAGS: [(&str, &str); 5] =
    [("1.0.0", "1.0.0"), ("1.2", "1.2.0"), ("1.2.5_b", "1.2.5+b"), ("v3.0.0", "3.0.0"), ("latest", "4.0.0")];

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", trueup::encoding::hex(&sha2::Sha256::digest(bytes)))
}

fn describe(kind: &str, bytes: &[u8]) -> Json {
    json!({"mediaType": kind, "digest": digest(bytes), "size": bytes.len()})
}

fn config(version: &str) -> Vec<u8> {
    json!({"apiVersion": "v2", "name": "db", "version": version}).to_string().into()
}

fn manifest(version: &str) -> Vec<u8> {
    let config = describe("application/vnd.cncf.helm.config.v1+json", &config(version));
    let layer = describe("application/vnd.cncf.helm.chart.content.v1.tar+gzip", &chart(version));
    json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]}).to_string().into()
}

/// A registry that lets anyone in. The tag `5.0.0` is an index.
fn serve(heard: &Heard) -> Answer {
    let name = heard.path.rsplit('/').next().unwrap();
    if name == "list" {
        return ok(json!({"tags": TAGS.map(|(tag, _)| tag)}).to_string());
    }
    let listing = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [describe(MANIFEST, &manifest("1.0.0"))]});
    let mut stored = vec![("5.0.0", INDEX, listing.to_string().into_bytes())];
    for (tag, version) in TAGS {
        let blob = "application/octet-stream";
        stored.extend([
            (tag, MANIFEST, manifest(version)),
            ("", blob, chart(version)),
            ("", blob, config(version)),
        ]);
    }
    match stored.into_iter().find(|(tag, _, bytes)| *tag == name || digest(bytes) == name) {
        Some((_, kind, bytes)) => {
            (format!("200 OK\r\nContent-Type: {kind}\r\nDocker-Content-Digest: {}", digest(&bytes)), bytes)
        }
        None => status("404 No"),
    }
}

beside! { fn a_reference_names_the_chart_that_it_does_in_helm(program) {
    let registry = Mock::plain(serve);
    let pin = format!("@{}", digest(&manifest("1.0.0")));
    let cases = [
        (String::new(), Some("1.2.5+b")),
        (" --version 1.2".to_owned(), Some("1.2.0")),
        (" --version ~1.2".to_owned(), Some("1.2.5+b")),
        (" --version 1.2.5+b".to_owned(), Some("1.2.5+b")),
        (" --version v3.0.0".to_owned(), Some("3.0.0")),
        (":5.0.0".to_owned(), Some("1.0.0")),
        (pin.clone(), Some("1.0.0")),
        (format!(":1.0.0{pin}"), Some("1.0.0")),
        (format!(":9.9.9{pin}"), Some("1.0.0")),
        (format!(":1.2{pin}"), None),
        (":1.0.0 --version 1.2".to_owned(), None),
        (" --version 9.9.9".to_owned(), None),
    ];
    for (ending, version) in cases {
        let done = program.template(&Folder::new(), &format!("oci://{}/db{ending} --plain-http", registry.address));
        let found = done.stdout.split("version: ").nth(1).map(str::trim);
        assert_eq!(found, version, "{ending}: {}", done.stderr);
    }
}}

#[test]
fn a_tag_need_not_be_a_version() {
    let arguments = format!("render oci://{}/db:latest --plain-http", Mock::plain(serve).address);
    assert_has(&Folder::new().trueup(&arguments).ok(), "version: 4.0.0");
}

beside! { fn an_index_may_point_to_a_registry(program) {
    let url = format!("oci://{}/db:1.0.0", Mock::plain(serve).address);
    // Bitnami's has the manifest's digest there.
    let listed = index(&url).replace("urls:", &format!("digest: '{}', urls:", digest(&manifest("1.0.0"))));
    let repository = Mock::plain(move |_| ok(listed.clone()));
    let arguments = format!("db --repo {} --plain-http", repository.url);
    assert_has(&run(&mut program.template_of("helm3", &Folder::new(), &arguments), "").ok(), "version: 1.0.0");
}}

#[test]
fn a_repositorys_login_goes_to_a_registry_only_where_that_is_asked_for() {
    let registry = Mock::plain(|heard| match heard.header("authorization").as_str() {
        "" => status("401 No\r\nWWW-Authenticate: Basic realm=\"r\""),
        _ => serve(heard),
    });
    let listed = index(&format!("oci://{}/db", registry.address));
    let repository = Mock::plain(move |_| ok(listed.clone()));
    let arguments = format!("render db --repo {} --plain-http --username u --password p", repository.url);
    assert_has(&Folder::new().trueup(&arguments).fails(2), "401");
    assert_has(&Folder::new().trueup(&format!("{arguments} --pass-credentials")).ok(), "version: 1.0.0");
}

/// Grants a token for the password `me:word` and for the refresh token `refresh`.
fn guarded(heard: &Heard) -> Answer {
    let authorization = heard.header("authorization");
    if heard.path.starts_with("/token") {
        let is_refreshed =
            ["grant_type=refresh_token", "refresh_token=refresh", "service=registry", "%3Apull"]
                .iter()
                .all(|field| heard.body.contains(field));
        let is_known = is_refreshed || authorization == trueup::net::basic("me", "word");
        return if is_known { ok(r#"{"access_token": "granted"}"#) } else { status("401 No") };
    }
    if authorization == "Bearer granted" {
        return serve(heard);
    }
    let realm = format!("http://{}/token", heard.header("host"));
    status(&format!("401 No\r\nWWW-Authenticate: bearer service=registry, realm=\"{realm}\""))
}

beside! { fn each_form_of_dockers_logins_is_understood(program) {
    let registry = Mock::plain(guarded);
    let host = registry.address.as_str();
    let encoded = |pair: &str| data_encoding::BASE64.encode(pair.as_bytes());
    let cases = [
        (json!({"auths": {host: {"auth": encoded("me:word")}}}), true),
        (json!({"auths": {host: {"username": "me", "password": "word"}}}), true),
        (json!({"auths": {format!("https://{host}/v2/"): {"auth": encoded("me:word")}}}), true),
        (json!({"auths": {host: {"auth": encoded("0000:"), "identitytoken": "refresh"}}}), true),
        (json!({"auths": {host: {"registrytoken": "granted"}}}), true),
        (json!({"credsStore": "password"}), true),
        (json!({"credsStore": "absent", "credHelpers": {host: "token"}}), true),
        (json!({"auths": {"127.0.0.1": {"auth": encoded("me:word")}}}), false),
        (json!({"auths": {host: {"identitytoken": "stale"}}}), false),
    ];
    for (config, is_accepted) in cases {
        let folder = Folder::new().with(".docker/config.json", format!("{config:#}").replace("  ", "\t"));
        for (name, user, secret) in [("password", "me", "word"), ("token", "<token>", "refresh")] {
            let answer = json!({"Username": user, "Secret": secret});
            write_script(&folder, &format!(".bin/docker-credential-{name}"), &format!("echo '{answer}'"));
        }
        let mut command = program.template_of("helm", &folder, &format!("oci://{host}/db:1.0.0 --plain-http"));
        let done = run(command.env("PATH", folder.path_with("trueup")), "");
        assert_eq!(done.status == 0, is_accepted, "{config}: {}", done.stderr);
    }
}}

beside! { fn a_registry_that_is_busy_is_asked_again(program) {
    let count = AtomicUsize::new(0);
    let registry = Mock::plain(move |heard| match count.fetch_add(1, Ordering::SeqCst) {
        0 => status("429 Slow Down"),
        1 => status("502 Bad Gateway"),
        _ => serve(heard),
    });
    program.template(&Folder::new(), &format!("oci://{}/db:1.0.0 --plain-http", registry.address)).ok();
}}
