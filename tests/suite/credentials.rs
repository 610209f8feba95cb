//! Two renders that differ only in their credentials are the same bytes, and the containers see what they saw.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value as Json, json};
use trueup::manifest::{Fields, secret_contents};
use trueup::rewrite;
use trueup::rules::Policy;
use trueup::secrets::credential::is_credential;
use trueup::source::{self, Following, Layer, Request, World};

use crate::parts::{annotated, config_map, secret};
use crate::support::{Folder, Run, assert_has, assert_lacks, find, objects, runner};

const PASSWORD: &str = "Tr0ub4dor3xQz";

/// `pod` and `container` are lines of YAML, parted by `|`.
fn deployment(annotations: &str, pod: &str, container: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector: {{matchLabels: {{app: app}} }}
  template:
    metadata:
      labels: {{app: app}}
      annotations: {{ {annotations} }}
    spec:
      {}
      containers:
        - name: main
          image: example.com/app:1
          {}
",
        pod.replace(" || ", "\n      "),
        container.replace(" || ", "\n          ")
    )
}

fn render(template: &str, flags: &str) -> Run {
    Folder::chart(template).trueup(&format!("render demo app --set auth.password={PASSWORD} {flags}"))
}

fn container(stream: &str) -> Json {
    find(stream, "Deployment/app")["spec"]["template"]["spec"]["containers"][0].clone()
}

/// As the kubelet does it.
fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        (expanded, rest) = match (
            after.strip_prefix('$'),
            after.strip_prefix('(').and_then(|inner| inner.split_once(')')),
        ) {
            (Some(after), _) => (expanded + "$", after),
            (_, Some((name, after))) => {
                (expanded + &variables.get(name).cloned().unwrap_or(format!("$({name})")), after)
            }
            _ => (expanded + "$", after),
        };
    }
    expanded + rest
}

/// The environment, the arguments and the files of the Deployment's container.
fn seen_by_container(objects: &[Json]) -> Json {
    let keys = |kind: &str, name: &Json| -> BTreeMap<String, String> {
        let object = objects
            .iter()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == *name)
            .unwrap();
        match kind {
            "Secret" => secret_contents(object)
                .map(|(key, bytes)| (key.to_owned(), String::from_utf8(bytes).unwrap()))
                .collect(),
            _ => object["data"].entries().map(|(key, text)| (key.clone(), text.scalar())).collect(),
        }
    };
    let source = |holder: &Json, [plain, secret]: [&str; 2], name: &str| match holder.get(secret) {
        Some(reference) => (keys("Secret", &reference[name]), reference.clone()),
        None => (keys("ConfigMap", &holder[plain]["name"]), holder[plain].clone()),
    };
    let pod =
        &objects.iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"];
    let (container, mut variables) = (&pod["containers"][0], BTreeMap::new());
    for from in container["envFrom"].items() {
        let (keys, _) = source(from, ["configMapRef", "secretRef"], "name");
        variables
            .extend(keys.into_iter().map(|(key, text)| (format!("{}{key}", from["prefix"].text()), text)));
    }
    for variable in container["env"].items() {
        let text = match variable
            .get("valueFrom")
            .map(|from| source(from, ["configMapKeyRef", "secretKeyRef"], "name"))
        {
            Some((keys, reference)) => keys[reference["key"].text()].clone(),
            None => expand(variable["value"].text(), &variables),
        };
        variables.insert(variable["name"].scalar(), text);
    }
    let words = ["command", "args"].iter().flat_map(|list| container[list].items());
    let words = Vec::from_iter(words.map(|word| expand(word.text(), &variables)));
    let files =
        pod["volumes"].items().iter().map(|volume| source(volume, ["configMap", "secret"], "secretName").0);
    variables.retain(|name, _| !name.starts_with("TRUEUP_"));
    json!({ "variables": variables, "words": words, "files": Vec::from_iter(files) })
}

