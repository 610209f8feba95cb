//! Reading what SOPS has encrypted. The real `sops` made the files in `tests/sops`.

use serde_json::{Value as Json, json};

use crate::parts::secret;
use crate::support::{Folder, Run, TRUEUP, assert_has, assert_lacks, find, project, run};

pub const PASSWORD: &str = "correct-horse-battery";
pub const SHOWS_ALL: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: all}\nstringData: {values: {{ toJson .Values | quote }} }\n";

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(project("tests/sops").join(name)).unwrap().replace("\r\n", "\n")
}

pub fn recipient(name: &str) -> String {
    fixture(name).lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned()
}

impl Folder {
    pub fn trueup_with(&self, variables: &[(&str, &str)], arguments: &str) -> Run {
        run(self.command(TRUEUP).args(arguments.split_whitespace()).envs(variables.iter().copied()), "")
    }

    pub fn trueup_with_key(&self, arguments: &str) -> Run {
        self.trueup_with(&[("SOPS_AGE_KEY", &fixture("first.agekey"))], arguments)
    }
}

pub fn values_in(rendered: &str) -> Json {
    find(rendered, "Secret/all")["stringData"]["values"].as_str().unwrap().parse().unwrap()
}

fn password_chart() -> Folder {
    Folder::chart(&secret("db", "stringData: {password: {{ .Values.password | quote }} }"))
        .with("enc.yaml", fixture("password-only.yaml"))
}

