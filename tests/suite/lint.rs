//! `trueup lint`.

use insta::assert_snapshot;
use serde_json::Value as Json;
use trueup::rules::{RULES, Role};

use crate::parts::*;
use crate::support::{Folder, Run, assert_has, assert_lacks};

/// The rule, the line and the message of each finding.
fn found(run: Run) -> Vec<(String, usize, String)> {
    assert!(run.status < 2, "{}", run.stderr);
    let report: Json = serde_json::from_str(&run.stdout).unwrap();
    let finding = |finding: &Json| {
        let text = |key: &str| finding[key].as_str().unwrap().to_owned();
        (text("rule"), finding["line"].as_u64().unwrap() as usize, text("message"))
    };
    report["findings"].as_array().unwrap().iter().map(finding).collect()
}

/// Each finding's rule, with the text of its line.
fn lines(parts: &[&str]) -> Vec<String> {
    let template = parts.concat();
    let found = found(Folder::chart(&template).trueup("lint app -n apps --format json"));
    found
        .iter()
        .map(|(rule, line, _)| format!("{rule} | {}", template.lines().nth(line - 1).unwrap().trim()))
        .collect()
}

fn messages(manifests: &str, flags: &str) -> Vec<String> {
    found(Folder::new().pipe(manifests, &format!("lint - --format json {flags}")))
        .into_iter()
        .map(|(.., message)| message)
        .collect()
}

const NONE: [&str; 0] = [];

fn gate() -> String {
    hook("gate", "post-install,post-upgrade").replace("image:", "args: ['https://operator'], image:")
}

#[test]
fn each_rule_finds_its_own_example_and_passes_the_mended_one() {
    // The example of `unmatched-patch` is a kustomization, and is tested with those.
    for rule in RULES.iter().filter(|rule| rule.id != "unmatched-patch") {
        let target =
            if ["switched-hook", "kept-object", "job-ttl"].contains(&rule.id) { "flux" } else { "kubectl" };
        let folder = Folder::chart(rule.before).with("trueup.yaml", format!("defaults: {{target: {target}, set: [password=correct-horse], rules: {{stray-hook: note, switched-hook: note, kept-object: note}}}}"));
        let finds = |flags: &str| {
            found(folder.trueup(&format!("lint app --format json {flags}")))
                .iter()
                .any(|(id, ..)| id == rule.id)
        };
        if rule.role == Role::Regression {
            folder.commit();
            assert!(!finds("--against git:HEAD"), "{}", rule.id);
            folder.write("app/templates/all.yaml", rule.after);
            assert!(finds("--against git:HEAD"), "{}", rule.id);
        } else {
            assert!(finds(""), "{}", rule.id);
            folder.write("app/templates/all.yaml", rule.after);
            assert!(!finds(""), "{}", rule.id);
        }
    }
}

#[test]
fn the_five_failures_are_found_at_their_lines_and_their_mended_forms_are_clean() {
    let (operator, closed) = (backend("operator"), webhook(WIDGETS, ""));
    assert_eq!(lines(&[&empty_tls(), &operator]), ["secret | tls.crt: \"\"", "optional-volume | secret:"]);
    assert_eq!(lines(&[&operator]), NONE);

    let generated = lines(&[&generated_tls(), &operator, &webhook(WIDGETS, GENERATED_BUNDLE), &gate()]);
    assert_eq!(
        generated,
        [
            "secret | tls.crt: {{ $leaf.Cert | b64enc }}",
            "optional-volume | secret:",
            "ca-bundle | caBundle: {{ $ca.Cert | b64enc }}"
        ]
    );
    assert_eq!(lines(&[&operator, &closed, &gate()]), NONE);

    assert_eq!(lines(&[&operator, &closed, WIDGET, &gate()]), ["webhook-order | kind: Widget"]);
    assert_eq!(lines(&[&operator, &annotated(&closed, "helm.sh/hook: post-install"), WIDGET, &gate()]), NONE);

    assert_eq!(lines(&[&operator, &closed]), ["ungated-webhook | clientConfig:"]);

    let converted = [DEFINITION, &conversion("x").replace("        caBundle: x\n", "")].concat();
    assert_eq!(lines(&[&converted, &operator]), ["deferred-conversion | conversion:"]);
    assert_eq!(lines(&[DEFINITION, &operator]), NONE);
}

#[test]
fn a_safe_render_lints_clean_under_each_target() {
    let parts = [
        &generated_tls(),
        DEFINITION,
        &conversion(GENERATED_BUNDLE),
        &backend("operator"),
        &webhook(WIDGETS, GENERATED_BUNDLE),
        WIDGET,
    ];
    let folder =
        Folder::chart(&parts.concat()).with("trueup.yaml", "defaults: {rules: {definition-order: 'off'}}");
    for target in ["kubectl", "argocd", "helm", "flux"] {
        let render = format!("render demo app -n apps --target {target} --job-image trueup");
        match target {
            "flux" => drop(folder.trueup(&format!("{render} --output-dir flux")).ok()),
            _ => folder.write(target, folder.trueup(&render).ok()),
        }
        assert_eq!(folder.trueup(&format!("lint {target} -n apps --strict")).ok(), "", "{target}");
    }
}

