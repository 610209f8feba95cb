//! Repositories and dependencies, against small servers of our own. The Helm tier has the real ones.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use sha2::Digest;

use crate::charts::archive;
use crate::support::{Folder, assert_has, assert_lacks};

/// Answers each path with a status line and headers, and a body. It keeps each request's head.
pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&str, &str) -> (String, Vec<u8>) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
                if path == "/stop" {
                    return;
                }
                let (status, body) = answer(path, &head.join("\n"));
                requests.lock().unwrap().push(head.join("\n"));
                let length = if status.contains("Content-Length") {
                    String::new()
                } else {
                    format!("Content-Length: {}\r\n", body.len())
                };
                let _ = write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n{length}\r\n")
                    .and_then(|()| stream.write_all(&body));
            }
        });
        server
    }

    fn heard(&self) -> String {
        self.requests.lock().unwrap().join("\n")
    }

    pub fn stop(&self) {
        let address = self.url.trim_start_matches("http://");
        while let Ok(mut stream) = std::net::TcpStream::connect(address) {
            let _ = stream.write_all(b"GET /stop HTTP/1.1\r\n\r\n");
        }
    }
}

fn packed(version: &str) -> Vec<u8> {
    archive(&[
        ("db/Chart.yaml", &format!("apiVersion: v2\nname: db\nversion: {version}")),
        ("db/templates/a.yaml", "kind: A\nversion: {{ .Chart.Version }}"),
    ])
}

fn ok(body: impl Into<Vec<u8>>) -> (String, Vec<u8>) {
    ("200 OK".to_owned(), body.into())
}

fn index(base: &str) -> String {
    let entry = |version: &str| {
        format!(
            "  - {{version: {version}, urls: ['{base}{version}.tgz'], digest: {}}}\n",
            trueup::encoding::hex(&sha2::Sha256::digest(packed(version)))
        )
    };
    format!("entries:\n  db:\n{}", ["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1"].map(entry).concat())
}

fn serve_archive(path: &str) -> (String, Vec<u8>) {
    ok(packed(path.rsplit('/').next().unwrap().trim_end_matches(".tgz")))
}

fn repository() -> Server {
    Server::start(|path, _| if path.ends_with("index.yaml") { ok(index("")) } else { serve_archive(path) })
}

#[test]
fn a_range_takes_the_highest_version_in_it() {
    let (server, folder) = (repository(), Folder::new());
    for (flags, version) in
        [("", "2.0.0"), ("--version ^1", "1.10.0"), ("--version 1.2.0", "1.2.0"), ("--devel", "3.0.0-rc.1")]
    {
        assert_has(
            &folder.trueup(&format!("render db --repo {}/charts {flags}", server.url)).ok(),
            &format!("version: {version}"),
        );
    }
    assert_has(
        &folder.trueup(&format!("render db --repo {} --version 9", server.url)).fails(2),
        "has no chart db of version 9",
    );
    assert_has(&folder.trueup("render absent/db").fails(2), "absent is neither a folder nor a repository");
}

#[test]
fn a_login_goes_to_no_other_server_unless_that_is_asked_for() {
    let storage = Server::start(|path, _| serve_archive(path));
    let elsewhere = storage.url.clone();
    let redirecting = Server::start(move |path, _| {
        if path.ends_with("index.yaml") {
            ok(index(""))
        } else {
            (format!("302 Found\r\nLocation: {elsewhere}{path}"), Vec::new())
        }
    });
    let elsewhere = format!("{}/", storage.url);
    let pointing = Server::start(move |_, _| ok(index(&elsewhere)));
    for (server, flags) in [(&redirecting, "--pass-credentials"), (&pointing, "")] {
        Folder::new()
            .trueup(&format!("render db --repo {} --username u --password p {flags}", server.url))
            .ok();
        assert_has(&server.heard(), "Basic dTpw");
        assert_lacks(&storage.heard(), "Basic");
    }
    Folder::new()
        .trueup(&format!("render db --repo {} --username u --password p --pass-credentials", pointing.url))
        .ok();
    assert_has(&storage.heard(), "Basic dTpw");
}

#[test]
fn a_download_that_is_cut_short_or_altered_is_refused_and_not_cached() {
    for (head, message) in [
        ("200 OK", "digest"),
        ("200 OK\r\nContent-Length: 99999", "cannot download"),
        ("200 OK\r\nContent-Length: 9999999999", "limit"),
    ] {
        let server = Server::start(move |path, _| {
            if path.contains("index.yaml") { ok(index("")) } else { (head.to_owned(), packed("6.6.6")) }
        });
        let folder = Folder::new();
        let said = folder
            .trueup(&format!("render db --repo {}?key=MARKER", server.url.replace("//", "//u:MARKER@")))
            .fails(2);
        assert_has(&said, message);
        assert_lacks(&said, "MARKER");
        assert_eq!(folder.files(""), [""; 0]);
    }
}

