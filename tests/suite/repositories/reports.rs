//! What a reviewer sees of a fleet.

use insta::assert_snapshot;

use super::*;
use crate::beside::mock::{Mock, ok};
use crate::charts::archive;
use crate::parts::{annotated, config_map, empty_tls};
use crate::support::{assert_has, assert_lacks};

#[test]
fn each_format_groups_by_cluster_and_release_with_the_dangers_first() {
    let folder = two_clusters()
        .with("apps/staging/shop.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}");
    folder.write("apps/staging/kustomization.yaml", overlay(&["web", "../staging/shop.yaml"], "test"));
    folder.commit();
    assert_snapshot!(folder.trueup("list").ok());
    folder.write("apps/production/kustomization.yaml", overlay(&["web"], "live"));
    assert_eq!(folder.trueup("diff --against git:HEAD --fail-on danger").status, 0);
    folder.write("apps/staging/kustomization.yaml", overlay(&["web", "db"], "test"));
    for format in ["summary", "markdown"] {
        let done = folder.trueup(&format!("diff --against git:HEAD --fail-on danger -C 0 --format {format}"));
        assert_eq!(done.status, 1);
        assert_snapshot!(format, done.stdout);
    }
    let report = json(&folder.trueup("diff --against git:HEAD --format json"));
    assert_eq!(
        rows(&report["dangers"], &["cluster", "release", "id"]),
        ["staging staging-ks-flux-system-apps pruned"]
    );
}

#[test]
fn a_test_with_a_random_name_is_no_change_and_no_new_finding() {
    let test = annotated(&config_map("test-{{ randAlpha 5 | lower }}", "a: b"), "helm.sh/hook: test");
    let folder = two_clusters().with("app/templates/test.yaml", test);
    folder.commit();
    edit(&folder, "apps/staging/kustomization.yaml", "value: staging", "value: test");
    assert_eq!(
        changes(&folder, ""),
        ["staging configured ConfigMap web", "staging configured HelmRelease web"]
    );
    assert_eq!(folder.trueup("lint --against git:HEAD --strict").ok(), "");
}

#[test]
fn a_finding_in_a_remote_chart_is_annotated_where_the_release_is_declared() {
    let chart = archive(&[
        ("a/Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0"),
        ("a/templates/tls.yaml", &empty_tls()),
    ]);
    let server = Mock::plain(move |heard| match heard.path.as_str() {
        "/a.tgz" => ok(chart.clone()),
        _ => ok("entries: {a: [{version: 1.0.0, urls: [a.tgz]}]}"),
    });
    let app = |name: &str| {
        application(name, &format!("chart: {name}, targetRevision: 1.0.0")).replace(URL, &server.url)
    };
    let folder = Folder::new().with("apps/a.yaml", app("a")).with("apps/gone.yaml", app("gone"));
    folder.commit();
    let mut from_below = folder.command(crate::support::TRUEUP);
    let done =
        run(from_below.current_dir(folder.path().join("apps")).args(["lint", "--format", "github"]), "");
    assert_has(&done.stdout, "::error file=apps/a.yaml,line=7,title=secret in a::");
    assert_has(&done.stdout, "templates/tls.yaml:");
    assert_has(&done.stdout, "::error file=apps/gone.yaml,line=7,title=gone::");
}

#[test]
fn lint_assumes_the_apis_that_every_cluster_of_its_version_has() {
    let fail = |api: &str| {
        format!(
            "{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}{{{{ fail \"it has it\" }}}}{{{{ end }}}}"
        )
    };
    for (api, version, has) in [
        ("apiregistration.k8s.io/v1", "1.34", true),
        ("policy/v1/PodDisruptionBudget", "1.34", true),
        ("policy/v1beta1", "1.34", false),
        ("policy/v1beta1/PodSecurityPolicy", "1.24", true),
        ("autoscaling/v2", "1.22", false),
        ("example.com/v1", "1.34", true),
    ] {
        let done =
            Folder::chart(&fail(api)).trueup(&format!("lint app --kube-version {version} -a example.com/v1"));
        assert_eq!(done.stderr.contains("it has it"), has, "{api}");
    }
}

#[test]
fn a_release_that_passes_a_limit_fails_alone() {
    let folder = Folder::chart(&empty_tls())
        .with("slow/Chart.yaml", "apiVersion: v2\nname: slow\nversion: 1.0.0")
        .with("slow/templates/a.yaml", "{{ range until 5000 }}{{ range until 5000 }}{{ end }}{{ end }}")
        .with("trueup.yaml", "releases: [{source: ./slow}, {source: ./app}]");
    let mut command = folder.command(crate::support::TRUEUP);
    let report =
        json(&run(command.env("TRUEUP_LIMIT_FACTOR", "0.01").args(["lint", "--format", "json"]), ""));
    assert_eq!(
        (rows(&report["errors"], &["release"]), rows(&report["findings"], &["release"])),
        (vec!["slow".into()], vec!["app".into()])
    );
}

#[test]
fn a_long_comment_keeps_every_danger_and_every_releases_name() {
    let folder = two_clusters();
    folder.commit();
    let line = "a long line of configuration\n    ".repeat(400);
    folder.write(
        "app/templates/more.yaml",
        String::from_iter((0..4).map(|at| config_map(&format!("big-{at}"), &format!("a: |\n    {line}")))),
    );
    let comment = folder.trueup("diff --against git:HEAD --format markdown").stdout;
    assert!(comment.len() < 65_536);
    ["staging-shop-web", "staging-shop-db", "did not fit"].iter().for_each(|part| assert_has(&comment, part));
    assert_lacks(&comment, "ks-flux-system");
}