#[test]
fn yaml_opens_with_its_types_merges_comments_and_documents() {
    let wanted = json!({
        "password": PASSWORD,
        "shared": { "port": 5432, "ratio": 1.5 },
        "database": {
            "port": 5432, "ratio": 1.5, "ssl": true, "debug": false, "since": "2020-01-02T00:00:00Z", "answer": "yes",
            "empty": "", "nothing": null, "host_unencrypted": "db.example.com", "weight_unencrypted": 0.25,
        },
        "hosts": ["one", { "name": "two", "text": "first line\nzweite Zeile: ü\n" }],
        "second": "document",
    });
    let text = fixture("values.yaml");
    for saved in [text.clone(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        let folder = Folder::chart(SHOWS_ALL).with("enc.yaml", saved);
        assert_eq!(
            values_in(&folder.trueup_with_key("render app -f enc.yaml --render-sensitive").ok()),
            wanted
        );
    }
}

#[test]
fn json_dotenv_and_whole_files_open() {
    let folder = ["values.json", "values.env", "password.txt"]
        .into_iter()
        .fold(Folder::chart(SHOWS_ALL), |folder, name| folder.with(name, fixture(name)));
    let values = |flags: &str| {
        values_in(&folder.trueup_with_key(&format!("render app --render-sensitive {flags}")).ok())
    };
    assert_eq!(
        values("-f values.json"),
        json!({ "password": PASSWORD, "nested": { "list": [1, 2.5, true, "x"] } })
    );
    assert_eq!(values("-f secrets://values.env"), json!({ "password": PASSWORD, "lines": "one\ntwo=2" }));
    assert_eq!(values("-f secrets+age-import://key.txt?values.env")["password"], PASSWORD);
    assert_eq!(values("--set-file a=secrets://password.txt"), json!({ "a": PASSWORD }));
}

#[test]
fn an_identity_is_found_where_sops_finds_it() {
    let (key, other) = (fixture("second.agekey"), fixture("first.agekey"));
    let opens = |path: &str, variables: &[(&str, &str)]| {
        let folder = Folder::chart(SHOWS_ALL)
            .with("enc.json", fixture("values.json"))
            .with(path, key.replace('\n', "\r\n"));
        folder.trueup_with(variables, "render app -f enc.json --render-sensitive").status == 0
    };
    assert!(!opens("elsewhere", &[]));
    assert!(opens("elsewhere", &[("SOPS_AGE_KEY", &format!("{other}{key}"))]));
    assert!(opens("elsewhere", &[("SOPS_AGE_KEY_FILE", "elsewhere")]));
    assert!(opens("config/sops/age/keys.txt", &[("XDG_CONFIG_HOME", "config"), ("APPDATA", "config")]));
    if cfg!(target_os = "linux") {
        assert!(opens(".config/sops/age/keys.txt", &[]));
        assert!(opens("elsewhere", &[("SOPS_AGE_KEY_CMD", "cat elsewhere")]));
    }
}

#[test]
fn without_a_key_nothing_is_applied_and_the_file_is_named() {
    let folder = password_chart();
    for flags in ["", "--render-sensitive", "--raw"] {
        let said = folder.trueup(&format!("render app -f enc.yaml {flags}")).fails(2);
        assert_has(&said, "enc.yaml is encrypted with SOPS, and there is no key for it");
        assert_has(&said, &recipient("first.agekey"));
    }
    let with = |key: &str| folder.trueup_with(&[("SOPS_AGE_KEY", key)], "render app -f enc.yaml").fails(2);
    assert_has(&with(&fixture("second.agekey")), "there is no key for it");
    let said = with("AGE-SECRET-KEY-1MARKER");
    assert_has(&said, "SOPS_AGE_KEY holds something that is no age identity");
    assert_lacks(&said, "MARKER");
}

#[test]
fn without_a_key_a_pull_request_is_still_checked() {
    let folder =
        password_chart().with("trueup.yaml", "releases: [{name: demo, source: app, values: [enc.yaml]}]");
    folder.commit();
    folder.write("app/templates/_notes.tpl", "{{/* A change. */}}");
    for command in ["lint", "snapshot", "diff --against git:HEAD"] {
        let run = folder.trueup(command);
        assert_eq!(run.status, 0, "{command}: {}{}", run.stdout, run.stderr);
        assert_has(&(run.stdout + &run.stderr), "there is no key for enc.yaml, so placeholders stand in");
    }
    assert_eq!(folder.trueup_with_key("snapshot --check").status, 0);
}

#[test]
fn a_schema_is_not_held_against_placeholders() {
    let folder = password_chart()
        .with("app/values.schema.json", r#"{"properties": {"password": {"pattern": "^correct"}}}"#);
    assert_eq!(folder.trueup("lint app -f enc.yaml").status, 0);
    assert_eq!(folder.trueup_with_key("lint app -f enc.yaml").status, 0);
    assert_eq!(folder.trueup_with_key("lint app -f enc.yaml --set password=wrong").status, 2);
}

#[test]
fn a_changed_file_is_an_error() {
    let text = fixture("values.yaml");
    let line = |start: &str| text.lines().find(|line| line.starts_with(start)).unwrap().to_owned();
    let cases = [
        (text.replace("db.example.com", "evil.example.com"), "its MAC does not match"),
        (text.replace(&line("    ssl:"), ""), "its MAC does not match"),
        (text.replace(&line("password:"), "password: mine"), "its MAC does not match"),
        (text.replace("\npassword:", "\nrenamed:"), "the value renamed of enc.yaml cannot be decrypted"),
        (text[..text.find("sops:").unwrap()].to_owned(), "is SOPS ciphertext"),
    ];
    for (changed, wanted) in cases {
        let said = Folder::chart(SHOWS_ALL)
            .with("enc.yaml", changed)
            .trueup_with_key("render app -f enc.yaml")
            .fails(2);
        assert_has(&said, wanted);
        assert_lacks(&said, PASSWORD);
    }
}

#[test]
fn a_damaged_file_never_gives_other_values() {
    let (text, folder) = (fixture("values.env"), Folder::chart(SHOWS_ALL));
    let damage = (0..text.len(), proptest::char::range(' ', '~'));
    let check = |(at, character): (usize, char)| {
        folder.write("enc.env", format!("{}{character}{}", &text[..at], &text[at + 1..]));
        let run = folder.trueup_with_key("render app -f enc.env --render-sensitive");
        match run.status {
            0 => assert_eq!(values_in(&run.stdout), json!({ "password": PASSWORD, "lines": "one\ntwo=2" })),
            _ => drop(run.fails(2)),
        }
        Ok(())
    };
    crate::support::runner(48).run(&damage, check).unwrap();
}

#[test]
fn ciphertext_is_never_a_secrets_content() {
    let said =
        password_chart().trueup("render app --set-literal password=ENC[AES256_GCM,data:AAAA]").fails(2);
    assert_has(&said, "the key password of Secret/db holds SOPS ciphertext");
    let own_values = password_chart().with("app/values.yaml", fixture("password-only.yaml"));
    assert_has(&own_values.trueup_with_key("render app").fails(2), "is SOPS ciphertext");
}

#[test]
fn an_encrypted_secret_passes_through_to_flux_and_to_nobody_else() {
    let text = fixture("secret.yaml");
    let folder = Folder::new().with("in/secret.yaml", &text);
    folder.trueup("render demo in -n apps --target flux --output-dir out --flux-path out").ok();
    assert_eq!(folder.read("out/install/secret_db.yaml"), format!("---\n{text}"));
    assert_has(&folder.read("out/stages.yaml"), "decryption:\n    provider: sops");
    for target in ["kubectl", "argocd", "helm"] {
        let said =
            folder.trueup_with_key(&format!("render demo in --target {target} --job-image trueup")).fails(1);
        assert_has(&said, "would apply the ciphertext");
    }
    let rendered = folder.trueup_with_key("render demo in --target argocd --render-sensitive").ok();
    assert_eq!(find(&rendered, "Secret/db")["stringData"]["password"], PASSWORD);
    assert_lacks(&rendered, "sops");
    assert_has(&folder.trueup("render demo in --render-sensitive").fails(2), "there is no key for it");
    assert_eq!(folder.trueup("lint in --strict").status, 0);
}

#[test]
fn an_encrypted_secret_gets_its_namespace_without_a_change_to_its_file() {
    let folder = Folder::new().with("in.yaml", fixture("two-secrets.yaml"));
    folder.trueup("render demo in.yaml -n apps --target flux --output-dir out --flux-path out").ok();
    assert_has(&fixture("two-secrets.yaml"), &folder.read("out/install/secret_cache.yaml"));
    assert_has(&folder.read("out/install/kustomization.yaml"), "/metadata/namespace");
}

#[test]
fn the_mac_of_a_stream_covers_all_of_its_documents() {
    let (text, key) = (fixture("two-secrets.yaml"), fixture("first.agekey"));
    let render = |input: &str| {
        run(
            Folder::new()
                .command(TRUEUP)
                .args(["render", "-", "--render-sensitive"])
                .env("SOPS_AGE_KEY", &key),
            input,
        )
    };
    assert_eq!(find(&render(&text).ok(), "Secret/cache")["stringData"]["password"], PASSWORD);
    assert_has(&render(&text.replace("name: cache", "name: other")).fails(2), "its MAC does not match");
}

#[test]
fn a_generator_may_read_encrypted_files() {
    let generators = "secretGenerator: [{name: keys, envs: [values.env]}, {name: file, files: [values.json]}]
generatorOptions: {disableNameSuffixHash: true}";
    let folder = Folder::new().with("in/kustomization.yaml", generators);
    let folder =
        folder.with("in/values.env", fixture("values.env")).with("in/values.json", fixture("values.json"));
    let rendered = folder.trueup_with_key("render in --render-sensitive").ok();
    let decoded = |text: &Json| data_encoding::BASE64.decode(text.as_str().unwrap().as_bytes()).unwrap();
    let keys = &find(&rendered, "Secret/keys")["data"];
    assert_eq!((decoded(&keys["password"]), keys.as_object().unwrap().len()), (PASSWORD.into(), 2));
    let file: Json =
        serde_json::from_slice(&decoded(&find(&rendered, "Secret/file")["data"]["values.json"])).unwrap();
    assert_eq!(file["password"], PASSWORD);
    assert_has(&folder.trueup("render in --render-sensitive").fails(2), "there is no key for it");
}

#[test]
fn a_helm_release_takes_values_from_an_encrypted_secret() {
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: demo, namespace: apps}
spec:
  chart: {spec: {chart: ./app, sourceRef: {kind: GitRepository, name: flux-system}}}
  valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: innocent}]