#[test]
fn many_renders_share_one_cache_which_stands_in_for_a_server_that_is_down() {
    let (server, folder) = (repository(), Folder::new());
    let arguments = format!("render db --repo {} --username u --password p", server.url);
    let outputs = std::thread::scope(|scope| {
        Vec::from_iter((0..16).map(|_| scope.spawn(|| folder.trueup(&arguments).ok())))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect::<Vec<_>>()
    });
    server.stop();
    let offline = folder.trueup(&arguments);
    assert_has(&offline.stderr, "using the chart that it gave last time");
    assert_eq!(outputs, vec![offline.ok(); 16]);
    assert_eq!(folder.files(".cache/helm/content/trueup").len(), 2);
    assert_has(
        &folder.trueup(&arguments.replace("--password p", "--password other")).fails(2),
        "cannot reach",
    );
}

#[test]
fn missing_dependencies_are_fetched_by_the_lock() {
    let server = repository();
    let dependencies = format!(
        "dependencies:\n- {{name: db, version: ^1, repository: '{}'}}\n- {{name: local, version: '*', repository: 'file://../local'}}\n",
        server.url
    );
    let folder = (Folder::chart("")
        .with("app/Chart.yaml", format!("apiVersion: v2\nname: app\nversion: 1.0.0\n{dependencies}")))
    .with("local/Chart.yaml", "apiVersion: v2\nname: local\nversion: 0.1.0")
    .with("local/templates/a.yaml", "kind: Local");
    assert_has(
        &folder.trueup("render app").fails(2),
        "found in Chart.yaml, but missing in charts/ directory: db",
    );
    assert_eq!(server.heard(), "");
    assert_has(
        &folder.trueup("render app --dependency-update --username u --password p").ok(),
        "version: 1.10.0",
    );
    assert_lacks(&server.heard(), "Basic");

    folder.write("app/Chart.lock", dependencies.replace("^1", "1.2.0"));
    let rendered = folder.trueup("render app").ok();
    assert_has(&rendered, "version: 1.2.0");
    assert_has(&rendered, "kind: Local");
    server.stop();
    assert_eq!(folder.trueup("render app").transcript(), format!("{rendered}=== stderr ===\n"));
    folder.write("app/Chart.lock", dependencies.replace("^1", "2.0.0"));
    assert_has(&folder.trueup("render app").fails(2), "no Chart.lock pins a version that fits");
}

#[test]
fn values_come_from_a_url() {
    let server = Server::start(|_, _| ok("kind: FromServer"));
    assert_has(
        &Folder::chart("kind: {{ .Values.kind }}")
            .trueup(&format!("render app -f {}/values.yaml", server.url))
            .ok(),
        "FromServer",
    );
}

#[test]
fn a_registry_that_wants_a_token_gets_one() {
    let tokens = Server::start(|path, head| {
        if head.contains("Basic dTpw") && path.contains("scope=pull") {
            ok(r#"{"token": "granted"}"#)
        } else {
            ("403 No".to_owned(), Vec::new())
        }
    });
    let challenge = format!(
        "401 No\r\nWWW-Authenticate: Bearer realm=\"{}/token\",service=\"s\",scope=\"pull\"",
        tokens.url
    );
    let layer = serde_json::json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": format!("sha256:{}", trueup::encoding::hex(&sha2::Sha256::digest(packed("1.1.0+b"))))});
    let registry = Server::start(move |path, head| match path {
        _ if !head.contains("Bearer granted") => (challenge.clone(), Vec::new()),
        "/v2/db/tags/list" => (
            "200 OK\r\nLink: </v2/db/tags/list?last=1>; rel=\"next\"".to_owned(),
            br#"{"tags": ["1.0.0", "latest"]}"#.into(),
        ),
        "/v2/db/tags/list?last=1" => ok(r#"{"tags": ["1.1.0_b"]}"#),
        "/v2/db/manifests/1.1.0_b" => ok(serde_json::json!({"layers": [layer]}).to_string()),
        _ => ok(packed("1.1.0+b")),
    });
    let arguments = format!("render {}/db --plain-http", registry.url.replace("http", "oci"));
    assert_has(
        &Folder::new().trueup(&format!("{arguments} --username u --password p")).ok(),
        "version: 1.1.0+b",
    );
    assert_has(&Folder::new().trueup(&arguments).fails(2), "helm registry login");
}

#[cfg(unix)]
#[test]
fn two_hundred_plugin_renders_share_one_cache() {
    use crate::argocd::{generate, put, server};
    let (charts, folder) = (repository(), server());
    put(
        &folder,
        "Chart.yaml",
        &format!(
            "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{{name: db, version: ^1, repository: '{}'}}]",
            charts.url
        ),
    );
    assert_has(&generate(&folder, &serde_json::Value::Null, &[]).fails(2), "TRUEUP_ALLOWED_URLS");
    assert_eq!(charts.heard(), "");
    let start = std::sync::Barrier::new(200);
    let render = || {
        start.wait();
        generate(&folder, &serde_json::Value::Null, &[("TRUEUP_ALLOWED_URLS", &charts.url)]).ok()
    };
    let outputs: Vec<String> = std::thread::scope(|scope| {
        Vec::from_iter((0..200).map(|_| scope.spawn(render)))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_has(&outputs[0], "version: 1.10.0");
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}