#[test]
fn the_output_says_nothing_about_a_credential_and_the_container_sees_the_same() {
    let spellings = [
        "$p",
        "b64enc $p",
        "urlquery $p",
        "printf `app:%s` $p | b64enc",
        "sha256sum $p",
        "dict `password` $p | toJson",
        "toYaml .Values.auth",
        "upper $p",
        "printf `%s/%s` $p .Values.auth.token",
    ];
    let surroundings = [
        "@",
        "--password=@",
        "$(USER):@ $$HOME $(NONE)",
        "$(echo @ $$ | cat) $",
        "$@$(USER)",
        "a\\nb = @\\nc",
    ];
    let places = [
        "env: [{name: USER, value: app}, {name: X, value: @}, {name: Y, value: $(X)}]",
        "env: [{name: USER, value: app}] || args: [run, @]",
        "command: [sh, -c, @] || args: [--password, @]",
        "envFrom: [{prefix: P_, configMapRef: {name: settings}}] || args: [$(P_key)]",
        "env: [{name: X, valueFrom: {configMapKeyRef: {name: settings, key: key}}}]",
        "volumeMounts: [{name: files, mountPath: /etc/app}]",
    ];
    let password = || "[A-Z][0-9]([a-zA-Z0-9]|[-$(&'\" :#/+=\\\\]|\\$\\$){3,20}[a-z]";
    let cases = (
        select(spellings.to_vec()),
        select(surroundings.to_vec()),
        select(places.to_vec()),
        vec(password(), 4),
    );
    runner(60)
        .run(&cases, |(spelling, around, place, passwords)| {
            let (before, after) = around.split_once('@').unwrap();
            let text = format!("{{{{ print \"{before}\" ({spelling}) \"{after}\" | quote }}}} ");
            let has_files = place.contains("volumeMounts");
            let pod = if has_files { "volumes: [{name: files, configMap: {name: settings}}]" } else { "" };
            let settings = config_map("settings", &format!("key: {text}\n  other: plain"));
            let template = [
                "{{ $p := .Values.auth.password }}\n",
                if has_files || place.contains("configMap") { &settings } else { "" },
                &deployment(
                    "checksum/all: {{ toJson .Values | sha256sum }}",
                    pod,
                    &place.replace('@', &text).replace("}}}", "} } }").replace("}}]", "} }]"),
                ),
            ];
            let folder = Folder::chart(&template.concat());
            let mut outputs = Vec::new();
            for pair in passwords.chunks(2) {
                let values = json!({ "auth": { "password": pair[0], "token": pair[1] } }).to_string();
                folder.write("values.json", &values);
                outputs.push(folder.trueup("render demo app -f values.json").ok());

                let values = vec![Layer::Text { name: "values".into(), yaml: values }];
                let request = Request {
                    name: "demo".into(),
                    source: folder.path().join("app"),
                    values,
                    ..Request::default()
                };
                let of_helm = objects(&source::raw(&request, &mut World::default()).unwrap().stream());
                let (mut release, policy) =
                    (source::load(&request, &mut World::default()).unwrap(), Policy::default());
                rewrite::settle_credentials(&mut release, &policy, Following::ToConceal).unwrap();
                rewrite::relocate(&mut release, &policy).unwrap();
                let ours = Vec::from_iter(release.objects.into_iter().map(|object| object.body));
                prop_assert_eq!(
                    seen_by_container(&ours),
                    seen_by_container(&of_helm),
                    "{}",
                    template.concat()
                );
            }
            prop_assert_eq!(&outputs[0], &outputs[1], "{}", template.concat());
            Ok(())
        })
        .unwrap();
}

#[test]
fn a_name_counts_by_its_last_words() {
    for name in [
        "password",
        "bindPassword",
        "DB_PASS",
        "API_KEY",
        "apikey",
        "clientSecret",
        "auth-token",
        "passwordHash",
    ] {
        assert!(is_credential(name, "hunter2"), "{name}");
    }
    for name in [
        "passwordKey",
        "tokenPath",
        "bypass",
        "maxTokens",
        "existingSecret",
        "tlsSecret",
        "usePassword",
        "key",
        "proxy_pass",
    ] {
        assert!(!is_credential(name, "hunter2"), "{name}");
    }
    for text in [
        "",
        "true",
        "$(DB_PASSWORD)",
        "${TOKEN}",
        "$__env{PASSWORD}",
        "$oidc.clientSecret",
        "/run/secrets/token",
    ] {
        assert!(!is_credential("password", text), "{text}");
    }
}

