//! A comparison with a revision renders what changed, all of it, and nothing else.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::beside::mock::{Mock, ok};
use crate::charts::archive;
use crate::parts::{config_map, secret};
use crate::support::{assert_has, assert_lacks, runner};

#[test]
fn an_overlay_changes_only_its_own_cluster() {
    let folder = two_clusters();
    folder.commit();
    assert_eq!(folder.trueup("diff --against git:HEAD").ok(), "");
    folder.write("apps/production/kustomization.yaml", overlay(&["web"], "new"));
    let wanted = [
        "configured ConfigMap web",
        "configured HelmRelease web",
        "deleted ConfigMap db",
        "deleted HelmRelease db",
    ];
    assert_eq!(changes(&folder, ""), wanted.map(|row| format!("production {row}")));
    assert_eq!(changes(&folder, "--cluster staging"), [""; 0]);
    assert_eq!(changes(&folder, "--release production-shop-db"), ["production deleted ConfigMap db"]);
}

#[test]
fn a_kustomization_that_breaks_removes_nothing_and_its_mend_passes() {
    let folder = two_clusters();
    folder.commit();
    folder.write("apps/production/kustomization.yaml", "resources: [gone.yaml]");
    edit(&folder, "apps/staging/kustomization.yaml", "value: staging", "value: test");
    let done = folder.trueup("diff --against git:HEAD --format json");
    assert_eq!(done.status, 2);
    assert_eq!(
        rows(&json(&done)["releases"], &["cluster", "status"]),
        ["production failed", "staging changed", "staging changed"]
    );
    folder.commit();
    assert_eq!(folder.trueup("diff --against git:HEAD").status, 2);
    folder.write("apps/production/kustomization.yaml", overlay(&["web"], "back"));
    assert_has(
        &folder.trueup("diff --against git:HEAD --fail-on danger").transcript(),
        "its old version fails",
    );
    edit(
        &folder,
        "apps/base/db/release.yaml",
        "values:",
        "valuesFrom: [{kind: Secret, name: gone}]\n  values:",
    );
    folder.commit();
    assert_has(&folder.trueup("diff --against git:HEAD").transcript(), "has not changed, and still fails");
}

#[test]
fn an_entry_point_that_breaks_is_an_error_and_no_removal() {
    let flux = Folder::chart(SHOWS_VALUES)
        .with("entry/all.yaml", kustomization("apps", "./apps", ""))
        .with("apps/web.yaml", helm_release("web", ""));
    let argocd = Folder::chart(SHOWS_VALUES).with("entry/all.yaml", application("web", "path: app"));
    for folder in [flux, argocd] {
        folder.commit();
        folder.write("entry/all.yaml", folder.read("entry/all.yaml") + "broken: [");
        let done = folder.trueup("diff --against git:HEAD --fail-on danger --format json");
        assert_eq!(
            (done.status, rows(&json(&done)["releases"], &["status"])),
            (2, vec!["failed".to_owned()])
        );
        assert_has(&done.stderr, "entry/all.yaml:");
    }
}

#[test]
fn a_first_commit_adds_all_and_first_settings_remove_nothing() {
    let folder = two_clusters();
    ["init -q", "commit -q --allow-empty -m empty"].iter().for_each(|line| git(&folder, line));
    let report = json(&folder.trueup("diff --against git:HEAD --format json"));
    assert_eq!(rows(&report["releases"], &["status"]), ["added"; 8]);
    folder.commit();
    folder.write("trueup.yaml", "releases: [{flux: clusters/staging}]");
    assert_eq!(changes(&folder, ""), [""; 0]);
}

#[test]
fn what_the_branch_gained_meanwhile_is_no_change() {
    let folder = two_clusters();
    folder.commit();
    git(&folder, "checkout -q -b trunk");
    edit(&folder, "apps/staging/kustomization.yaml", "value: staging", "value: test");
    folder.commit();
    git(&folder, "checkout -q -b work HEAD~");
    edit(&folder, "apps/production/kustomization.yaml", "value: production", "value: live");
    folder.commit();
    let summary =
        |revision: &str| folder.trueup(&format!("diff --against git:{revision} --format summary")).stdout;
    assert_lacks(&summary("trunk"), "staging");
    assert_has(&summary("trunk"), "cluster production");
    assert_has(&summary("trunk^0"), "cluster staging");
}

