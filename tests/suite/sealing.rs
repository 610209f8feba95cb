//! `--seal`: Secrets that go to Git encrypted.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aes_gcm::KeyInit;
use aes_gcm::aead::Aead;
use data_encoding::BASE64;
use proptest::prelude::*;
use rsa::pkcs1::DecodeRsaPrivateKey;
use serde_json::{Value as Json, json};
use trueup::pki;

use crate::parts::{annotated, deployment, secret};
use crate::sops::{fixture, recipient};
use crate::support::{Folder, Run, assert_has, assert_lacks, find, objects, outline, run, runner};

pub const SEAL_KEY: (&str, &str) = ("TRUEUP_SEAL_KEY", "0123456789abcdef0123456789abcdef");
pub const TO_FLUX: &str = "render demo app -n apps --target flux --output-dir out --flux-path out";
pub const FOR_CONTROLLER: &str = "--seal sealed-secrets --seal-cert cert.pem";

fn certificate(days: i64) -> pki::Pair {
    let request = pki::CertificateRequest {
        common_name: "controller".to_owned(),
        days,
        ..pki::CertificateRequest::default()
    };
    pki::issue(&request, None, None).unwrap()
}

pub static CONTROLLER: LazyLock<pki::Pair> = LazyLock::new(|| certificate(10));

/// The Secrets `one` and `two`, whose passwords are the values of those names, each with a Deployment.
pub fn two_secrets() -> Folder {
    let part = |name: &str| {
        let password = format!("stringData: {{user: app, password: {{{{ .Values.{name} | quote }}}} }}");
        secret(name, &password) + &deployment(name, name)
    };
    with_keys(Folder::chart(&(part("one") + &part("two")))).with("app/values.yaml", "one: ''\ntwo: ''\n")
}

pub fn with_keys(folder: Folder) -> Folder {
    let rule = format!(
        "creation_rules:\n- path_regex: ^out/.*/secret_.*\\.yaml$\n  age: {}\n",
        recipient("first.agekey")
    );
    folder.with(".sops.yaml", rule).with("cert.pem", &CONTROLLER.certificate)
}

/// A given password, a generated one, and a URL around both.
pub fn mixed() -> Folder {
    let keys = "stringData:
  password: {{ .Values.password | quote }}
  token: {{ $token }}
  url: {{ printf `db://app:%s@db/?token=%s` .Values.password $token | quote }}";
    let template =
        "{{- $token := randAlphaNum 20 }}\n".to_owned() + &secret("db", keys) + &deployment("db", "db");
    with_keys(Folder::chart(&template))
}

fn stored(folder: &Folder) -> BTreeMap<String, String> {
    folder.files("out").into_iter().map(|file| (file.clone(), folder.read(&format!("out/{file}")))).collect()
}

fn changed(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> Vec<String> {
    let differing = after.iter().filter(|(file, text)| before.get(*file) != Some(text));
    // The record has a digest of all the others.
    let differing = differing.filter(|(file, _)| *file != "installed/record.yaml");
    differing.map(|(file, _)| file.rsplit('/').next().unwrap().to_owned()).collect()
}

fn decoded(data: &Json) -> BTreeMap<String, String> {
    let text =
        |value: &Json| String::from_utf8(BASE64.decode(value.as_str().unwrap().as_bytes()).unwrap()).unwrap();
    data.as_object().unwrap().iter().map(|(key, value)| (key.clone(), text(value))).collect()
}

/// The content of a SealedSecret, opened as the controller does it.
pub fn unsealed(sealed: &Json) -> BTreeMap<String, String> {
    let key = rsa::PrivateKey::from_pkcs1_pem(&CONTROLLER.key).unwrap();
    let text = |field: &str| sealed["metadata"][field].as_str().unwrap();
    let open = |value: &Json| {
        let bytes = BASE64.decode(value.as_str().unwrap().as_bytes()).unwrap();
        let (wrapped, content) = bytes[2..].split_at(usize::from(u16::from_be_bytes([bytes[0], bytes[1]])));
        let scope = format!("{}/{}", text("namespace"), text("name"));
        let session =
            key.decrypt(rsa::Oaep::<sha2::Sha256>::new_with_label(scope.as_bytes()), wrapped).unwrap();
        let cipher = aes_gcm::Aes256Gcm::new_from_slice(&session).unwrap();
        String::from_utf8(cipher.decrypt(&[0; 12].into(), content).unwrap()).unwrap()
    };
    sealed["spec"]["encryptedData"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.clone(), open(value)))
        .collect()
}