#[test]
fn each_place_gets_its_own_kind_of_reference() {
    let lines = "env: [{name: DB, value: {{ .Values.auth.password }} }] || args: ['--ldap-password={{ .Values.auth.password }}']";
    let rendered = render(&deployment("", "", lines), "");
    assert_has(&rendered.stderr, "Secret/app-deployment-credentials (from Deployment/app)");
    let container = container(&rendered.ok());
    let from = |key: &str| json!({ "secretKeyRef": { "name": "app-deployment-credentials", "key": key } });
    let variables = json!([
        { "name": "TRUEUP_LDAP_PASSWORD", "valueFrom": from("main.LDAP_PASSWORD") },
        { "name": "DB", "valueFrom": from("main.DB") },
    ]);
    assert_eq!(
        (&container["env"], &container["args"]),
        (&variables, &json!(["--ldap-password=$(TRUEUP_LDAP_PASSWORD)"]))
    );
    assert_has(
        &render(&deployment("", "", lines), "--render-sensitive").ok(),
        &format!("--ldap-password={PASSWORD}"),
    );
}

#[test]
fn a_mounted_config_map_goes_whole_so_that_running_pods_keep_their_files() {
    let settings =
        config_map("settings", "a.conf: 'password = {{ .Values.auth.password }}'\n  b.conf: plain");
    let mounted =
        deployment("", "volumes: [{name: files, configMap: {name: settings, defaultMode: 288} }]", "");
    let rendered = render(&(settings.clone() + &mounted), "").ok();
    assert_lacks(&rendered, "kind: ConfigMap");
    let volume = json!({ "name": "files", "secret": { "secretName": "settings-configmap-credentials", "defaultMode": 288 } });
    assert_eq!(find(&rendered, "Deployment/app")["spec"]["template"]["spec"]["volumes"], json!([volume]));

    let rendered =
        render(&(settings + &deployment("", "", "envFrom: [{configMapRef: {name: settings} }]")), "").ok();
    assert_eq!(find(&rendered, "ConfigMap/settings")["data"], json!({ "b.conf": "plain" }));
}

#[test]
fn what_cannot_move_is_refused() {
    let used = config_map("settings", "a: {{ .Values.auth.password }}")
        + &deployment("", "", "envFrom: [{configMapRef: {name: settings} }]");
    let role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: a}\nrules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]\n";
    let resource = "apiVersion: example.com/v1\nkind: Database\nmetadata: {name: a}\nspec: {apiKey: {{ .Values.auth.password }} }\n";
    let in_probe = "env: [{name: P, value: {{ .Values.auth.password }} }] || livenessProbe: {exec: {command: [check, $(P)]} }";
    for (template, reason) in [
        (
            deployment("", "", "livenessProbe: {httpGet: {port: 80, path: /{{ .Values.auth.password }} } }"),
            "a probe",
        ),
        (
            deployment(
                "",
                "",
                "lifecycle: {preStop: {exec: {command: [stop, {{ .Values.auth.password }}]} } }",
            ),
            "a lifecycle hook",
        ),
        (deployment("", "", in_probe), "/env/0/value holds"),
        (deployment("note: {{ .Values.auth.password | b64enc }}", "", ""), "annotations/note holds"),
        (resource.to_owned(), "a custom resource"),
        (used + role, "nothing but pods can read"),
    ] {
        let said = render(&template, "").fails(1);
        assert_has(&said, reason);
        assert_has(&said, "--public-value auth.password");
        assert_lacks(&said, PASSWORD);
    }
}

#[test]
fn a_credential_is_known_by_its_origin() {
    let template = deployment("", "", "args: [{{ toJson .Values | quote }}]");
    let shows = |values: &str, flags: &str| {
        let folder = Folder::chart(&template)
            .with("app/values.yaml", "own: {password: Published9}")
            .with("given.yaml", values.replace('@', PASSWORD));
        let rendered = folder.trueup(&format!("render app -f given.yaml {flags}")).ok();
        assert_has(&rendered, "Published9");
        rendered.contains(PASSWORD)
    };
    for values in [
        "a: {token: @}",
        "env: [{name: DB_PASSWORD, value: @}]",
        "url: postgres://app:@@db",
        "passwords: [@]",
        "adminPassword: {value: @}",
    ] {
        assert!(
            !shows(
                &values
                    .replace("@@", &format!("{PASSWORD}\\x40"))
                    .replace("postgres:", "\"postgres:")
                    .replace("db", "db\""),
                ""
            ),
            "{values}"
        );
    }
    assert!(shows("a: {seed: @}", "") && !shows("a: {seed: @}", "--secret-value a"));
    assert!(shows("a: {token: @}", "--public-value a.token") && shows("existingSecret: {token: @}", ""));
}