#[test]
fn only_the_charts_of_changed_releases_are_downloaded_and_each_once() {
    let chart = |name: &str| {
        let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0");
        archive(&[
            (&format!("{name}/Chart.yaml"), &metadata),
            (&format!("{name}/templates/all.yaml"), SHOWS_VALUES),
        ])
    };
    let server = Mock::plain(move |heard| match heard.path.trim_start_matches('/').strip_suffix(".tgz") {
        Some(name) => ok(chart(name)),
        None => ok("entries: {a: [{version: 1.0.0, urls: [a.tgz]}], b: [{version: 1.0.0, urls: [b.tgz]}]}"),
    });
    let heard = || {
        let mut paths = Vec::from_iter(server.take().into_iter().map(|heard| heard.path));
        paths.sort();
        paths
    };
    let app = |name: &str, chart: &str| {
        application(name, &format!("chart: {chart}, targetRevision: 1.0.0, helm: {{values: 'size: small'}}"))
            .replace(URL, &server.url)
    };
    let folder = Folder::new()
        .with("apps/one.yaml", app("one", "a"))
        .with("apps/rest.yaml", app("two", "a") + &app("three", "b"));
    folder.commit();
    assert_eq!((ids(&folder, "").len(), changes(&folder, "").len(), heard().len()), (3, 0, 0));
    edit(&folder, "apps/one.yaml", "small", "large");
    assert_eq!(changes(&folder, ""), ["in-cluster configured ConfigMap one"]);
    assert_eq!(heard(), ["/a.tgz", "/index.yaml"]);
    folder.trueup("lint").ok();
    assert_eq!(heard(), ["/a.tgz", "/b.tgz", "/index.yaml"]);
}

#[cfg(unix)]
#[test]
fn a_change_counts_through_links_dependencies_and_files_of_values() {
    let folder = Folder::chart(&format!("{SHOWS_VALUES}  linked: {{{{ .Files.Get \"linked.txt\" }}}}\n"))
        .with("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]")
        .with("lib/Chart.yaml", "apiVersion: v2\nname: lib\nversion: 1.0.0")
        .with("lib/templates/map.yaml", config_map("lib", "a: old"))
        .with("shared/text.txt", "old")
        .with("shared/set.txt", "old")
        .with("shared/values.yaml", "a: old")
        .with("base/kustomization.yaml", "configMapGenerator: [{name: made, files: [key=text.txt], options: {disableNameSuffixHash: true}}]")
        .with("base/text.txt", "old")
        .with("overlay/kustomization.yaml", "resources: [../base]")
        .with("trueup.yaml", "releases:\n- {name: web, source: app, values: [shared/values.yaml], setFile: [b=shared/set.txt], set: [c=old]}\n- {source: overlay}");
    std::os::unix::fs::symlink("../shared/text.txt", folder.path().join("app/linked.txt")).unwrap();
    folder.commit();
    for (file, object) in [
        ("shared/text.txt", "web"),
        ("shared/set.txt", "web"),
        ("shared/values.yaml", "web"),
        ("trueup.yaml", "web"),
        ("lib/templates/map.yaml", "lib"),
        ("base/text.txt", "made"),
    ] {
        edit(&folder, file, "old", "new");
        assert_eq!(changes(&folder, ""), [format!("- configured ConfigMap {object}")], "{file}");
        git(&folder, "checkout -q .");
    }
}

#[test]
fn the_old_version_is_the_revision_whatever_the_index_holds() {
    let folder = two_clusters().with("apps/staging/kustomization.yaml", "resources: [map.yaml]");
    let commit_with = |value: &str| {
        folder.write("apps/staging/map.yaml", config_map("map", &format!("a: {value}")));
        folder.commit();
    };
    commit_with("first");
    git(&folder, "checkout -q -b other");
    commit_with("theirs");
    git(&folder, "checkout -q -b work HEAD~");
    commit_with("ours");
    assert_eq!(try_git(&folder, "merge other").status, 1);
    folder.write("apps/staging/map.yaml", config_map("map", "a: merged"));
    folder.write("clusters/staging/gone.yaml", config_map("gone", "a: b"));
    git(&folder, "add clusters");
    std::fs::remove_file(folder.path().join("clusters/staging/gone.yaml")).unwrap();
    assert_eq!(changes(&folder, ""), ["staging configured ConfigMap map"]);
    assert_has(&folder.trueup("diff --against git:HEAD").stdout, "-  a: ours\n+  a: merged");
}

#[test]
fn an_old_file_is_read_as_git_would_check_it_out() {
    let folder = Folder::chart(&config_map("map", "a: '{{ .Files.Get \"a.txt\" | len }}'"))
        .with(".gitattributes", "*.txt text eol=crlf")
        .with("app/a.txt", "old\r\n");
    folder.commit();
    folder.write("app/a.txt", "new\r\n");
    assert_eq!(changes(&folder, "web ./app"), [""; 0]);
}

