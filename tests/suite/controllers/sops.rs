//! With the real `sops` 3.9 or later, and under the Flux that decrypts its files. Only age keys are used.

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::api::{self, core};
use super::app::{App, Renderer, Way};
use super::scenarios::{account, scenario};
use super::stack::{Engine, on, require, until};
use crate::parts::{deployment, secret};
use crate::sealing::{CONTROLLER, FOR_CONTROLLER, SEAL_KEY, TO_FLUX, mixed, two_secrets, unsealed};
use crate::sops::{PASSWORD, SHOWS_ALL, fixture, recipient, values_in};
use crate::support::{Folder, Run, assert_has, objects, run, runner};

fn sops(folder: &Folder, key: &str, arguments: &str) -> Run {
    let mut command = folder.command("sops");
    run(
        command.arg("--disable-version-check").args(arguments.split_whitespace()).env("SOPS_AGE_KEY", key),
        "",
    )
}

fn both_recipients() -> String {
    format!("{},{}", recipient("first.agekey"), recipient("second.agekey"))
}

#[test]
#[ignore = "needs sops"]
fn sops_opens_what_is_sealed_with_each_key() {
    let folder = two_secrets();
    folder
        .trueup(&format!("{TO_FLUX} --seal sops --age {} --set one=first,two=second", both_recipients()))
        .ok();
    for key in ["first.agekey", "second.agekey"] {
        let plain = sops(&folder, &fixture(key), "decrypt out/install/secret_one.yaml").ok();
        assert_eq!(objects(&plain)[0]["data"], json!({ "password": "Zmlyc3Q=", "user": "YXBw" }));
    }
    let folder = mixed();
    folder.trueup(&format!("{TO_FLUX} --seal sops --job-image trueup --set password=first-password")).ok();
    let recipe =
        sops(&folder, &fixture("first.agekey"), "decrypt out/bootstrap/secret_demo-trueup-bootstrap.yaml");
    assert_has(&recipe.ok(), "recipe.json");
}

fn values() -> impl Strategy<Value = Json> {
    let text = prop_oneof!["[ -~]{0,12}", "(yes|null|0x1F|1e3|~|ü€\n|a: b|# c| )"];
    let leaf = prop_oneof![
        text.prop_map(Json::from),
        any::<bool>().prop_map(Json::from),
        (-9999..9999i32).prop_map(Json::from),
        (1..99i32).prop_map(|number| Json::from(f64::from(number) + 0.125)),
    ];
    let map = |value: BoxedStrategy<Json>| {
        proptest::collection::btree_map("(a|b|data|n|x\\.y|k_unencrypted|with:colon)", value, 1..4)
            .prop_map(|map| json!(map))
    };
    let tree = leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![proptest::collection::vec(inner.clone(), 0..3).prop_map(Json::from), map(inner)]
    });
    map(tree.boxed())
}

#[test]
#[ignore = "needs sops"]
fn whatever_sops_encrypts_opens_to_the_same_values() {
    const OPTIONS: [&str; 5] = [
        "",
        "--encrypted-regex ^(a|data)$",
        "--unencrypted-regex ^b$",
        "--encrypted-suffix a",
        "--mac-only-encrypted",
    ];
    let folder = Folder::chart(SHOWS_ALL);
    let check = |(mut values, option, is_json): (Json, usize, bool)| {
        // A file in which nothing is encrypted has a MAC all the same.
        values["last"] = PASSWORD.into();
        let (file, text) = if is_json {
            ("in.json", values.to_string())
        } else {
            ("in.yaml", trueup::yaml::write_json(&values))
        };
        folder.write(file, text);
        sops(
            &folder,
            "",
            &format!("--encrypt --in-place --age {} {} {file}", both_recipients(), OPTIONS[option]),
        )
        .ok();
        let rendered = folder.trueup_with_key(&format!("render app -f {file} --render-sensitive")).ok();
        assert_eq!(values_in(&rendered), values);
        Ok(())
    };
    runner(60).run(&(values(), 0..OPTIONS.len(), any::<bool>()), check).unwrap();
}