#[test]
fn built_in_kinds_are_checked_as_the_api_server_decodes_them() {
    let pod = |container: &str| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{name: a, {container}}}]}}}}"
        )
    };
    for (container, message) in [
        (
            "imagePullPolcy: Always",
            "has the unknown field spec.containers.0.imagePullPolcy; did you mean imagePullPolicy?",
        ),
        ("env: [{name: A, value: 1}]", "needs a string at spec.containers.0.env.0.value"),
        ("env: {A: b}", "needs a list at spec.containers.0.env"),
        ("tty: 'true'", "needs true or false at spec.containers.0.tty"),
        (
            "ports: [{containerPort: 3000000000}]",
            "needs a 32-bit integer at spec.containers.0.ports.0.containerPort",
        ),
        (
            "resources: {limits: {memory: 1GB}}",
            "needs a quantity at spec.containers.0.resources.limits.memory",
        ),
        (
            "restartPolicyRules: []",
            "has the field spec.containers.0.restartPolicyRules, which came with Kubernetes 1.34",
        ),
    ] {
        assert_eq!(messages(&pod(container), "--kube-version 1.33"), [format!("Pod/p {message}")]);
    }
    assert_eq!(
        messages(&pod("env: null, resources: {limits: {cpu: 0.5, memory: 1e9}}, restartPolicyRules: []"), ""),
        NONE
    );
    assert_eq!(
        messages(
            "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, status: {}}]}}",
            ""
        ),
        NONE
    );
    assert_has(
        &messages("{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}", "")[0],
        "did you mean Deployment?",
    );
}

#[test]
fn custom_resources_are_checked_against_crds_in_the_release_or_beside_it() {
    let fields = "properties: {spec: {type: object, required: [size, mode], properties: {size: {type: integer, minimum: 1}, mode: {type: string, enum: [a], default: a}}}}";
    let definition = DEFINITION.replace("x-kubernetes-preserve-unknown-fields: true", fields);
    let check = |spec: &str| messages(&format!("{definition}{WIDGET}spec: {spec}\n"), "--target argocd");
    assert_eq!(check("{size: 1}"), NONE);
    assert_eq!(check("{size: null}"), ["Widget/first lacks the required field spec.size"]);
    assert_eq!(
        check("{sise: 1}"),
        [
            "Widget/first has the unknown field spec.sise; did you mean size?",
            "Widget/first lacks the required field spec.size"
        ]
    );
    assert_eq!(
        check("{size: 0, mode: b}"),
        ["Widget/first needs at least 1 at spec.size", "Widget/first needs one of [\"a\"] at spec.mode"]
    );
    assert_has(
        &messages(&format!("{definition}{}", WIDGET.replace("/v1", "/v2")), "--target argocd")[0],
        "does not serve",
    );
    let folder =
        Folder::new().with("crds/a.yaml", &definition).with("a.yaml", format!("{WIDGET}spec: {{size: x}}"));
    folder.trueup("lint a.yaml").ok();
    assert_has(&folder.trueup("lint a.yaml --crds crds").stdout, "needs an integer at spec.size");
}

#[test]
fn a_backend_must_have_the_port_that_is_called() {
    let calling = |change: &str| {
        lines(&[&backend("operator"), &gate(), &webhook(WIDGETS, "").replace("path:", change)])
    };
    assert_has(&calling("port: 9443, path:")[0], "missing-backend | service:");
    assert_eq!(calling("port: 443, path:"), NONE);
}

#[test]
fn old_findings_do_not_fail_a_comparison() {
    let folder = Folder::chart(&empty_tls());
    folder.commit();
    folder.write("app/templates/all.yaml", config_map("new", "a: b") + &empty_tls());
    assert_eq!(folder.trueup("lint app --against git:HEAD").ok(), "");
    folder.write("app/templates/all.yaml", config_map("new", "a: 1") + &empty_tls());
    assert_eq!(found(folder.trueup("lint app --against git:HEAD --format json")).len(), 1);
}

#[test]
fn levels_exceptions_and_strict_decide_the_exit_status() {
    let status = |object: &str, settings: &str, flags: &str| {
        Folder::chart(object)
            .with("trueup.yaml", format!("defaults: {{{settings}}}"))
            .trueup(&format!("lint app {flags}"))
            .status
    };
    assert_eq!(status(&empty_tls(), "", ""), 1);
    assert_eq!(status(&empty_tls(), "rules: {secret: warning}", ""), 0);
    assert_eq!(status(&empty_tls(), "rules: {secret: warning}", "--strict"), 1);
    assert_eq!(status(&empty_tls(), "rules: {secret: off}", "--strict"), 0);
    assert_eq!(status(&empty_tls(), "rules: {secret: off}", "--no-config"), 1);
    assert_eq!(
        status(&empty_tls(), "ignore: [{rule: secret, object: 'Secret/*-tls', reason: upstream}]", ""),
        0
    );
    assert_eq!(
        status(&empty_tls(), "ignore: [{rule: secret, object: Secret/other, reason: upstream}]", ""),
        1
    );
    assert_eq!(status(&annotated(&empty_tls(), "trueup/ignore-secret: a stub"), "", ""), 0);
    assert_eq!(status("{{ fail \"no\" }}", "", ""), 2);
}

#[test]
fn each_format_keeps_text_as_text() {
    let name = r#""a<b>&\"c\e[31m\n::error::d %0A [e](f) {0}""#;
    let folder = Folder::chart(&empty_tls())
        .with("app/templates/a b,c.yaml", config_map(name, "a: 1"))
        .with("trueup.yaml", "releases: [{source: app}, {name: gone, source: ./gone}]");
    for format in ["text", "json", "github", "junit", "sarif"] {
        let run = folder.trueup(&format!("lint --format {format}"));
        assert_eq!(run.status, 2);
        assert_lacks(&run.stdout, "\u{1b}");
        assert_lacks(&run.stdout, "\n::error::d");
        match format {
            "sarif" => assert_snapshot!(
                format,
                format!("{:#}", serde_json::from_str::<Json>(&run.stdout).unwrap()["runs"][0]["results"])
            ),
            _ => assert_snapshot!(format, run.stdout),
        }
    }
}