";
    let folder = Folder::chart(SHOWS_ALL)
        .with("apps/release.yaml", release)
        .with("apps/secrets.yaml", fixture("two-secrets.yaml"));
    let source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: flux-system, namespace: apps}\nspec: {url: 'https://example.com/own.git'}\n";
    let folder = folder
        .with("apps/source.yaml", source)
        .with("trueup.yaml", "repositories: {'https://example.com/own.git': .}");
    folder.commit();
    let command = "render --helm-release apps/release.yaml";
    assert_eq!(
        values_in(&folder.trueup_with_key(&format!("{command} --render-sensitive")).ok())["innocent"],
        PASSWORD
    );
    assert_has(&folder.trueup(command).fails(2), "there is no key for it");
    assert_has(&folder.trueup("lint --helm-release apps/release.yaml").stderr, "placeholders stand in");
    folder.write(
        "app/templates/all.yaml",
        "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {a: {{ .Values.innocent }} }",
    );
    assert_has(&folder.trueup_with_key(command).fails(1), "--public-value innocent");
}

#[test]
fn flux_gets_no_object_whose_kind_is_encrypted() {
    let folder = Folder::new().with("in.yaml", fixture("whole-secret.yaml"));
    let said = folder.trueup("render in.yaml --target flux --output-dir out --flux-path out").fails(1);
    assert_has(&said, "--encrypted-regex");
    assert_has(&folder.trueup_with_key("render in.yaml --render-sensitive").ok(), PASSWORD);
}