/// The content of the sealed Secret of this name in the output folder.
fn content(folder: &Folder, name: &str) -> BTreeMap<String, String> {
    let (file, text) = stored(folder)
        .into_iter()
        .find(|(file, _)| file.contains("secret") && file.ends_with(&format!("_{name}.yaml")))
        .unwrap();
    if file.contains("sealedsecret") {
        return unsealed(&objects(&text)[0]);
    }
    decoded(
        &objects(&folder.trueup_with_key(&format!("render out/{file} --render-sensitive")).ok())[0]["data"],
    )
}

fn assert_hidden(folder: &Folder, password: &str) {
    let all: String = stored(folder).into_values().collect();
    assert_lacks(&all, password);
    assert_lacks(&all, BASE64.encode(password.as_bytes()).trim_end_matches('='));
}

const GIVEN: &str = "--set one=first-password,two=second-password";

#[test]
fn flux_gets_sops_files_and_is_told_to_decrypt_them() {
    let folder = two_secrets();
    let run = folder.trueup(&format!("{TO_FLUX} --seal sops {GIVEN}"));
    assert_has(&run.stderr, "sealed Secret/one, Secret/two");
    assert_lacks(&run.stderr, "bootstrap");
    assert_hidden(&folder, "first-password");
    assert_eq!(json!(content(&folder, "one")), json!({ "password": "first-password", "user": "app" }));
    let stage = find(&folder.read("out/stages.yaml"), "Kustomization/apps-demo-install");
    assert_eq!(
        stage["spec"]["decryption"],
        json!({ "provider": "sops", "secretRef": { "name": "sops-age" } })
    );
}

#[test]
fn a_sealed_secret_comes_after_the_job_that_hands_it_over_and_before_its_pods() {
    let folder = two_secrets();
    let render =
        |flags: &str| folder.trueup(&format!("render demo app -n apps {FOR_CONTROLLER} {GIVEN} {flags}"));
    let rendered = render("--target argocd --job-image trueup").ok();
    assert_has(&outline(&rendered), "-        -1  SealedSecret/one");
    assert_has(&outline(&rendered), "-         0  Deployment/one");
    let sealed = find(&rendered, "SealedSecret/one");
    assert_eq!(unsealed(&sealed)["password"], "first-password");
    let marks = &sealed["spec"]["template"]["metadata"]["annotations"];
    assert_eq!(marks["sealedsecrets.bitnami.com/managed"], "true");
    assert_eq!(marks["sealedsecrets.bitnami.com/skip-set-owner-references"], "true");
    assert_eq!(marks["helm.sh/resource-policy"], "keep");
    let recipe = find(&rendered, "ConfigMap/demo-trueup-bootstrap")["data"].to_string();
    assert_has(&recipe, "sealedsecrets.bitnami.com/managed");
    assert_lacks(&recipe, "first-password");
    assert_has(&render("--target argocd").stderr, "--protect-only");
    assert!(outline(&render("").ok()).starts_with("-         0  SealedSecret/one"));
    folder.trueup(&format!("{TO_FLUX} {FOR_CONTROLLER} {GIVEN}")).ok();
    let install = find(&folder.read("out/stages.yaml"), "Kustomization/apps-demo-install");
    assert_eq!(install["spec"]["dependsOn"][0]["name"], "apps-demo-sealed");
}

#[test]
fn sealed_output_passes_through_again_unchanged() {
    let folder = two_secrets();
    let flags = "-n apps --target argocd --job-image trueup";
    let rendered = folder.trueup(&format!("render demo app {flags} {FOR_CONTROLLER} {GIVEN}")).ok();
    assert_eq!(outline(&folder.pipe(&rendered, &format!("render demo - {flags}")).ok()), outline(&rendered));
}

#[test]
fn a_hook_and_a_secret_of_one_name_both_keep_their_bytes() {
    let twin =
        annotated(&secret("one", "stringData: {password: {{ .Values.two }} }"), "helm.sh/hook: pre-install");
    let folder = two_secrets().with("app/templates/twin.yaml", twin);
    let render = || {
        folder.trueup_with_key(&format!("{TO_FLUX} --seal sops {GIVEN}")).ok();
        stored(&folder)
    };
    assert_eq!(render(), render());
}