#[test]
fn what_a_parent_gives_to_a_subchart_counts_as_given() {
    let folder = Folder::chart("")
        .with("app/values.yaml", format!("db: {{password: {PASSWORD}}}"))
        .with("app/charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n")
        .with("app/charts/db/values.yaml", "token: Published9")
        .with(
            "app/charts/db/templates/all.yaml",
            deployment("", "", "args: [{{ .Values.password }}, {{ .Values.token }}]"),
        );
    assert_eq!(
        container(&folder.trueup("render app").ok())["args"],
        json!(["$(TRUEUP_CREDENTIAL)", "Published9"])
    );
}

#[test]
fn a_value_that_names_something_is_a_reference() {
    let lines =
        "env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: {{ .Values.auth.password }} } } }]";
    assert_has(&render(&deployment("", "", lines), "").ok(), PASSWORD);
}

#[test]
fn a_value_under_a_credential_key_of_a_secret_is_one_whatever_its_path() {
    let template = secret("db", "stringData: {API_KEY: {{ .Values.word }} }")
        + &deployment("sum: {{ sha1sum .Values.word }}", "", "args: [{{ urlquery .Values.word }}]");
    assert_eq!(render(&template, "--set word=one&two").ok(), render(&template, "--set word=three&four").ok());
}

#[test]
fn a_checksum_follows_its_other_inputs_and_ties_the_pods_to_the_secret() {
    let content = secret(
        "db",
        "stringData: {user: '{{ .Values.user }}', password: {{ .Values.auth.password }}, cookie: {{ randAlpha 9 }} }",
    );
    let folder = Folder::chart(&deployment(
        "checksum/db: {{ include `app/templates/db.yaml` . | sha256sum }}",
        "",
        "",
    ))
    .with("app/templates/db.yaml", content);
    let rendered = |flags: &str| folder.trueup(&format!("render app --set auth.password={flags}")).ok();
    assert_eq!(rendered("one"), rendered("another"));
    assert_ne!(rendered("one"), rendered("one,user=app"));
    assert_ne!(rendered("one --render-sensitive"), rendered("another --render-sensitive"));

    let values = vec![Layer::Text { name: "values".into(), yaml: "auth: {password: one}".into() }];
    let request =
        Request { name: "demo".into(), source: folder.path().join("app"), values, ..Request::default() };
    let release = source::load(&request, &mut World::default()).unwrap();
    let ties = Vec::from_iter(
        release.ties().iter().map(|tie| [tie.workload, tie.secret].map(|at| release.objects[at].to_string())),
    );
    assert_eq!(ties, [["Deployment/app", "Secret/db"]]);
}

#[test]
fn a_chart_that_checks_its_password_still_renders() {
    let check = "{{ if ne (len .Values.auth.password) 13 }}{{ fail `13 characters` }}{{ end }}\n";
    let rendered =
        render(&(check.to_owned() + &deployment("", "", "args: [{{ .Values.auth.password }}]")), "").ok();
    assert_lacks(&rendered, PASSWORD);
}

#[test]
fn a_stream_loses_the_copies_and_the_checksum_of_its_secret() {
    let stream = |password: &str, sum: char| {
        let lines =
            format!("args: ['--url=db://app:{password}@db'] || envFrom: [{{secretRef: {{name: db}}}}]");
        secret("db", &format!("stringData: {{DB_PASS: {password}}}"))
            + &deployment(&format!("checksum/secret: {}", sum.to_string().repeat(64)), "", &lines)
    };
    let rendered = |text: String| Folder::new().pipe(&text, "render -").ok();
    assert_eq!(rendered(stream(PASSWORD, 'a')), rendered(stream("An0therOne9", 'b')));
}

#[test]
fn a_secret_in_any_wrapping_is_refused() {
    let plain = format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata: {{note: {}}}\n",
        data_encoding::BASE64.encode(b"hunter22")
    );
    let as_json = objects(&plain)[0].to_string();
    let key = data_encoding::BASE64.encode(crate::rules::authority().key.as_bytes());
    for (stream, reason) in [
        (plain.clone() + &config_map("b", "c: d")[4..], "put a line of ---"),
        (
            format!(
                "apiVersion: example.com/v1\nkind: Remote\nmetadata: {{name: a}}\nspec: {{manifest: {as_json}}}\n"
            ),
            "/spec/manifest holds a Secret",
        ),
        (config_map("a", &format!("manifest: {plain:?}")), "/data/manifest holds a Secret"),
        (
            config_map("a", &format!("config: |\n    users:\n    - client-key-data: {key}")),
            "holds a private key",
        ),
    ] {
        assert_has(&Folder::chart(&stream).trueup("render app").fails(1), reason);
    }
}

