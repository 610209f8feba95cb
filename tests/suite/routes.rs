//! The routes that need no encryption: keys that ride in the recipe, generated values, and Secrets kept elsewhere.

use serde_json::{Value as Json, json};

use crate::parts::{annotated, deployment, secret};
use crate::sealing::{FOR_CONTROLLER, TO_FLUX, with_keys};
use crate::sops::{PASSWORD, fixture};
use crate::support::{Folder, assert_has, assert_lacks, find, label, objects};

const WITH_JOB: &str = "render demo app -n apps --target argocd --job-image trueup";

fn recipe(rendered: &str) -> Json {
    find(rendered, "ConfigMap/demo-trueup-bootstrap")["data"]["recipe.json"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

fn admin(user: &str) -> Folder {
    Folder::chart(&secret(
        "app",
        &format!("stringData:\n  admin-user: {user}\n  admin-password: {{{{ randAlphaNum 20 }}}}"),
    ))
    .with("app/values.yaml", "user: admin\n")
}

#[test]
fn a_user_name_from_a_public_chart_rides_in_the_recipe() {
    let folder = admin("{{ .Values.user }}");
    let said = folder.trueup(WITH_JOB).fails(1);
    assert_has(&said, "app/admin-user");
    let place = |part: &str| said.find(part).unwrap_or_else(|| panic!("no {part} in {said}"));
    assert!(
        place("--public-chart") < place("--keep app/admin-user")
            && place("--keep") < place("--render-sensitive")
    );
    for flag in ["--public-chart", "--keep app/admin-user", "--keep */admin-u*"] {
        let rendered = folder.trueup(&format!("{WITH_JOB} {flag}")).ok();
        assert_eq!(recipe(&rendered)["secrets"][0]["keys"]["admin-user"]["value"]["text"], "admin");
    }
    let said = folder.trueup(&format!("{WITH_JOB} --public-chart --set user=MARKER")).fails(1);
    assert_has(&said, "--seal sealed-secrets");
    assert_lacks(&said, "MARKER");
}

#[test]
fn key_material_and_a_login_never_ride() {
    let key = trueup::pki::new_key("ecdsa").unwrap();
    let contents = [
        json!(key).to_string(),
        json!(format!("key: {}", data_encoding::BASE64.encode(key.as_bytes()))).to_string(),
        "https://someone:anything@example.com/".to_owned(),
        "https://a-token@example.com/".to_owned(),
        "{{ printf `https://a-token@example.com/%s` (randAlpha 9) }}".to_owned(),
    ];
    for content in contents {
        assert_has(&admin(&content).trueup(&format!("{WITH_JOB} --public-chart")).fails(1), "app/admin-user");
    }
    let store = Folder::chart(&secret("app", "data: {store: /u3+7QAAAAI=}"));
    store.trueup(&format!("{WITH_JOB} --public-chart")).fails(1);
    admin("{{ printf `db://app:%s@db` (randAlpha 9) }}").trueup(&format!("{WITH_JOB} --public-chart")).ok();
}

#[test]
fn what_a_patch_puts_into_a_secret_does_not_ride() {
    for key in ["admin-user", "added"] {
        let patch = format!(
            "{{target: {{kind: Secret}}, patch: [{{op: add, path: /stringData/{key}, value: MARKER}}]}}"
        );
        let folder = admin("admin").with("trueup.yaml", format!("defaults: {{patches: [{patch}]}}"));
        assert_has(&folder.trueup(&format!("{WITH_JOB} --public-chart")).fails(1), &format!("app/{key}"));
    }
}

fn database() -> Folder {
    let keys = "stringData:
  password: {{ .Values.db.password | quote }}
  url: {{ printf `db://app:%s@db` (urlquery .Values.db.password) | quote }}";
    with_keys(Folder::chart(&(secret("db", keys) + &deployment("web", "db"))))
        .with("app/values.yaml", "db: {password: Change-Me-123}\n")
}

#[test]
fn a_default_password_has_to_be_given_generated_or_kept() {
    let (folder, command) = (database(), format!("{WITH_JOB} --public-chart"));
    for flags in ["", FOR_CONTROLLER] {
        assert_has(&folder.trueup(&format!("{command} {flags}")).fails(1), "add: --generate db.password\n");
    }
    let rendered = folder.trueup(&format!("{command} --generate db.password")).ok();
    assert_lacks(&rendered, "Change-Me-123");
    assert_eq!(
        recipe(&rendered)["steps"],
        json!([{ "generator": "randAlphaNum", "arguments": [{ "int": 32 }] }])
    );
    let kept =
        Folder::chart(&secret("db", "stringData: {password: Change-Me-123, token: {{ randAlpha 9 }} }"));
    let rendered = kept.trueup(&format!("{command} --keep db/password")).ok();
    assert_eq!(recipe(&rendered)["secrets"][0]["keys"]["password"]["isChartDefault"], true);
}

#[test]
fn a_decrypted_value_is_a_credential_unless_it_is_declared_public() {
    let resource = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {name: {{ (index .Values.hosts 1).name }}-{{ .Values.second }} }\n";
    let folder = Folder::chart(resource).with("enc.yaml", fixture("values.yaml"));
    let said = folder.trueup_with_key("render app -f enc.yaml").fails(1);
    assert_has(&said, "--public-value ");
    assert_lacks(&said, PASSWORD);
    let rendered =
        folder.trueup_with_key("render app -f enc.yaml --public-value hosts --public-value second").ok();
    assert_has(&rendered, "two-document");
}

const BORROWING: &str = "--public-chart --set-secret db.password=vault/password";

#[test]
fn the_job_reads_a_value_from_another_secret() {
    let rendered = database().trueup(&format!("{WITH_JOB} {BORROWING}")).ok();
    let recipe = recipe(&rendered);
    assert_eq!(recipe["steps"][0]["arguments"], json!([{ "text": "vault" }, { "text": "password" }]));
    assert_has(&recipe["secrets"][0]["keys"]["url"].to_string(), "urlquery");
    assert_has(&find(&rendered, "Role/demo-trueup-bootstrap")["rules"].to_string(), "vault");
    let by_settings = database()
        .with("trueup.yaml", "defaults: {publicChart: true, setSecret: [db.password=vault/password]}");
    assert_eq!(by_settings.trueup(WITH_JOB).ok(), rendered);
}

#[cfg(unix)]
#[test]
fn argo_cd_passes_it_as_a_parameter() {
    let folder = crate::argocd::server();
    crate::argocd::put(
        &folder,
        "templates/a.yaml",
        &secret("db", "stringData: {password: {{ .Values.password }} }"),
    );
    let parameters = json!([{ "name": "setSecret", "array": ["password=vault/password"] }]);
    let rendered = crate::argocd::generate(&folder, &parameters, &[("TRUEUP_JOB_IMAGE", "trueup")]).ok();
    assert_has(&find(&rendered, "ConfigMap/web-trueup-bootstrap").to_string(), "vault");
}

const PRODUCERS: &str = "apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: from-vault}
spec: {secretStoreRef: {name: store}, target: {name: vault}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: store}
spec: {provider: {vault: {auth: {kubernetes: {serviceAccountRef: {name: reader}}}}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: reader}
";

#[test]
fn what_produces_that_secret_comes_before_the_job() {
    let folder = database().with("app/templates/producers.yaml", PRODUCERS);
    let render = |target: &str| {
        folder
            .trueup(&format!("render demo app -n apps --target {target} --job-image trueup {BORROWING}"))
            .ok()
    };
    let mark = |rendered: &str, name: &str, key: &str| {
        find(rendered, name)["metadata"]["annotations"][key].as_str().map(str::to_owned)
    };
    let number = |text: Option<String>| text.map_or(0, |text| text.parse::<i32>().unwrap());
    let (for_argo, for_helm, for_kubectl) = (render("argocd"), render("helm"), render("kubectl"));
    let (job, wave, hook) =
        ("Job/demo-trueup-bootstrap", "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/hook");
    assert_eq!(mark(&for_argo, job, hook).unwrap(), "Sync");
    assert!(number(mark(&for_argo, job, wave)) < number(mark(&for_argo, "Deployment/web", wave)));
    let order = Vec::from_iter(objects(&for_kubectl).iter().map(label));
    for name in ["ExternalSecret/from-vault", "SecretStore/store", "ServiceAccount/reader"] {
        assert_eq!(mark(&for_argo, name, hook), None);
        assert!(number(mark(&for_argo, name, wave)) < number(mark(&for_argo, job, wave)));
        assert_eq!(mark(&for_helm, name, "helm.sh/hook"), mark(&for_helm, job, "helm.sh/hook"));
        assert!(
            number(mark(&for_helm, name, "helm.sh/hook-weight"))
                < number(mark(&for_helm, job, "helm.sh/hook-weight"))
        );
        assert!(order[..3].contains(&name.to_owned()));
    }
    folder.write(
        "app/templates/early.yaml",
        annotated(&deployment("early", "db"), "helm.sh/hook: pre-install"),
    );
    let for_argo = render("argocd");
    assert_eq!(mark(&for_argo, job, hook).unwrap(), "PreSync");
    assert_eq!(mark(&for_argo, "ExternalSecret/from-vault", hook).unwrap(), "PreSync");
}

#[test]
fn under_flux_a_producer_comes_first_though_an_earlier_render_had_it_later() {
    let folder = database().with("app/templates/producers.yaml", PRODUCERS);
    folder.trueup(&format!("{TO_FLUX} --job-image trueup --public-chart --generate db.password")).ok();
    folder.trueup(&format!("{TO_FLUX} --job-image trueup {BORROWING}")).ok();
    assert_has(&folder.read("out/sources/kustomization.yaml"), "from-vault");
    let bootstrap = find(&folder.read("out/stages.yaml"), "Kustomization/apps-demo-bootstrap");
    assert_eq!(bootstrap["spec"]["dependsOn"][0]["name"], "apps-demo-sources");
}

#[test]
fn a_secret_that_the_job_must_not_read_is_refused() {
    let token = secret("token", "type: kubernetes.io/service-account-token");
    let folder = database().with("app/templates/token.yaml", token);
    let cases = [
        ("db.password=other-trueup-state/ledger.json", "trueup's own"),
        ("db.password=sh.helm.release.v1.other.v1/release", "Helm's record"),
        ("db.password=token/token", "token of a service account"),
        ("db.password=db/password", "makes that Secret itself"),
        ("db.pasword=vault/password", "check its path"),
    ];
    for (value, wanted) in cases {
        assert_has(
            &folder.trueup(&format!("{WITH_JOB} --public-chart --set-secret {value}")).fails(1),
            wanted,
        );
    }
    assert_has(
        &folder.trueup(&format!("{WITH_JOB} --set-secret db.password=other/vault/password")).fails(2),
        "release's namespace",
    );
    let after_helm =
        folder.pipe(&deployment("web", "db"), "post-render demo -n apps --set-secret a=vault/password");
    assert_has(&after_helm.fails(2), "as Helm renders this chart");
    let copy = secret("copy", "  namespace: other\nstringData: {password: {{ .Values.db.password }} }");
    let said =
        database().with("app/templates/copy.yaml", copy).trueup(&format!("{WITH_JOB} {BORROWING}")).fails(1);
    assert_has(&said, "into the namespace other");
}

#[test]
fn a_chart_that_branches_on_a_borrowed_value_is_refused() {
    for test in [
        "hasPrefix `Change` .Values.db.password",
        "eq .Values.db.password `Change-Me-123`",
        "lt (len .Values.db.password) 12",
    ] {
        let template = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: mode}}\ndata: {{weak: '{{{{ if {test} }}}}a{{{{ else }}}}b{{{{ end }}}}'}}\n"
        );
        let run =
            database().with("app/templates/branch.yaml", template).trueup(&format!("{WITH_JOB} {BORROWING}"));
        assert_eq!(run.status, 1, "{test}");
    }
}
