//! One chart from everywhere that real Helm can put it. These need `docker-registry` too.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use trueup::pki;

use crate::cluster::server::{Server as Process, eventually};
use crate::parts::config_map;
use crate::remote::Server;
use crate::support::{Folder, assert_has, run};

fn helm(folder: &Folder, arguments: &str) -> String {
    run(folder.command("helm").args(arguments.split_whitespace()), "").ok()
}

/// With TLS, client certificates and a password.
fn start_registry(folder: &Folder) -> (Process, String) {
    let authority = crate::rules::authority();
    let request = pki::CertificateRequest {
        common_name: "local".into(),
        addresses: vec![[127, 0, 0, 1].into()],
        days: 1,
        ..Default::default()
    };
    let leaf = pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), Some(&authority)).unwrap();
    [("ca.crt", authority.certificate), ("tls.crt", leaf.certificate), ("tls.key", leaf.key)]
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    folder.write("users", format!("user:{}\n", bcrypt::hash("secret", 4).unwrap()));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let tls = "{certificate: tls.crt, key: tls.key, clientcas: [ca.crt]}";
    folder.write("registry.yaml", format!("version: 0.1\nstorage: {{inmemory: {{}}}}\nauth: {{htpasswd: {{realm: test, path: users}}}}\nhttp: {{addr: '{address}', tls: {tls}}}"));
    let registry = folder
        .command("docker-registry")
        .args(["serve", "registry.yaml"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let registry = Process(registry.expect("docker-registry"));
    eventually("the registry listens", || TcpStream::connect(&address).is_ok());
    (registry, address)
}

#[test]
#[ignore = "needs Helm and a registry"]
fn a_chart_gives_the_same_bytes_from_every_source() {
    let folder =
        Folder::chart(&config_map("c", "version: {{ .Chart.Version }}\n  file: {{ .Files.Get `file` }}"))
            .with("app/file", "text");
    let expected = folder.trueup("render demo app").ok();
    helm(&folder, "package app -d served");
    helm(&folder, "package app -d served --version 0.9.0");
    helm(&folder, "repo index served");
    let served = folder.path().join("served");
    let repository = Server::start(move |path, head| match head.contains("Basic dXNlcjpzZWNyZXQ=") {
        true => ("200 OK".to_owned(), std::fs::read(served.join(&path[1..])).unwrap()),
        false => ("401 Unauthorized".to_owned(), Vec::new()),
    });
    let (registry, address) = start_registry(&folder);
    let (login, tls) =
        ("--username user --password secret", "--ca-file ca.crt --cert-file tls.crt --key-file tls.key");
    assert_has(&folder.trueup(&format!("render demo oci://{address}/charts/app {tls}")).fails(2), "401");
    helm(&folder, &format!("repo add local {} {login}", repository.url));
    helm(&folder, &format!("registry login {address} {login} {tls}"));
    for version in ["1.0.0", "0.9.0"] {
        helm(&folder, &format!("push served/app-{version}.tgz oci://{address}/charts {tls}"));
    }
    let sources = [
        "served/app-1.0.0.tgz".to_owned(),
        "local/app".to_owned(),
        format!("app --repo {} --version >0.9", repository.url),
        format!("{}/app-1.0.0.tgz {login}", repository.url),
        format!("oci://{address}/charts/app {tls}"),
        format!(
            "oci://{address}/charts/app:1.0.0 --insecure-skip-tls-verify --cert-file tls.crt --key-file tls.key"
        ),
    ];
    let check = || {
        sources.iter().for_each(|source| {
            assert_eq!(folder.trueup(&format!("render demo {source}")).ok(), expected, "{source}")
        })
    };
    check();
    assert_has(
        &folder
            .trueup(&format!("render demo oci://{address}/charts/app --cert-file tls.crt --key-file tls.key"))
            .fails(2),
        "certificate",
    );

    let dependencies = "dependencies: [{name: app, version: '<1', repository: '@local'}]".to_owned();
    folder
        .write("parent/Chart.yaml", format!("apiVersion: v2\nname: parent\nversion: 1.0.0\n{dependencies}"));
    helm(&folder, "dependency update parent");
    let with_dependency = helm(&folder, "template demo parent");
    std::fs::remove_dir_all(folder.path().join("parent/charts")).unwrap();
    assert_eq!(folder.trueup("render demo parent --raw").ok(), with_dependency);

    repository.stop();
    drop(registry);
    check();
}