#[test]
fn a_message_shows_no_credential_in_any_encoding() {
    for encoding in [
        "toJson",
        "toYaml",
        "b64enc",
        "b32enc",
        "upper",
        "urlquery",
        "trunc 9",
        "sha256sum",
        "printf `%x`",
        "cat `a` | b64enc",
    ] {
        let folder = Folder::chart(&format!(
            "{{{{ fail (printf `this is wrong: %s` (.Values.password | {encoding})) }}}}"
        ));
        let said = |password: &str| folder.trueup(&format!("render app --set password={password}")).fails(2);
        assert_has(&said("Tr0ub4dor3&x"), "this is wrong");
        assert_eq!(said("Tr0ub4dor3&x"), said("C0rr3ctH0r&x"), "{encoding}");
    }
}

#[test]
fn a_generated_value_in_a_container_is_made_in_the_cluster() {
    let lines = "env: [{name: ID, value: {{ uuidv4 }} }, {name: AT, value: '{{ now | unixEpoch }}'}] || args: ['--seed={{ randNumeric 9 }}']";
    let rendered = render(&deployment("", "", lines), "--target argocd --job-image trueup").ok();
    assert_eq!(container(&rendered)["args"], json!(["--seed=$(TRUEUP_SEED)"]));
    for generator in ["uuidv4", "now", "randNumeric"] {
        assert_has(&rendered, &format!("\"{generator}\""));
    }
}

#[test]
fn no_time_of_a_stand_in_is_printed_or_tested() {
    let expiring = annotated(
        &config_map("c", "a: b"),
        "expires: {{ now | dateModify `+24h` | date `2006-01-02` | quote }} ",
    );
    assert_has(&render(&expiring, "").fails(1), "holds the time");
    let frozen = config_map(
        "c",
        "mode: {{ if hasPrefix `2027` (now | date `2006-01-02`) }}frozen{{ else }}open{{ end }}",
    );
    assert_has(&render(&frozen, "").fails(1), "tests the time");
    assert_has(
        &render(&annotated(&config_map("c", "a: b"), "shared-secret: {{ randAlpha 9 }} "), "").fails(1),
        "anyone can guess",
    );
}

#[test]
fn a_restart_annotation_changes_with_what_the_pods_read() {
    for trigger in ["randAlphaNum 5", "now | date `20060102150405`", "uuidv4 | sha256sum"] {
        let template = config_map("settings", "level: '{{ .Values.level }}'")
            + &deployment(&format!("at: {{{{ {trigger} | quote }}}}"), "", "");
        let at = |level: &str| {
            find(&render(&template, &format!("--set level={level}")).ok(), "Deployment/app")["spec"]["template"]["metadata"]["annotations"]["at"].scalar()
        };
        assert_eq!(at("info"), at("info"));
        assert_ne!(at("info"), at("debug"));
        assert!(!at("info").starts_with("200"));
    }
}

#[test]
fn a_weak_password_is_named_once() {
    let template = secret("db", "stringData: {password: {{ .Values.password }} }")
        + &deployment("", "", "").replace("app", "notebook").replace("notebooks/v1", "apps/v1");
    let folder = Folder::chart(&template).with("app/values.yaml", "password: changeme");
    let said = folder.trueup("render app --set password=notebook").fails(1);
    assert_eq!(said.matches("refused").count(), 1, "{said}");
    assert_has(&said, "choose another password");
    assert_has(&folder.trueup("render app").stderr, "published default password in Secret/db (password)");
    assert_lacks(&folder.trueup(&format!("render app --set password={PASSWORD}")).stderr, "default password");
}

#[test]
fn a_diff_and_a_snapshot_show_no_credential_that_stays_in_place() {
    let lines =
        "env: [{name: X, value: {{ .Values.auth.password | b32enc }} }] || args: ['--v={{ .Values.v }}']";
    let folder = Folder::chart(&deployment("checksum/a: {{ sha256sum .Values.auth.password }}", "", lines));
    let by_hand = "env: [{name: DB_PASSWORD, value: ByHand1}] || args: [--token, ByHand2, --api-key=ByHand3, 'db://app:ByHand4@db']";
    folder.write("old.yaml", deployment("", "", by_hand));
    let flags = format!("--render-sensitive --set auth.password={PASSWORD}");
    let real =
        find(&folder.trueup(&format!("render app {flags}")).ok(), "Deployment/app")["spec"]["template"]
            .clone();
    folder.trueup(&format!("snapshot app --output-dir out {flags}")).ok();
    let stored =
        String::from_iter(folder.files("out").iter().map(|file| folder.read(&format!("out/{file}"))));
    let diff = folder.trueup(&format!("diff app --against old.yaml {flags}")).stdout;
    assert_has(&diff, "--v=");
    for shown in [&diff, &stored] {
        assert_lacks(shown, real["spec"]["containers"][0]["env"][0]["value"].text());
        assert_lacks(shown, real["metadata"]["annotations"]["checksum/a"].text());
        assert_lacks(shown, "ByHand");
    }
}

