//! `trueup snapshot`.

use crate::parts::*;
use crate::settings::SHOWS_VALUES;
use crate::support::{Folder, TRUEUP, assert_has, assert_lacks, project, run};

#[test]
fn snapshots_name_withheld_secrets_and_follow_the_charts_ci_values() {
    let chart = SHOWS_VALUES.to_owned()
        + &secret("db", "stringData: {user: hunter2, password: {{ randAlphaNum 9 }}}");
    let folder = Folder::chart(&chart).with("app/ci/big-values.yaml", "size: 9");
    folder.trueup("snapshot app --target argocd").ok();
    let files = [".trueup_snapshot_files", "configmap_release-name.yaml", "secret_db.withheld"];
    assert_eq!(
        (folder.files("snapshots/app"), folder.files("snapshots/app@big")),
        (files.map(String::from).into(), files.map(String::from).into())
    );
    assert_eq!(
        folder.read("snapshots/app/secret_db.withheld"),
        "withheld: Secret/db\nnamespace: default\ntype: Opaque\nkeys:\n  password: generated\n  user: static\n"
    );
    let file = "snapshots/app/configmap_release-name.yaml";
    folder.write(file, folder.read(file).replace('\n', "\r\n"));
    assert_eq!(folder.trueup("snapshot app --check").ok(), "");

    folder.write("app/ci/big-values.yaml", "size: 10");
    let stale = folder.trueup("snapshot app --check");
    assert_eq!(stale.status, 1);
    assert_has(&stale.stdout, "+++ snapshots/app@big/configmap_release-name.yaml");
    assert_has(&stale.stdout, "+  values: \"{\\\"size\\\":10}\"");
    assert_has(&folder.read("snapshots/app@big/configmap_release-name.yaml"), ":9");
}

#[test]
fn a_snapshot_never_holds_what_render_sensitive_lets_through() {
    let folder = Folder::chart(&secret("db", "stringData: {password: hunter2}"));
    run(
        folder
            .command(TRUEUP)
            .args(["snapshot", "app", "--job-image", "trueup"])
            .env("TRUEUP_RENDER_SENSITIVE", "true"),
        "",
    )
    .ok();
    assert_has(&folder.files("snapshots/app").join(" "), "secret_db.withheld");
    folder
        .files("snapshots")
        .iter()
        .for_each(|file| assert_lacks(&folder.read(&format!("snapshots/{file}")), "hunter2"));
}

#[test]
fn the_snapshot_of_a_release_that_is_gone_goes_and_nothing_else() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with("trueup.yaml", "releases: [{name: a, source: app}, {name: b, source: app}]")
        .with("snapshots/notes/mine.txt", "");
    folder.trueup("snapshot").ok();
    folder.write("trueup.yaml", "releases: [{name: a, source: app}]");
    folder.trueup("snapshot --release a --check").ok();
    assert_has(&folder.trueup("snapshot --check").stdout, "--- snapshots/b/configmap_b.yaml\n+++ /dev/null");
    folder.trueup("snapshot").ok();
    assert_eq!(
        folder.files("snapshots"),
        ["a/.trueup_snapshot_files", "a/configmap_a.yaml", "notes/mine.txt"]
    );
}

#[test]
fn the_snapshots_of_the_examples_are_current() {
    let check = std::env::var_os("TRUEUP_RECORD").is_none().then_some("--check");
    run(Folder::new().command(TRUEUP).current_dir(project("")).arg("snapshot").args(check), "").ok();
}