#[cfg(unix)]
mod with_programs {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::argocd::{generate, put, server};

    const ARN: &str = "arn:aws:kms:eu-west-1:000000000000:key/test";

    /// A file for a key service. Only [`stand_in`] is ever run on it.
    fn for_service() -> String {
        let text = fixture("password-only.yaml");
        let keys = format!(
            "sops:\n    kms: [{{arn: '{ARN}', enc: AAAA}}]\n    hc_vault: [{{vault_address: 'https://vault.example.com', enc: AAAA}}]\n"
        );
        text.replace("sops:\n", &keys)
    }

    /// A PATH on which `sops` records its input, prints a password, and ends with this status.
    fn stand_in(folder: &Folder, status: i32) -> String {
        let seen = folder.path().join("seen");
        folder.write(
            "bin/sops",
            format!(
                "#!/bin/sh\n/bin/cat > '{}'\necho 'password: from-the-service'\nexit {status}\n",
                seen.display()
            ),
        );
        std::fs::set_permissions(folder.path().join("bin/sops"), PermissionsExt::from_mode(0o755)).unwrap();
        folder.path().join("bin").display().to_string()
    }

    #[test]
    fn a_key_service_is_asked_only_for_a_release_that_is_rendered() {
        let release = |name: &str, more: &str| {
            let chart = "{spec: {chart: ./app, sourceRef: {kind: GitRepository, name: flux-system}}}";
            format!(
                "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
                 metadata: {{name: {name}, namespace: apps}}\nspec: {{chart: {chart}, {more}}}\n"
            )
        };
        let from_secret = "valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: innocent}]";
        let secrets =
            fixture("two-secrets.yaml").replace("sops:\n", &format!("sops:\n    kms: [{{arn: '{ARN}'}}]\n"));
        let folder = Folder::chart(SHOWS_ALL)
            .with("apps/releases.yaml", release("db", from_secret) + &release("web", "values: {a: 1}"))
            .with("apps/secrets.yaml", secrets);
        let path = format!("{}:{}", stand_in(&folder, 128), std::env::var("PATH").unwrap());
        folder.commit();
        folder.write("apps/releases.yaml", release("db", from_secret) + &release("web", "values: {a: 2}"));
        let asks = |command: &str| {
            let done = folder
                .trueup_with(&[("PATH", &path)], &format!("{command} --helm-release apps/releases.yaml"));
            assert!(done.status < 2, "{done:?}");
            folder.path().join("seen").exists()
        };
        assert!(!asks("list"));
        assert!(!asks("diff --against git:HEAD"));
        assert!(asks("lint"));
    }