#[test]
fn a_change_counts_from_a_folder_below_the_top() {
    let folder = two_clusters();
    folder.commit();
    edit(&folder, "apps/base/db/release.yaml", "small", "large");
    let mut command = folder.command(crate::support::TRUEUP);
    command.current_dir(folder.path().join("clusters"));
    let done = run(command.args("diff --flux staging --against git:HEAD --format json".split(' ')), "");
    assert_eq!(
        rows(&json(&done)["changes"], &["object/kind", "object/name"]),
        ["HelmRelease db", "ConfigMap db"]
    );
}

#[test]
fn a_chart_of_applications_counts_at_both_revisions() {
    let apps = application("web", "path: app, helm: {values: 'size: {{ .Values.size }}'}");
    let folder = Folder::chart(SHOWS_VALUES)
        .with("root/Chart.yaml", "apiVersion: v2\nname: root\nversion: 1.0.0")
        .with("root/values.yaml", "size: small")
        .with("root/templates/apps.yaml", apps);
    folder.commit();
    assert_eq!(changes(&folder, ""), [""; 0]);
    for (file, text) in [("root/values.yaml", "size: large"), ("app/values.yaml", "more: true")] {
        folder.write(file, text);
        assert_eq!(changes(&folder, ""), ["in-cluster configured ConfigMap web"], "{file}");
        folder.commit();
    }
}

#[test]
fn only_what_an_engine_would_delete_is_a_danger() {
    for (prune, annotation, status) in [
        ("true", "a: b", 1),
        ("false", "a: b", 0),
        ("true", "kustomize.toolkit.fluxcd.io/prune: disabled", 0),
    ] {
        let folder = Folder::new();
        bootstrap(&folder, "home");
        folder.write(
            "clusters/home/apps.yaml",
            kustomization("apps", "./apps", "").replace("prune: true", &format!("prune: {prune}")),
        );
        folder.write("apps/rest.yaml", config_map("map", "a: b") + &secret("login", "stringData: {a: b}"));
        folder.write(
            "apps/shop.yaml",
            format!(
                "apiVersion: v1\nkind: Namespace\nmetadata: {{name: shop, annotations: {{{annotation}}}}}"
            ),
        );
        folder.commit();
        git(&folder, "rm -q apps/shop.yaml");
        assert_eq!(
            folder.trueup("diff --against git:HEAD --fail-on danger").status,
            status,
            "{prune} {annotation}"
        );
    }
}

/// Each file of a random repository, and the versions that it may have. An empty one is missing.
fn choices() -> Vec<(String, Vec<String>)> {
    let texts = |texts: &[&str]| Vec::from_iter(texts.iter().map(ToString::to_string));
    let mut files = vec![
        ("app/values.yaml".to_owned(), texts(&["", "a: 1", "a: 2"])),
        (
            "apps/base/web/release.yaml".to_owned(),
            ["values: {a: '${A:=none}'}", "values: {b: 1}"].map(|more| helm_release("web", more)).into(),
        ),
        (
            "apps/base/db/kustomization.yaml".to_owned(),
            texts(&["resources: [release.yaml]", "resources: [release.yaml]\nnameSuffix: -x"]),
        ),
        ("plain/.sourceignore".to_owned(), texts(&["", "deep/"])),
        (".sourceignore".to_owned(), texts(&["", "/plain/deep"])),
        (
            "shared/linked.yaml".to_owned(),
            vec![String::new(), config_map("linked", "a: b"), config_map("linked", "a: c")],
        ),
        (
            "shared/extra/kustomization.yaml".to_owned(),
            texts(&["kind: Component\nnamePrefix: a-", "kind: Component\nnamePrefix: b-"]),
        ),
        (
            "plain/deep/map.yaml".to_owned(),
            vec![String::new(), config_map("deep", "a: b"), config_map("deep", "a: c")],
        ),
        ("plain/kustomization.yaml".to_owned(), texts(&["", "resources: [map.yaml]"])),
        ("plain/map.yaml".to_owned(), vec![config_map("map", "a: b"), config_map("map", "a: c")]),
    ];
    for cluster in ["production", "staging"] {
        let apps = |more: &str| kustomization("apps", &format!("./apps/{cluster}"), more);
        files.push((
            format!("clusters/{cluster}/apps.yaml"),
            vec![String::new(), apps(""), apps("postBuild: {substitute: {A: set}}")],
        ));
        files.push((
            format!("clusters/{cluster}/plain.yaml"),
            vec![
                String::new(),
                kustomization("plain", "./plain", ""),
                kustomization("plain", "./plain", "components: [../shared/extra]"),
            ],
        ));
        files.push((
            format!("apps/{cluster}/kustomization.yaml"),
            vec![overlay(&["web", "db"], "a"), overlay(&["web"], "a"), overlay(&["web"], "b")],
        ));
    }
    files
}