#[test]
fn a_secret_that_is_a_hook_stays_one() {
    let hook =
        annotated(&secret("early", "stringData: {password: {{ .Values.a }} }"), "helm.sh/hook: pre-install");
    let flags = format!("--target argocd --job-image trueup {FOR_CONTROLLER} --set a=first-password");
    let rendered = with_keys(Folder::chart(&hook)).trueup(&format!("render demo app {flags}")).ok();
    let wave = |label: &str| {
        let object = find(&rendered, label);
        object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"]
            .as_str()
            .unwrap()
            .parse::<i32>()
            .unwrap()
    };
    assert!(wave("Job/demo-trueup-bootstrap") < wave("SealedSecret/early"));
    let sealed = find(&rendered, "SealedSecret/early");
    assert_eq!(sealed["metadata"]["annotations"]["helm.sh/hook"], "pre-install");
    assert_lacks(&sealed["spec"]["template"].to_string(), "helm.sh/hook");
}

#[test]
fn only_what_changed_is_sealed_anew_and_rolled() {
    let identity = fixture("first.agekey");
    for (method, file) in
        [("--seal sops", "secret_one.yaml"), (FOR_CONTROLLER, "sealedsecret.bitnami.com_one.yaml")]
    {
        for key in [SEAL_KEY, ("SOPS_AGE_KEY", &identity)] {
            let folder = two_secrets();
            let render = |flags: &str| {
                folder.trueup_with(&[key], &format!("{TO_FLUX} {method} {GIVEN} {flags}")).ok();
                stored(&folder)
            };
            let first = render("");
            assert_eq!(render(""), first);
            let second = render("--set one=another-password");
            assert_eq!(changed(&first, &second), ["deployment_one.yaml", file]);
            assert_eq!(content(&folder, "one")["password"], "another-password");
        }
    }
}

#[test]
fn a_new_label_keeps_the_ciphertext_and_new_recipients_roll_no_pod() {
    let folder = two_secrets();
    let render = |flags: &str| {
        folder.trueup_with(&[SEAL_KEY], &format!("{TO_FLUX} --seal sops {GIVEN} {flags}")).ok();
        stored(&folder)
    };
    let first = render("");
    let template = folder.read("app/templates/all.yaml");
    folder.write(
        "app/templates/all.yaml",
        template.replacen("  name: one\n", "  name: one\n  labels: {new: label}\n", 1),
    );
    let labelled = render("");
    assert_eq!(
        labelled["install/secret_one.yaml"].replace("  labels:\n    new: label\n", ""),
        first["install/secret_one.yaml"]
    );
    assert_eq!(content(&folder, "one")["password"], "first-password");
    let other = render(&format!("--age {}", recipient("second.agekey")));
    assert_eq!(changed(&labelled, &other), ["secret_one.yaml", "secret_two.yaml"]);
    assert_eq!(changed(&other, &render(&format!("--reseal --age {}", recipient("second.agekey")))).len(), 2);
}

#[test]
fn a_render_that_cannot_tell_what_changed_is_refused() {
    for method in ["--seal sops", FOR_CONTROLLER] {
        let (folder, command) = (two_secrets(), format!("{TO_FLUX} {method} {GIVEN}"));
        folder.trueup_with(&[SEAL_KEY], &command).ok();
        let first = stored(&folder);
        assert_has(&folder.trueup(&command).fails(1), "--reseal");
        assert_has(
            &folder.trueup_with(&[(SEAL_KEY.0, "another key, as long as the first")], &command).fails(1),
            "another key",
        );
        assert_has(&folder.trueup_with(&[(SEAL_KEY.0, "short")], &command).fails(2), "could be guessed");
        assert_eq!(stored(&folder), first);
        folder.trueup(&format!("{command} --reseal")).ok();
        assert_eq!(changed(&first, &stored(&folder)).len(), 4);
    }
}

#[test]
fn a_mixed_secret_is_completed_from_a_sealed_recipe() {
    for method in ["--seal sops", FOR_CONTROLLER] {
        let folder = mixed();
        let render = |flags: &str| folder.trueup_with(&[SEAL_KEY], &format!("{TO_FLUX} {method} {flags}"));
        assert_has(&render("--set password=first-password").fails(1), "--job-image");
        render("--job-image trueup --set password=first-password").ok();
        let first = stored(&folder);
        assert_hidden(&folder, "first-password");
        let recipe = &content(&folder, "demo-trueup-bootstrap")["recipe.json"];
        assert_has(recipe, "first-password");
        assert_has(recipe, "randAlphaNum");
        render("--job-image trueup --set password=first-password").ok();
        assert_eq!(stored(&folder), first);
        render("--job-image trueup --set password=other-password").ok();
        assert!(changed(&first, &stored(&folder)).contains(&"job_demo-trueup-bootstrap.yaml".to_owned()));
    }
}

