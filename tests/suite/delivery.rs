//! The Jobs and their recipe, and the Helm target.

use insta::assert_snapshot;
use trueup::secrets::recipe::Recipe;

use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, find, label, objects, outline};

fn operator() -> Folder {
    Folder::chart(
        &[&generated_tls(), &backend("operator"), &webhook(WIDGETS, GENERATED_BUNDLE), WIDGET].concat(),
    )
}

#[test]
fn the_gate_holds_back_what_the_webhook_intercepts() {
    let run = operator().trueup("render demo app -n apps --target argocd --job-image example.com/trueup:1");
    let notes = run.stderr.clone();
    assert_snapshot!(outline(&run.ok()) + &notes);
}

#[test]
fn each_job_gets_only_the_rights_that_its_recipe_needs() {
    let rendered =
        operator().trueup("render demo app -n apps --target argocd --job-image example.com/trueup:1").ok();
    let mut rights = String::new();
    for role in objects(&rendered).iter().filter(|object| object["rules"].is_array()) {
        for rule in role["rules"].as_array().unwrap() {
            rights += &format!(
                "{}: {} {} {}\n",
                label(role),
                rule["verbs"],
                rule["resources"],
                rule["resourceNames"]
            );
        }
    }
    assert_snapshot!(rights.replace('"', ""));
}

#[test]
fn a_job_runs_unprivileged_with_its_recipe_mounted() {
    let rendered =
        operator().trueup("render demo app -n apps --target argocd --job-image example.com/trueup:1").ok();
    assert_snapshot!(trueup::yaml::write_json(&find(&rendered, "Job/demo-trueup-bootstrap")));
}

#[test]
fn a_recipe_holds_static_content_only_if_it_is_a_secret_itself() {
    let folder = Folder::chart(&secret(
        "s",
        "stringData: {token: MARKER, auth: {{ htpasswd `u` `MARKER` | quote }} }",
    ));
    assert_has(
        &folder.trueup("render demo app --target argocd --job-image trueup").fails(1),
        "--render-sensitive",
    );
    let rendered =
        folder.trueup("render demo app --target argocd --job-image trueup --bootstrap manual").ok();
    assert_lacks(&rendered, "MARKER");
    assert_has(
        find(&rendered, "ConfigMap/demo-trueup-bootstrap")["data"]["recipe.json"].as_str().unwrap(),
        r#""name":"s""#,
    );
    let rendered =
        folder.trueup("render demo app --target argocd --job-image trueup --render-sensitive").ok();
    assert_lacks(&rendered, "MARKER");
    find(&rendered, "Secret/demo-trueup-bootstrap");
}

#[test]
fn a_recipe_of_version_1_is_read_and_none_from_the_future() {
    let text = include_str!("../formats/recipe-v1.json");
    assert_eq!(
        serde_json::json!(Recipe::parse(text.as_bytes()).unwrap()),
        text.parse::<serde_json::Value>().unwrap()
    );
    let error = |text: String| Recipe::parse(text.as_bytes()).err().unwrap().message;
    assert_has(&error(text.replace(r#""version": 1"#, r#""version": 3"#)), "up to version 2");
    assert_has(&error(r#"{"version": 1, "release": 1}"#.to_owned()), "wrong type");
}

#[test]
fn under_helm_a_configuration_is_a_hook_only_if_its_ca_comes_back() {
    let hooks = |folder: &Folder, flags: &str| {
        let rendered = objects(
            &folder.trueup(&format!("render demo app --target helm --bootstrap manual {flags}")).ok(),
        );
        let configurations = rendered.iter().filter(|object| label(object).starts_with("Validating"));
        Vec::from_iter(configurations.map(|object| {
            (
                object["metadata"]["annotations"]["helm.sh/hook"].is_string(),
                object["webhooks"].as_array().unwrap().len(),
            )
        }))
    };
    let (ordinary, with_twin) = (vec![(false, 1)], vec![(false, 0), (true, 1)]);
    assert_eq!(hooks(&operator(), ""), ordinary);
    assert_eq!(hooks(&operator(), "--job-image trueup"), with_twin);
    let injected =
        backend("operator") + &annotated(&webhook(WIDGETS, ""), "cert-manager.io/inject-ca-from: a/b");
    assert_eq!(hooks(&Folder::chart(&injected), ""), ordinary);
    assert_eq!(hooks(&Folder::chart(&(injected + WIDGET)), ""), with_twin);
    let self_managed = [backend("operator"), may_patch_webhook("operator"), webhook(WIDGETS, "")].concat();
    assert_eq!(hooks(&Folder::chart(&self_managed), ""), ordinary);
    assert_eq!(hooks(&Folder::chart(&(self_managed + WIDGET)), ""), with_twin);
    assert_eq!(
        hooks(
            &Folder::chart(&[&backend("operator"), &webhook(WIDGETS, ""), WIDGET].concat()),
            "--job-image trueup"
        ),
        ordinary
    );
}

#[test]
fn a_deferred_conversion_leaves_the_render_and_needs_the_jobs() {
    let folder = Folder::chart(&[&backend("operator"), DEFINITION, &conversion("Cg==")].concat());
    assert_has(&folder.trueup("render app --defer-conversion").fails(2), "--job-image");
    let rendered = folder.trueup("render app --defer-conversion --job-image trueup").ok();
    assert!(
        find(&rendered, "CustomResourceDefinition/widgets.example.com")["spec"].get("conversion").is_none()
    );
}

#[test]
fn without_a_cluster_bootstrap_says_so() {
    assert_has(&operator().trueup("bootstrap demo app").fails(2), "no cluster is configured");
    assert_lacks(
        &operator().with("kubeconfig", "users: MARKER: [").trueup("gate demo app").fails(2),
        "MARKER",
    );
}

#[test]
fn sources_that_may_share_a_name_share_no_job() {
    let names = |name: &str, flags: &str| {
        let rendered = Folder::new()
            .pipe(&secret(name, "data: {a: ''}"), &format!("render {flags} --job-image trueup"))
            .ok();
        Vec::from_iter(objects(&rendered).iter().map(|object| object["metadata"]["name"].to_string()))
    };
    for flags in ["-", "shop - --target argocd"] {
        let first = names("db", flags);
        assert!(!first.is_empty() && names("cache", flags).iter().all(|name| !first.contains(name)));
    }
}

#[test]
fn the_right_to_roll_names_each_workload_and_can_be_switched_off() {
    let tied = deployment("tied", "operator-tls").replace(
        "      labels:",
        "      annotations: {checksum: {{ sha256sum $leaf.Cert }} }\n      labels:",
    );
    let folder = Folder::chart(&[generated_tls(), tied, deployment("reader", "operator-tls")].concat());
    let rolled = |flags: &str, role: &str| {
        let role = find(&folder.trueup(&format!("render demo app --job-image trueup {flags}")).ok(), role);
        let mut rules = role["rules"].as_array().unwrap().iter();
        rules.find(|rule| rule["apiGroups"][0] == "apps").map(|rule| rule["resourceNames"].to_string())
    };
    for role in ["Role/demo-trueup-bootstrap", "Role/demo-trueup-renew"] {
        assert_eq!((rolled("", role).as_deref(), rolled("--no-roll", role)), (Some(r#"["tied"]"#), None));
    }
    let without_certificates = Folder::chart(&empty_tls()).trueup("render demo app --job-image trueup").ok();
    assert_lacks(&without_certificates, "CronJob");
    assert_lacks(&Folder::chart(DEFINITION).trueup("render demo app --job-image trueup").ok(), "trueup");
}