    #[test]
    fn other_key_services_go_through_the_sops_program() {
        let folder = Folder::chart(SHOWS_ALL).with("enc.yaml", for_service());
        let render =
            |path: &str| folder.trueup_with(&[("PATH", path)], "render app -f enc.yaml --render-sensitive");
        assert_has(&render("/nonexistent").fails(2), "needs the sops program");
        assert_eq!(values_in(&render(&stand_in(&folder, 0)).ok())["password"], "from-the-service");
        assert_has(&render(&stand_in(&folder, 51)).fails(2), "its MAC does not match");
        assert_has(&render(&stand_in(&folder, 128)).fails(2), "there is no key for it");
        assert_lacks(&render(&stand_in(&folder, 25)).fails(2), "from-the-service");
    }

    fn tenant(encrypted: &str) -> (Folder, String) {
        let folder = server();
        put(&folder, "templates/a.yaml", SHOWS_ALL);
        put(&folder, "enc.yaml", encrypted);
        let keys = folder.path().join("keys").display().to_string();
        (folder, keys)
    }

    fn sync(folder: &Folder, project: &str, variables: &[(&str, &str)]) -> Run {
        let parameters = json!([{ "name": "valueFiles", "array": ["secrets://enc.yaml"] }]);
        let usual = [("ARGOCD_APP_PROJECT_NAME", project), ("TRUEUP_RENDER_SENSITIVE", "true")];
        generate(folder, &parameters, &[&usual, variables].concat())
    }

    #[test]
    fn in_argo_cd_only_the_projects_own_identity_decrypts() {
        let ((folder, keys), key) = (tenant(&fixture("password-only.yaml")), fixture("first.agekey"));
        folder.write("keys/shop.agekey", &key);
        folder.write(".config/sops/age/keys.txt", &key);
        assert_has(&sync(&folder, "shop", &[("SOPS_AGE_KEY", &key)]).fails(2), "shop.agekey");
        let bound = [("TRUEUP_SOPS_KEYS", keys.as_str()), ("SOPS_AGE_KEY", &key)];
        assert_has(&sync(&folder, "blog", &bound).fails(2), "blog.agekey");
        assert_eq!(values_in(&sync(&folder, "shop", &bound).ok())["password"], PASSWORD);
    }

    #[test]
    fn in_argo_cd_sops_sees_only_the_allowed_keys() {
        let (folder, keys) = tenant(&for_service());
        let path = stand_in(&folder, 0);
        let variables = [("TRUEUP_SOPS_KEYS", keys.as_str()), ("PATH", &path)];
        folder.write("keys/shop.services", format!("kms {ARN}\n"));
        assert_has(&sync(&folder, "blog", &variables).fails(2), &format!("kms {ARN}"));
        assert!(!folder.path().join("seen").exists());
        assert_eq!(values_in(&sync(&folder, "shop", &variables).ok())["password"], "from-the-service");
        let seen = folder.read("seen");
        assert_has(&seen, ARN);
        assert_lacks(&seen, "vault.example.com");
        assert_lacks(&seen, "AGE ENCRYPTED FILE");
    }
}