#[test]
fn a_job_waits_for_the_recipe_that_it_was_rendered_with() {
    let flags = format!("--target argocd --job-image trueup {FOR_CONTROLLER} --set password=first-password");
    let rendered = mixed().trueup(&format!("render demo app {flags}")).ok();
    let keys = Vec::from_iter(unsealed(&find(&rendered, "SealedSecret/demo-trueup-bootstrap")).into_keys());
    let job = find(&rendered, "Job/demo-trueup-bootstrap");
    let items = job["spec"]["template"]["spec"]["volumes"][0]["secret"]["items"].as_array().unwrap();
    assert_eq!(Vec::from_iter(items.iter().map(|item| item["key"].as_str().unwrap())), keys);
    assert!(keys[1].starts_with("revision-"));
}

/// A guess could be tested against any text that depends on the password and on nothing secret.
#[test]
fn nothing_in_the_output_follows_from_the_password_alone() {
    for target in ["kubectl", "argocd", "helm", "flux"] {
        let lines = |password: &str, key: &str| {
            let folder = mixed();
            folder.write(
                "app/templates/own.yaml",
                secret("own", "stringData: {password: {{ .Values.password }} }") + &deployment("own", "own"),
            );
            let flags =
                format!("--target {target} --job-image trueup {FOR_CONTROLLER} --set password={password}");
            let command = format!("render demo app --output-dir out --flux-path out {flags}");
            folder.trueup_with(&[(SEAL_KEY.0, key)], &command).ok();
            let text: String = stored(&folder).into_values().collect();
            text.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>()
        };
        let (real, right_guess) =
            (lines("first-password", SEAL_KEY.1), lines("first-password", "the key of someone who guesses"));
        let wrong_guess = lines("other-password", "the key of someone who guesses");
        assert_eq!(&real & &right_guess, &real & &wrong_guess, "{target}");
    }
}

#[test]
fn a_snapshot_of_a_sealed_release_needs_no_key_and_never_changes() {
    let folder = mixed()
        .with("app/templates/own.yaml", secret("own", "stringData: {password: {{ .Values.password }} }"));
    let settings = |password: &str| {
        let release = format!(
            "name: demo, source: app, target: flux, seal: sops, jobImage: trueup, set: [password={password}]"
        );
        folder.write("trueup.yaml", format!("releases: [{{{release}}}]"));
    };
    settings("first-password");
    folder.trueup("snapshot").ok();
    folder.commit();
    settings("other-password");
    assert_eq!(folder.trueup("snapshot --check").status, 0);
    let diff = folder.trueup("diff --against git:HEAD");
    assert_has(&diff.stdout, "Secret/own");
    assert_lacks(&diff.stdout, "-password");
}

#[test]
fn a_diff_against_sealed_output_shows_content_and_no_ciphertext() {
    let folder = two_secrets();
    folder.trueup(&format!("{TO_FLUX} --seal sops {GIVEN}")).ok();
    let command = format!("diff demo app -n apps --target flux --seal sops --against out {GIVEN}");
    let status =
        |run: Run| (run.status, run.stdout.contains("Secret/one"), run.stdout.contains("Secret/two"));
    assert_eq!(status(folder.trueup_with_key(&command)), (0, false, false));
    assert_eq!(status(folder.trueup(&command)), (0, false, false));
    assert_eq!(
        status(folder.trueup_with_key(&format!("{command} --set one=other-password"))),
        (1, true, false)
    );
}