/// Writes one version of each file, and renders every object of every cluster.
fn state(folder: &Folder, picks: &[usize]) -> BTreeSet<(String, String)> {
    for ((file, versions), pick) in choices().iter().zip(picks) {
        folder.write(file, &versions[pick % versions.len()]);
        if versions[pick % versions.len()].is_empty() {
            std::fs::remove_file(folder.path().join(file)).unwrap();
        }
    }
    let mut all = BTreeSet::new();
    for cluster in ["production", "staging"] {
        for object in
            crate::support::objects(&folder.trueup(&format!("render --raw --cluster {cluster}")).ok())
        {
            all.insert((format!("{cluster} {}", crate::support::label(&object)), object.to_string()));
        }
    }
    all
}

#[test]
fn a_diff_names_exactly_the_objects_in_which_two_whole_renders_differ() {
    let count = choices().len();
    let picks = (prop::collection::vec(0..6usize, count), prop::collection::vec((0..count, 0..6usize), 1..4));
    let stagings = prop::sample::select(vec!["status", "add -A", "rm -rqf --cached .", "add -N ."]);
    let check = |(mut picks, edits, staging): (Vec<usize>, Vec<(usize, usize)>, &str)| {
        let folder = two_clusters().with("plain/map.yaml", "");
        #[cfg(unix)]
        std::os::unix::fs::symlink("../shared/linked.yaml", folder.path().join("plain/link.yaml")).unwrap();
        let before = state(&folder, &picks);
        folder.commit();
        edits.into_iter().for_each(|(file, pick)| picks[file] = pick);
        let after = state(&folder, &picks);
        git(&folder, staging);
        let wanted = BTreeSet::from_iter(before.symmetric_difference(&after).map(|(name, _)| name.clone()));
        let name = |row: &String| match Vec::from_iter(row.split(' '))[..] {
            [cluster, _, kind, name] => format!("{cluster} {kind}/{name}"),
            _ => panic!("{row}"),
        };
        prop_assert_eq!(BTreeSet::from_iter(changes(&folder, "").iter().map(name)), wanted);
        Ok(())
    };
    runner(24).run(&(picks.0, picks.1, stagings), check).unwrap();
}

#[cfg(unix)]
#[test]
fn releases_that_wait_for_git_do_not_pile_up() {
    use std::os::unix::fs::PermissionsExt;
    let apps = (0..40).map(|number| application(&format!("app-{number}"), "path: app, targetRevision: v1"));
    let folder = Folder::chart(SHOWS_VALUES).with("apps/all.yaml", String::from_iter(apps));
    folder.commit();
    git(&folder, "tag v1");
    folder.write(".bin/git", "#!/bin/sh\necho \"$*\" >> \"$HOME/.calls\"\nPATH=${PATH#*:} exec git \"$@\"\n");
    std::fs::set_permissions(folder.path().join(".bin/git"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = folder.command(crate::support::TRUEUP);
    command.env("PATH", folder.path_with("trueup")).env("RAYON_NUM_THREADS", "2");
    assert_has(&run(command.arg("list"), "").ok(), "app-39");
    assert!((1..=2).contains(&folder.read(".calls").matches("diff-index").count()));
}

#[test]
fn a_changed_chart_that_no_release_reads_is_named() {
    let folder = two_clusters();
    let chart = |name: &str| format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    let dependency = "dependencies: [{name: base, version: 1.0.0, repository: 'file://../base'}]\n";
    folder.write("app/Chart.yaml", chart("app") + dependency);
    ["base", "lone"].iter().for_each(|name| folder.write(&format!("{name}/Chart.yaml"), chart(name)));
    folder.commit();
    ["app", "base", "lone"].iter().for_each(|name| folder.write(&format!("{name}/values.yaml"), "new: 1"));
    let said = folder.trueup("diff --against git:HEAD").stderr;
    let notes = Vec::from_iter(said.lines().filter(|line| line.contains("no release was found")));
    assert_eq!(notes, ["trueup: the chart lone has changed, and no release was found for it"]);
}

#[test]
fn releases_that_one_cause_stops_are_counted() {
    let folder = Folder::chart(SHOWS_VALUES);
    bootstrap(&folder, "main");
    folder
        .write("clusters/main/apps.yaml", kustomization("apps", "./apps", "postBuild: {substitute: {A: a}}"));
    let release = |number| helm_release(&format!("app-{number}"), "values: {a: '${UNKNOWN}'}");
    folder.write("apps/many.yaml", String::from_iter((0..9).map(release)));
    folder.write("apps/other.yaml", helm_release("other", "values: {a: '${OTHER}'}"));
    folder.commit();
    let done = folder.trueup("diff --against git:HEAD");
    assert_eq!(done.status, 0, "{done:?}");
    assert_eq!(done.stderr.matches("still fails").count(), 4, "{}", done.stderr);
    assert_has(&done.stderr, "the same goes for 7 more");
    assert_has(&done.stderr, "shop-other has not changed");
}