#[test]
#[ignore = "needs sops and ssh-keygen"]
fn an_ssh_key_serves_in_both_directions() {
    let folder = two_secrets().with("values.yaml", "{one: first, two: second}").with(".ssh/config", "");
    run(folder.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", ".ssh/id_ed25519"]), "")
        .ok();
    folder.write(
        ".sops.yaml",
        json!({ "creation_rules": [{ "age": folder.read(".ssh/id_ed25519.pub").trim() }] }).to_string(),
    );
    sops(&folder, "", "encrypt --in-place values.yaml").ok();
    folder.trueup(&format!("{TO_FLUX} --seal sops -f values.yaml")).ok();
    assert_has(&sops(&folder, "", "decrypt out/install/secret_one.yaml").ok(), "Zmlyc3Q=");
}

/// Key groups take the way that a key service does.
#[test]
#[ignore = "needs sops"]
fn keys_that_trueup_does_not_handle_go_through_sops() {
    let groups = ["first.agekey", "second.agekey"].map(|key| json!({ "age": [recipient(key)] }));
    let rules = json!({ "creation_rules": [{ "key_groups": groups, "encrypted_regex": "^one$" }] });
    let folder =
        two_secrets().with("values.yaml", "{one: first, two: second}").with(".sops.yaml", rules.to_string());
    let keys = fixture("first.agekey") + &fixture("second.agekey");
    sops(&folder, "", "encrypt --in-place values.yaml").ok();
    let command = format!("{TO_FLUX} --seal sops -f values.yaml");
    assert_has(&folder.trueup_with_key(&command).fails(2), "there is no key for it");
    folder.trueup_with(&[("SOPS_AGE_KEY", &keys)], &command).ok();
    let sealed = folder.read("out/install/secret_one.yaml");
    assert_has(&sealed, "password: ENC[");
    assert_has(&sops(&folder, &keys, "decrypt out/install/secret_one.yaml").ok(), "Zmlyc3Q=");
    folder.trueup_with(&[("SOPS_AGE_KEY", &keys), SEAL_KEY], &command).ok();
    assert_eq!(folder.read("out/install/secret_one.yaml"), sealed);
}

#[test]
#[ignore = "needs Flux"]
fn flux_decrypts_what_is_sealed_or_passed_through() {
    on(Engine::Flux, |stack| {
        let key = json!({ "metadata": { "name": "sops-age" }, "stringData": { "age.agekey": fixture("first.agekey") } });
        api::send("POST", &core("flux-system", "secrets"), &key);
        stack.cluster.folder.write(".config/sops/age/keys.txt", fixture("first.agekey"));
        stack.cluster.apply(SEALED_SECRET_KIND).ok();
        let scenarios = vec![
            scenario("sealed".to_owned(), Way::Stages, from_password_to_pod),
            scenario("unsealed".to_owned(), Way::Stages, pods_wait_for_the_controller),
        ];
        stack.run_all(scenarios, 2);
    });
}

const SEALED_SECRET_KIND: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sealedsecrets.bitnami.com}
spec:
  group: bitnami.com
  names: {kind: SealedSecret, plural: sealedsecrets}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

/// The test does the Sealed Secrets controller's part.
fn pods_wait_for_the_controller(mut app: App<'_>) {
    app.write("cert.pem", &CONTROLLER.certificate);
    app.flags = format!("{FOR_CONTROLLER} --set password=first-password");
    app.use_chart(&[
        &secret("db", "stringData: {password: {{ .Values.password }} }"),
        &account("web"),
        &deployment("web", "db"),
    ]);
    app.publish(Renderer::Trueup);
    let sealed = format!("/apis/bitnami.com/v1alpha1/namespaces/{}/sealedsecrets/db", app.name);
    until("the SealedSecret", || require(api::get(&sealed)["spec"].is_object(), "it is not there"));
    let report = |is_synced: &str| {
        let status =
            json!({ "observedGeneration": 1, "conditions": [{ "type": "Synced", "status": is_synced }] });
        api::patch(&format!("{sealed}/status"), &json!({ "status": status }))
    };
    report("False");
    std::thread::sleep(std::time::Duration::from_secs(15));
    assert!(api::list(&format!("/apis/apps/v1/namespaces/{}/deployments", app.name)).is_empty());
    let content = json!({ "metadata": { "name": "db" }, "stringData": unsealed(&api::get(&sealed)) });
    api::send("POST", &core(&app.name, "secrets"), &content);
    report("True");
    app.settle("the install");
}

fn from_password_to_pod(mut app: App<'_>) {
    let keys = "stringData: {password: {{ .Values.password }}, token: {{ randAlphaNum 20 }} }";
    let own = secret("own", "stringData: {password: {{ .Values.password }} }");
    let stored = format!("---\n{}", fixture("no-namespace.yaml"));
    let parts = [own, secret("mixed", keys), stored, account("web"), deployment("web", "own")].concat();
    let sealing = format!("--seal sops --age {}", recipient("first.agekey"));
    app.flags = format!("{sealing} --set password=first-password");
    app.deploy(&[&parts], "the install");
    assert_eq!(
        ["own", "mixed", "cache"].map(|name| app.secret(name, "password")),
        ["first-password", "first-password", PASSWORD]
    );
    let (token, first) = (app.secret("mixed", "token"), app.pod_template("web"));
    app.publish(Renderer::Trueup);
    app.settle("the same again");
    assert_eq!(app.pod_template("web"), first);
    app.flags = format!("{sealing} --set password=other-password");
    app.deploy(&[&parts], "a new password");
    assert_eq!(["own", "mixed"].map(|name| app.secret(name, "password")), ["other-password"; 2]);
    assert_eq!(app.secret("mixed", "token"), token);
    assert_ne!(app.pod_template("web"), first);
    let diff = app.trueup("diff", &format!("{} --job-image {}", app.flags, super::stack::JOB_IMAGE));
    assert_eq!(diff.status, 0, "{}{}", diff.stdout, diff.stderr);
}