#[test]
fn a_fault_in_the_keys_is_an_error_and_writes_nothing() {
    let identity = fixture("first.agekey").lines().last().unwrap().to_owned();
    let elliptic = pki::issue(
        &pki::CertificateRequest { days: 1, ..pki::CertificateRequest::default() },
        Some(&pki::new_key("ecdsa").unwrap()),
        None,
    )
    .unwrap();
    let folder = two_secrets()
        .with("expired.pem", certificate(-1).certificate)
        .with("elliptic.pem", elliptic.certificate)
        .with(".sops.yaml", "creation_rules: [{path_regex: elsewhere, age: nonsense}]");
    let cases = [
        ("--seal sops".to_owned(), "matches out/install/secret_one.yaml"),
        (format!("--seal sops --age {identity}"), "no age recipient"),
        ("--seal sops --render-sensitive".to_owned(), "give one"),
        ("--seal sealed-secrets".to_owned(), "--seal-cert"),
        ("--seal sealed-secrets --seal-cert expired.pem".to_owned(), "expired on"),
        ("--seal sealed-secrets --seal-cert elliptic.pem".to_owned(), "no RSA key"),
        ("--seal sealed-secrets --seal-cert .sops.yaml".to_owned(), "no PEM certificate"),
    ];
    for (flags, wanted) in cases {
        let said = folder.trueup(&format!("{TO_FLUX} {GIVEN} {flags}")).fails(2);
        assert_has(&said, wanted);
        assert_lacks(&said, &identity);
        assert!(!folder.path().join("out").exists());
    }
    assert_has(
        &folder.trueup("render app --target argocd --seal sops").fails(2),
        "would apply the ciphertext",
    );
}

/// Whatever came before, the folder holds the last values that were accepted, and no password in plain text.
#[test]
fn the_folder_always_opens_to_the_last_render() {
    let step = (0..3u8, any::<bool>(), 0..4usize, any::<bool>(), 0..6u8);
    let identity = fixture("first.agekey");
    let keys = [SEAL_KEY, ("SOPS_AGE_KEY", &identity), (SEAL_KEY.0, "a colleague's own key"), ("NO", "key")];
    let check = |steps: Vec<(u8, bool, usize, bool, u8)>| {
        let folder = two_secrets();
        let mut last = None;
        for (number, by_sops, key, reseals, mishap) in steps {
            if mishap == 0 && last.is_some() {
                // A merge takes one Secret's ciphertext for the other's.
                let files = stored(&folder);
                let (file, text) = files
                    .iter()
                    .find(|(file, _)| file.contains("secret") && file.ends_with("_one.yaml"))
                    .unwrap();
                folder.write(
                    &format!("out/{file}"),
                    text.replace("  user:", "  resu:")
                        .replace("  password:", "  user:")
                        .replace("  resu:", "  password:"),
                );
            }
            let before = last.as_ref().map(|_| stored(&folder));
            let (method, password) =
                (if by_sops { "--seal sops" } else { FOR_CONTROLLER }, format!("password-number-{number}"));
            let flags =
                format!("{method} {GIVEN} --set one={password} {}", if reseals { "--reseal" } else { "" });
            let run = folder.trueup_with(&[keys[key]], &format!("{TO_FLUX} {flags}"));
            if run.status == 0 {
                assert_eq!(content(&folder, "one")["password"], password);
                assert_hidden(&folder, &password);
                last = Some(password);
            } else {
                assert!(run.status == 1 && !reseals, "{}", run.stderr);
                assert_eq!(before, Some(stored(&folder)));
            }
        }
        Ok(())
    };
    runner(12).run(&proptest::collection::vec(step, 5), check).unwrap();
}

#[test]
#[ignore = "needs kubeseal"]
fn kubeseal_opens_what_is_sealed() {
    let keys = "type: example.com/own\ndata: {bytes: /wCA/w==}\nstringData: {password: {{ .Values.a }}, long: {{ repeat 5000 `x` }} }";
    let folder = with_keys(Folder::chart(&secret("db", keys))).with("key.pem", &CONTROLLER.key);
    let rendered =
        folder.trueup(&format!("render demo app -n apps {FOR_CONTROLLER} --set a=first-password")).ok();
    let unseal = |sealed: &str| {
        run(
            folder.command("kubeseal").args([
                "--recovery-unseal",
                "--recovery-private-key",
                "key.pem",
                "-o",
                "json",
            ]),
            sealed,
        )
    };
    let plain: Json = unseal(&rendered).ok().parse().unwrap();
    assert_eq!(plain["type"], "example.com/own");
    assert_eq!(plain["data"]["bytes"], "/wCA/w==");
    assert_eq!(plain["data"]["password"], BASE64.encode(b"first-password"));
    assert_eq!(plain["data"]["long"], BASE64.encode("x".repeat(5000).as_bytes()));
    assert!(plain["metadata"]["ownerReferences"].is_null());
    assert_ne!(unseal(&rendered.replace("namespace: apps", "namespace: other")).status, 0);
}
