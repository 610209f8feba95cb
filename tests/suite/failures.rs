//! The five failures that trueup exists to end, each as a small chart.

use insta::assert_snapshot;

use crate::parts::*;
use crate::support::{Folder, TRUEUP, assert_lacks, outline, run};

fn argocd(parts: &[&str]) -> String {
    Folder::chart(&parts.concat())
        .trueup("render demo app -n apps --target argocd --bootstrap manual")
        .transcript()
}

#[test]
fn an_empty_secret_is_withheld_and_its_volume_made_optional() {
    assert_snapshot!(argocd(&[&empty_tls(), &deployment("operator", "operator-tls")]));
}

#[test]
fn generated_certificates_and_their_bundle_stay_out_of_git() {
    assert_snapshot!(argocd(&[&generated_tls(), &webhook(WIDGETS, GENERATED_BUNDLE)]));
}

#[test]
fn a_custom_resource_waits_for_its_webhook() {
    let hook = annotated(&webhook(WIDGETS, ""), "helm.sh/hook: pre-install");
    assert_snapshot!(argocd(&[&backend("operator"), &hook, WIDGET]));
}

#[test]
fn a_custom_resource_waits_for_its_conversion() {
    assert_snapshot!(argocd(&[DEFINITION, &conversion("Cg=="), &backend("operator"), WIDGET]));
}

#[test]
fn the_first_command_of_the_readme_works() {
    let line = include_str!("../../README.md")
        .lines()
        .find_map(|line| line.strip_prefix("cargo run -q -- "))
        .unwrap();
    let folder = Folder::new();
    let done = run(folder.command(TRUEUP).current_dir(env!("CARGO_MANIFEST_DIR")).args(line.split(' ')), "");
    let notes = done.stderr.clone();
    let rendered = done.ok();
    assert_lacks(&rendered, "\nkind: Secret");
    assert_snapshot!(outline(&rendered) + &notes);
}