#[test]
fn a_given_authority_signs_as_under_helm() {
    let sign = "{{ $ca := buildCustomCert (b64enc .Values.cert) (b64enc .Values.key) }}{{ $leaf := genSignedCert `a` nil nil 9 $ca }}\n";
    let parsed = "{{ $_ := (mustFromJson .Values.token).auths.registry }}";
    let parts = [
        parsed,
        sign,
        &secret("tls", "data: {tls.crt: {{ b64enc $leaf.Cert }} }"),
        &config_map("ca", "ca.crt: {{ quote $ca.Cert }}"),
    ];
    let authority = crate::rules::authority();
    let values = json!({ "cert": authority.certificate, "key": authority.key, "token": r#"{"auths": {}}"# });
    let rendered = Folder::chart(&parts.concat())
        .with("given.json", values.to_string())
        .trueup("render app -f given.json")
        .ok();
    assert_eq!(find(&rendered, "ConfigMap/ca")["data"]["ca.crt"], authority.certificate);
}

#[test]
fn a_manifest_among_the_values_loses_only_its_key() {
    let key = data_encoding::BASE64.encode(crate::rules::authority().key.as_bytes());
    let values =
        json!({ "extra": [secret("tls", &format!("data:\n  tls.key: {key}")), config_map("c", "a: b")] });
    let folder = Folder::chart("{{ range .Values.extra }}{{ tpl . $ }}{{ end }}")
        .with("given.json", values.to_string());
    let rendered = folder.trueup("render app -f given.json");
    assert_has(&rendered.stderr, "withheld Secret/tls");
    assert_eq!(objects(&rendered.ok()).len(), 1);
}

#[test]
fn a_name_that_is_a_credential_stays_out_of_a_certificates_recipe() {
    let template = "{{ $ca := genCA .Values.auth.password 9 }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: a.example.com, clientConfig: {url: 'https://example.com', caBundle: {{ b64enc $ca.Cert }} } }]
";
    let template = template.to_owned() + &secret("ca", "data: {ca.crt: {{ b64enc $ca.Cert }} }");
    assert_lacks(&render(&template, "--target argocd --job-image trueup --bootstrap manual").ok(), PASSWORD);
}

#[test]
fn a_test_of_a_duration_is_no_test_of_the_time() {
    let template =
        "{{ $now := now }}\n".to_owned() + &config_map("c", "waits: '{{ ne $now (dateModify `5m` $now) }}'");
    assert_eq!(find(&render(&template, "").ok(), "ConfigMap/c")["data"]["waits"], "true");
}

#[test]
fn a_password_inside_a_given_file_is_a_credential() {
    let chart = config_map("settings", "app.conf: {{ .Values.config | quote }}")
        + &deployment(
            "checksum/config: {{ sha256sum .Values.config }} ",
            "volumes: [{name: settings, configMap: {name: settings}}]",
            "volumeMounts: [{name: settings, mountPath: /etc/app}]",
        );
    let folder = Folder::chart(&chart);
    let render = |config: &str| {
        folder.write("given.yaml", json!({ "config": config }).to_string());
        folder.trueup("render demo app -f given.yaml --bootstrap manual").ok()
    };
    for form in [
        "db:\n  password: TEXT\n",
        "[db]\nbind_password = \"TEXT\"\n",
        r#"{"apiKey": "TEXT"}"#,
        "--token=TEXT -v",
    ] {
        assert_eq!(render(&form.replace("TEXT", PASSWORD)), render(&form.replace("TEXT", "other-Passw0rd")));
    }
    for harmless in [
        "password: ${DB_PASSWORD}",
        "password_file: /run/db",
        "token: {{ .token }}",
        "max_token: 100",
        "PASSWORD = os.environ['DB']",
    ] {
        assert_eq!(find(&render(harmless), "ConfigMap/settings")["data"]["app.conf"], harmless);
    }
}
