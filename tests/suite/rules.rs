//! What each rule changes, and what it leaves alone.

use data_encoding::BASE64;
use insta::assert_snapshot;
use trueup::pki;

use crate::parts::*;
use crate::support::{Folder, Run, assert_has, assert_lacks, find, label, objects};

fn render(parts: &[&str], flags: &str) -> Run {
    Folder::chart(&parts.concat()).trueup(&format!("render demo app -n apps {flags}"))
}

fn labels(stream: &str) -> Vec<String> {
    objects(stream).iter().map(label).collect()
}

pub fn authority() -> pki::Pair {
    let request = pki::CertificateRequest {
        common_name: "test".into(),
        days: 30,
        is_authority: true,
        ..Default::default()
    };
    pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), None).unwrap()
}

#[test]
fn each_key_of_a_secret_is_classed() {
    let secrets = [
        secret("a", "data: {k: ''}"),
        secret("b", "stringData: {k: text}"),
        secret(
            "c",
            "data: {k: {{ randAlphaNum 9 | b64enc | b64enc }}, l: {{ randBytes 9 }}, m: {{ (genCA `a` 1).Key | b64enc }} }",
        ),
        secret("d", "stringData: {url: 'db://u:{{ uuidv4 }}@host', auth: {{ htpasswd `u` `p` | quote }} }"),
    ];
    assert_snapshot!(render(&secrets.each_ref().map(String::as_str), "").transcript());
}

#[test]
fn only_wholly_static_secrets_are_let_through() {
    let secrets = [
        secret("static", "stringData: {k: text}"),
        secret("mixed", "stringData: {k: text, l: {{ randAlpha 9 }} }"),
        secret("half-empty", "stringData: {k: text, tls.crt: ''}"),
        secret("token", "type: kubernetes.io/service-account-token"),
    ];
    let parts = secrets.each_ref().map(String::as_str);
    assert_eq!(labels(&render(&parts, "").ok()), ["Secret/token"]);
    assert_eq!(labels(&render(&parts, "--render-sensitive").ok()), ["Secret/static", "Secret/token"]);
}

#[test]
fn a_target_that_prunes_refuses_until_delivery_is_settled() {
    assert_snapshot!(render(&[&empty_tls()], "--target argocd").fails(1));
    assert_has(&render(&[&empty_tls()], "--target argocd --bootstrap manual").stderr, "--protect-only");
    assert_eq!(render(&[&empty_tls()], "--quiet").stderr, "");
}

#[test]
fn a_bundle_stays_only_if_it_is_real_and_nothing_injects_one() {
    let real = BASE64.encode(authority().certificate.as_bytes());
    let bundle = |text: &str| {
        find(&render(&[text], "").ok(), "ValidatingWebhookConfiguration/operator")["webhooks"][0]["clientConfig"].get("caBundle").cloned()
    };
    assert_eq!(bundle(&webhook(WIDGETS, &real)), Some(real.as_str().into()));
    for placeholder in ["''", "null", "Cg==", "not-base64"] {
        assert_eq!(bundle(&webhook(WIDGETS, placeholder)), None);
    }
    for injector in
        ["cert-manager.io/inject-ca-from: a/b", "service.beta.openshift.io/inject-cabundle: 'true'"]
    {
        assert_eq!(bundle(&annotated(&webhook(WIDGETS, &real), injector)), None);
    }
}

#[test]
fn bundles_are_stripped_from_api_services_and_the_crds_folder() {
    let api = "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1.example.com}\nspec:\n  caBundle: ''\n  group: example.com\n";
    let definition = [DEFINITION, &conversion("Cg==").replace("{{ .Release.Namespace }}", "apps")].concat();
    assert_snapshot!(
        Folder::chart(api)
            .with("app/crds/widgets.yaml", definition)
            .trueup("render app --include-crds")
            .transcript()
    );
}

#[test]
fn in_a_stream_the_signer_of_a_withheld_certificate_is_stripped() {
    let folder = Folder::chart(&[generated_tls(), webhook(WIDGETS, GENERATED_BUNDLE)].concat());
    let helms = folder.trueup("render app --raw").ok();
    assert_has(&helms, "caBundle");
    assert_lacks(&folder.pipe(&helms, "render -").ok(), "caBundle");
}

#[test]
fn a_volume_stays_required_where_a_missing_file_would_do_harm() {
    let is_optional = |secret_body: &str, workload: &str, flags: &str| {
        render(&[&secret("s", secret_body), workload], flags).ok().contains("optional: true")
    };
    let plain = deployment("app", "s");
    let projected =
        plain.replace("secret:\n            secretName: s", "projected: {sources: [{secret: {name: s}}]}");
    assert!(is_optional("data: {}", &plain, ""));
    assert!(is_optional("stringData: {tls.crt: a, tls.key: b}", &projected, ""));
    assert!(!is_optional("data: {redis-password: ''}", &plain, ""));
    assert!(!is_optional("stringData: {config: a}", &plain, ""));
    assert!(!is_optional("data: {}", &plain.replace("mountPath:", "subPath: a, mountPath:"), ""));
    assert!(!is_optional("data: {}", &deployment("app", "other"), ""));
    assert!(!is_optional("data: {}", &plain, "--optional-volumes none"));
    assert!(is_optional("data: {password: ''}", &plain, "--optional-volumes all"));
}

#[test]
fn empty_rules_leave_only_an_aggregated_role() {
    let role = |name: &str, rest: &str| {
        format!(
            "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name}}}\nrules: [] # filled in\n{rest}"
        )
    };
    assert_snapshot!(
        render(&[&role("a", "aggregationRule: {clusterRoleSelectors: []}\n"), &role("b", "")], "")
            .transcript()
    );
}

#[test]
fn hooks_that_are_no_part_of_an_install_are_dropped_for_kubectl() {
    let hooks = [
        hook("test", "test"),
        hook("uninstall", "pre-delete,post-rollback"),
        hook("both", "pre-delete,post-upgrade"),
    ]
    .concat();
    assert_eq!(labels(&render(&[&hooks], "").ok()), ["Job/both"]);
    assert_eq!(labels(&render(&[&hooks], "--target argocd").ok()).len(), 3);
}

#[test]
fn a_credential_in_another_object_is_refused() {
    let password = secret("db", "stringData: {password: {{ .Values.password }} }");
    for data in
        ["url: db://u:{{ .Values.password }}@host", "a: {{ printf `u:%s` .Values.password | b64enc }}"]
    {
        let parts = [password.as_str(), &config_map("c", data)];
        let said = render(&parts, "--set password=Tr0ub4dor3").fails(1);
        assert_has(&said, "holds the value password");
        assert_lacks(&said, "Tr0ub4dor3");
        render(&parts, "--set password=Tr0ub4dor3 --render-sensitive").ok();
        render(&parts, "--set password=short").fails(1);
        render(&parts, "--set password=Tr0ub4dor3 --public-value password").ok();
    }
}

#[test]
fn a_private_key_in_another_object_is_refused() {
    let key = authority().key;
    for data in [format!("key: {key:?}"), format!("key: {}", BASE64.encode(key.as_bytes()))] {
        assert_has(
            &render(&[&config_map("c", &data)], "").fails(1),
            "ConfigMap/c:/data/key holds a private key",
        );
    }
    render(&[&config_map("c", "script: grep 'BEGIN PRIVATE KEY-----' file")], "").ok();
}
