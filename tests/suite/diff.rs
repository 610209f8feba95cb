//! `diff --against`, the formats, and a busy server.

use std::io::{BufRead, BufReader, Write};

use insta::assert_snapshot;
use serde_json::Value as Json;

use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, run};

pub fn lines(report: &Json) -> Vec<String> {
    let line = |what: &Json, entry: &Json| {
        let fields = entry["fields"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|field| format!(" {}", field.as_str().unwrap()));
        let [what, kind, name] =
            [what, &entry["object"]["kind"], &entry["object"]["name"]].map(|text| text.as_str().unwrap());
        format!("{what} {kind}/{name}{}", fields.collect::<String>())
    };
    let dangers = report["dangers"].as_array().unwrap().iter().map(|danger| line(&danger["id"], danger));
    dangers
        .chain(report["changes"].as_array().unwrap().iter().map(|change| line(&change["action"], change)))
        .collect()
}

fn diff(folder: &Folder, flags: &str) -> Vec<String> {
    let done = folder.trueup(&format!("diff demo app --format json {flags}"));
    lines(&done.stdout.parse().unwrap_or_else(|_| panic!("{}", done.stderr)))
}

fn chart() -> Folder {
    let labelled = config_map("labelled", "a: b")
        .replace("metadata:", "metadata:\n  labels: {helm.sh/chart: app-{{ .Values.version }} }");
    let login = secret("login", "stringData: {token: {{ .Values.token }}, made: {{ randAlpha 9 }} }");
    let app = deployment("app", "login").replace("{app: app}", "{app: {{ .Values.label }} }");
    let optional = format!(
        "{{{{ if .Values.old }}}}\n{DEFINITION}{{{{ else }}}}\n{}{{{{ end }}}}",
        config_map("new", "text: '```@team <b>'")
    );
    Folder::chart(&[labelled, login, app, optional].concat())
        .with("app/values.yaml", "version: 1\ntoken: MARKER-one\nlabel: a\nold: true")
}

const CHANGES: &str = "--set version=2,token=MARKER-two,label=b,old=false";

#[test]
fn each_format_puts_dangers_first_and_folds_version_labels() {
    let folder = chart();
    folder.write("old.yaml", folder.trueup("render demo app --raw").ok());
    assert_eq!(folder.trueup("diff demo app --against old.yaml").ok(), "");
    for format in ["text", "summary", "markdown", "json"] {
        let done = folder.trueup(&format!("diff demo app --against old.yaml {CHANGES} --format {format} -C 1 --ignore Deployment/app:/spec/template"));
        assert_eq!(done.status, 1);
        assert_lacks(&done.stdout, "MARKER");
        assert_snapshot!(format!("as_{format}"), done.stdout);
    }
    assert_has(
        &folder.trueup(&format!("diff demo app --against old.yaml {CHANGES} --color always")).stdout,
        "\x1b[31m-",
    );
}

#[test]
fn a_secret_that_leaves_the_render_is_a_danger_where_it_would_be_pruned() {
    let folder = chart();
    folder.write("old.yaml", folder.trueup("render demo app --raw").ok());
    assert_eq!(diff(&folder, "--against old.yaml --target argocd"), ["pruned Secret/login"]);
}

#[test]
fn a_rendered_folder_of_any_target_equals_its_release() {
    for flags in
        ["", "--target flux --bootstrap manual", "--target argocd --job-image trueup --bootstrap manual"]
    {
        let folder = chart();
        folder.trueup(&format!("render demo app --output-dir out {flags}")).ok();
        assert_eq!(diff(&folder, &format!("--against out {flags}")), [""; 0]);
    }
}

#[test]
fn a_git_revision_is_rendered_with_the_values_that_it_had() {
    let folder = chart().with("values.yaml", "token: first");
    let git = |arguments: &str| {
        run(
            folder
                .command("git")
                .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
                .args(arguments.split(' ')),
            "",
        )
        .ok()
    };
    ["init -q", "commit -q --allow-empty -m empty", "add .", "commit -qm first"]
        .into_iter()
        .for_each(|arguments| drop(git(arguments)));
    assert_eq!(diff(&folder, "-f values.yaml --against git:HEAD"), [""; 0]);
    folder.write("values.yaml", "token: second\nversion: 2");
    assert_eq!(
        diff(&folder, "-f values.yaml --against git:HEAD"),
        [
            "relabelled ConfigMap/labelled /metadata/labels/helm.sh~1chart",
            "configured Secret/login /data/token"
        ]
    );
    assert_eq!(diff(&folder, "--against git:HEAD~").len(), 4);
    assert_eq!(git("status --short"), " M values.yaml\n");
    assert_has(&folder.trueup("diff demo app --against git:--help").fails(2), "git:");
}

#[test]
fn a_busy_server_is_asked_again_when_it_says() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let answers = [
        ("429 Too Many Requests\r\nRetry-After: 1", "{}"),
        ("200 OK", r#"{"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}]}"#),
        ("500 Internal Server Error", "{}"),
        (
            "200 OK",
            r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "b"}}"#,
        ),
    ];
    let server = std::thread::spawn(move || {
        answers.map(|(status, body)| {
            let (mut stream, _) = listener.accept().unwrap();
            let request: Vec<String> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let at = std::time::Instant::now();
            write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
            (request[0].clone(), at)
        })
    });
    assert_eq!(
        Folder::chart(&config_map("c", "a: b"))
            .trueup(&format!("diff demo app --kube-apiserver http://{address}"))
            .ok(),
        ""
    );
    let requests = server.join().unwrap();
    assert_eq!((&requests[0].0, &requests[2].0), (&requests[1].0, &requests[3].0));
    assert!(requests[1].1 - requests[0].1 >= std::time::Duration::from_secs(1));
}

#[test]
fn no_ignored_field_unmasks_a_secret() {
    let folder = Folder::chart(&secret("login", "stringData: {config: {{ .Values.text }} }"));
    folder.write("old.yaml", folder.trueup("render demo app --raw --set text=MARKER-one").ok());
    for field in ["kind", "apiVersion", "metadata", "type"] {
        let flags = format!("--against old.yaml --set text=MARKER-two --ignore Secret/*:/{field}");
        let done = folder.trueup(&format!("diff demo app {flags}"));
        assert_has(&done.stdout, "config");
        assert_lacks(&done.stdout, "MARKER");
        assert_lacks(&done.stdout, "TUFSS0VS");
    }
}

#[test]
fn a_short_password_in_a_definition_is_masked() {
    let folder = Folder::chart(&annotated(DEFINITION, "note: {{ .Values.password }} "));
    folder.write("old.yaml", folder.trueup("render demo app --raw --set password=old").ok());
    let done = folder.trueup("diff demo app --against old.yaml --raw --set password=qzx");
    assert_has(&done.stdout, "note");
    assert_lacks(&done.stdout, "qzx");
}
