//! Following Flux.

use super::*;
use crate::parts::{config_map, secret};
use crate::settings::values_of;
use crate::support::{assert_has, assert_lacks, find, label, objects};

/// One cluster, whose Kustomization `apps` has these fields too.
fn cluster(more: &str) -> Folder {
    let folder = Folder::chart(SHOWS_VALUES);
    bootstrap(&folder, "home");
    folder.with("clusters/home/apps.yaml", kustomization("apps", "./apps", more))
}

fn in_flux_system(object: &str) -> String {
    object.replace("metadata:\n", "metadata:\n  namespace: flux-system\n")
}

#[test]
fn each_cluster_is_found_and_a_shared_id_gets_its_name() {
    let folder = two_clusters();
    folder.write("apps/staging/kustomization.yaml", overlay(&["web"], "test"));
    let listed = json(&folder.trueup("list --format json"));
    assert_eq!(listed["version"], 1);
    let mut releases = rows(&listed["releases"], &["id", "cluster", "kind", "namespace", "name", "file"]);
    releases.retain(|row| row.contains("HelmRelease"));
    releases.sort();
    assert_eq!(
        releases,
        [
            "production-shop-web production HelmRelease shop web apps/base/web/release.yaml",
            "shop-db production HelmRelease shop db apps/base/db/release.yaml",
            "staging-shop-web staging HelmRelease shop web apps/base/web/release.yaml",
        ]
    );
    assert_eq!(ids(&folder, "--flux clusters"), ids(&folder, ""));
    assert_eq!(
        ids(&folder, "--flux clusters/staging"),
        ["ks-flux-system-apps", "ks-flux-system-flux-system", "shop-web"]
    );
    assert_eq!(
        values_of(&folder.trueup("render --release staging-shop-web").ok(), "web"),
        "{host:test,size:small}"
    );
    assert_has(
        &folder.trueup("lint --release shop-web").fails(2),
        "did you mean production-shop-web or staging-shop-web?",
    );
    assert_has(&folder.trueup("lint --release shop-bd").fails(2), "did you mean shop-db?");
    assert_has(&folder.trueup("lint --cluster stagign").fails(2), "did you mean staging?");
    for command in ["diff", "bootstrap"] {
        assert_has(&folder.trueup(command).fails(2), "--cluster production or staging");
    }
}

#[test]
fn a_repository_that_is_not_bootstrapped_starts_at_the_kustomization_that_no_other_applies() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with("kubernetes/flux/cluster/ks.yaml", kustomization("all", "./kubernetes/apps", ""))
        .with("kubernetes/apps/kustomization.yaml", "resources: [web/ks.yaml]")
        .with("kubernetes/apps/web/ks.yaml", kustomization("web", "./kubernetes/apps/web/app", ""))
        .with("kubernetes/apps/web/app/release.yaml", helm_release("web", ""))
        .with("kubernetes/apps/old/ks.yaml", kustomization("old", "./kubernetes/apps/old/app", ""))
        .with("kubernetes/apps/old/app/release.yaml", helm_release("old", ""))
        .with("archive/web/ks.yaml", kustomization("web", "./kubernetes/apps/web/app", ""));
    assert_eq!(ids(&folder, ""), ["cluster-default", "ks-flux-system-all", "ks-flux-system-web", "shop-web"]);
    assert_has(
        &folder.trueup("list").ok(),
        "skipped HelmRelease/old (kubernetes/apps/old/app/release.yaml): no cluster's entry point leads",
    );
}

#[test]
fn a_kustomizations_own_fields_are_applied() {
    let more = "targetNamespace: shop
  namePrefix: x-
  components: [../extra, ../absent]
  ignoreMissingComponents: true
  commonMetadata: {labels: {team: web}}
  patches: [{target: {name: one}, patch: '- {op: replace, path: /data/a, value: patched}'}]";
    let folder = cluster(more)
        .with("apps/one.yaml", config_map("one", "a: b"))
        .with("apps/deep/er/two.yml", config_map("two", "a: b"))
        .with("apps/own/kustomization.yaml", "resources: [listed.yaml]")
        .with("apps/own/listed.yaml", config_map("listed", "a: b"))
        .with("apps/own/unlisted.yaml", config_map("unlisted", "a: b"))
        .with("apps/drafts/draft.yaml", "not: [yaml")
        .with("apps/drafts/kept.yaml", config_map("kept", "a: b"))
        .with(".sourceignore", "drafts/\n!kept.yaml")
        .with(
            "extra/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [three.yaml]",
        )
        .with("extra/three.yaml", config_map("three", "a: b"));
    let rendered = folder.trueup("render --raw --release ks-flux-system-apps").ok();
    let names = Vec::from_iter(objects(&rendered).iter().map(label));
    assert_eq!(names, ["kept", "listed", "one", "three", "two"].map(|name| format!("ConfigMap/x-{name}")));
    let one = find(&rendered, "ConfigMap/x-one");
    assert_eq!(
        [&one["data"]["a"], &one["metadata"]["namespace"], &one["metadata"]["labels"]["team"]],
        ["patched", "shop", "web"]
    );
    folder.write("apps/own/.sourceignore", "listed.yaml");
    assert_has(&folder.trueup("list").stderr, "it needs apps/own/listed.yaml, which its source leaves out");
}

#[test]
fn each_expression_gives_what_flux_does() {
    let cases = [
        ("${A}", "ab/cd-ab"),
        ("$${A} $A $$", "${A} $A $"),
        ("${NONE:=d}", "d"),
        ("${NONE:-${A}x}", "ab/cd-abx"),
        ("${A:+x}", "ab/cd-ab"),
        ("${#A}", "8"),
        ("${A^}", "Ab/cd-ab"),
        ("${A^^}", "AB/CD-AB"),
        ("${A:3}", "cd-ab"),
        ("${A:3:2}", "cd"),
        ("${A:99}", ""),
        ("${A/ab/x}", "x/cd-ab"),
        ("${A//ab/x}", "x/cd-x"),
        ("${A/#ab/x}", "x/cd-ab"),
        ("${A/%ab/x}", "ab/cd-x"),
        ("${A//\\//-}", "ab-cd-ab"),
        ("${A#*b}", "/cd-ab"),
        ("${A##*/}", "cd-ab"),
        ("${A%a*}", "ab/cd-"),
        ("${A%%/*}", "ab"),
    ];
    let data = Vec::from_iter(cases.iter().enumerate().map(|(at, (given, _))| format!("k{at}: 'x{given}x'")))
        .join("\n  ");
    let folder =
        cluster("postBuild: {substitute: {A: ab/cd-ab}}").with("apps/map.yaml", config_map("map", &data));
    let map = find(&folder.trueup("render --raw --release ks-flux-system-apps").ok(), "ConfigMap/map");
    for (at, (given, wanted)) in cases.iter().enumerate() {
        assert_eq!(map["data"][format!("k{at}")], format!("x{wanted}x"), "{given}");
    }
}

#[test]
fn variables_come_from_what_another_kustomization_applies() {
    let folder = cluster("postBuild: {substitute: {B: own}, substituteFrom: [{kind: ConfigMap, name: settings}, {kind: Secret, name: none, optional: true}]}")
        .with("clusters/home/settings.yaml", kustomization("settings", "./settings", ""))
        .with("settings/map.yaml", in_flux_system(&config_map("settings", "A: '3'\n  B: shared")))
        .with("apps/web.yaml", helm_release("web", "values: {a: '${A}', b: '${B}', c: '${C:=default}'}"));
    assert_eq!(values_of(&folder.trueup("render --release shop-web").ok(), "web"), "{a:3,b:own,c:default}");
}

#[test]
fn an_unknown_variable_is_named_and_fails_only_what_uses_it() {
    let folder = cluster("postBuild: {substituteFrom: [{kind: Secret, name: by-hand}]}")
        .with("apps/web.yaml", helm_release("web", "values: {host: 'web.${DOMAIN}'}"))
        .with("apps/db.yaml", helm_release("db", ""));
    let done = folder.trueup("snapshot");
    assert_eq!(done.status, 2);
    for part in [
        "HelmRelease/web uses the variable DOMAIN",
        "apps/web.yaml:9",
        "--var DOMAIN=VALUE",
        "Secret/by-hand",
    ] {
        assert_has(&done.stderr, part);
    }
    assert!(
        folder.path().join("snapshots/shop-db").is_dir()
            && !folder.path().join("snapshots/shop-web").exists()
    );
    assert_eq!(
        values_of(&folder.trueup("render --release shop-web --var DOMAIN=example.com").ok(), "web"),
        "{host:web.example.com}"
    );
    folder.write("trueup.yaml", "releases: [{flux: clusters/home, var: [DOMAIN=example.org]}]");
    assert_eq!(values_of(&folder.trueup("render --release shop-web").ok(), "web"), "{host:web.example.org}");
}

#[test]
fn no_output_tells_a_secrets_variables_or_values() {
    let outputs = |password: &str| {
        let folder = cluster("postBuild: {substituteFrom: [{kind: Secret, name: vars}]}");
        folder.commit();
        let vars = secret("vars", &format!("stringData: {{WORD: {password}}}"));
        let values = secret("values", &format!("stringData: {{values.yaml: 'word: {password}'}}"));
        folder.write("clusters/home/vars.yaml", in_flux_system(&vars));
        folder.write("apps/map.yaml", config_map("map", "a: x-${WORD}"));
        folder.write("apps/web.yaml", helm_release("web", "values: {a: '${WORD}'}"));
        folder.write(
            "apps/db.yaml",
            helm_release("db", "valuesFrom: [{kind: Secret, name: values}]") + &values,
        );
        let commands = [
            "diff --against git:HEAD",
            "list",
            "lint",
            "snapshot --check",
            "render --release shop-web",
            "render --release shop-db",
            "render --release ks-flux-system-apps --bootstrap manual",
        ];
        commands.map(|command| folder.trueup(command)).map(|done| done.stdout + &done.stderr)
    };
    let first = outputs("MARKER-first-word");
    assert_has(&first[0], "x-hidden-word");
    first.iter().for_each(|output| assert_lacks(output, "MARKER"));
    assert_eq!(first, outputs("MARKER-other-word"));
}

#[test]
fn an_artifact_is_put_together_from_the_repository() {
    let generator = "---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: all, namespace: flux-system}
spec:
  sources: [{alias: home, kind: GitRepository, name: flux-system}]
  pathPattern: '@home/apps/{stage}'
  artifacts:
    - name: 'apps-{stage}'
      copy:
        - {from: '@home/apps/base/**', to: '@artifact/base/', exclude: ['*.md']}
        - {from: '@home/apps/{stage}/', to: '@artifact/'}
";
    let folder = two_clusters();
    let apps = kustomization("apps", "./staging", "")
        .replace("GitRepository, name: flux-system", "ExternalArtifact, name: apps-staging");
    folder.write("clusters/staging/apps.yaml", apps + generator);
    assert_has(&folder.trueup("list --cluster staging").ok(), "apps/base/web/release.yaml");
    folder.commit();
    edit(&folder, "apps/staging/kustomization.yaml", "value: staging", "value: test");
    assert_eq!(
        changes(&folder, ""),
        ["staging configured ConfigMap web", "staging configured HelmRelease web"]
    );
}

#[test]
fn another_repository_is_skipped_with_the_way_out() {
    let source = "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: team, namespace: flux-system}\nspec: {url: 'https://user:MARKER@git.example.com/team'}\n";
    let team = kustomization("team", "./apps", "").replace("name: flux-system}\n  \n", "name: team}\n");
    let folder = cluster("")
        .with("apps/web.yaml", helm_release("web", ""))
        .with("clusters/home/team.yaml", team + source);
    let listed = folder.trueup("list").ok();
    assert_has(&listed, "skipped Kustomization/team");
    assert_has(&listed, r#"repositories: {"https://git.example.com/team": FOLDER}"#);
    assert_lacks(&listed, "MARKER");
    folder.write("trueup.yaml", "repositories: {'https://git.example.com/team': .team}");
    folder.write(".team/apps/db.yaml", helm_release("db", ""));
    assert!(ids(&folder, "").contains(&"shop-db".to_owned()));
}

#[test]
fn kustomizations_that_apply_each_other_end() {
    let folder = cluster("").with("apps/back.yaml", kustomization("back", "./clusters/home", ""));
    assert_eq!(
        ids(&folder, ""),
        ["ks-flux-system-apps", "ks-flux-system-back", "ks-flux-system-flux-system"]
    );
}

#[test]
fn a_folder_of_helm_releases_is_taken_as_its_kustomizations_give_it() {
    let bootstrapped = two_clusters();
    let alone = two_clusters();
    for cluster in ["production", "staging"] {
        std::fs::remove_file(alone.path().join(format!("clusters/{cluster}/apps.yaml"))).unwrap();
    }
    for folder in [bootstrapped, alone] {
        folder.write("trueup.yaml", "releases: [{helmRelease: apps}]");
        folder.commit();
        folder.write("apps/production/kustomization.yaml", overlay(&["web"], "new"));
        let changed = changes(&folder, "").into_iter().map(|row| row.split_once(' ').unwrap().1.to_owned());
        assert_eq!(Vec::from_iter(changed), ["configured ConfigMap web", "deleted ConfigMap db"]);
    }
}

#[test]
fn an_artifact_that_is_pushed_from_a_folder_has_its_paths_from_there() {
    let pushed =
        |name: &str, path: &str| kustomization(name, path, "").replace("GitRepository", "OCIRepository");
    let folder = Folder::chart(SHOWS_VALUES)
        .with("deploy/clusters/edge/apps.yaml", pushed("apps", "./apps/edge"))
        .with("deploy/apps/edge/kustomization.yaml", "resources: [../web/ks.yaml]")
        .with("deploy/apps/web/ks.yaml", pushed("web", "./apps/web/app"))
        .with("deploy/apps/web/app/release.yaml", helm_release("web", "values: {size: small}"));
    folder.commit();
    assert_eq!(ids(&folder, ""), ["cluster-edge", "ks-flux-system-apps", "ks-flux-system-web", "shop-web"]);
    folder.write("deploy/apps/web/app/release.yaml", helm_release("web", "values: {size: large}"));
    let diff = folder.trueup("diff --against git:HEAD");
    assert_eq!(diff.status, 1, "{diff:?}");
    assert_has(&diff.stdout, "shop-web");
}

#[test]
fn a_patch_for_a_kustomization_is_no_entry_point() {
    let patch = |name: &str, path: &str| {
        let whole = kustomization(name, path, "");
        whole.replace("sourceRef: {kind: GitRepository, name: flux-system}", "").replace("prune: true", "")
    };
    let shared = kustomization("flux-system", "./none", "") + &kustomization("web", "./none", "");
    let folder = Folder::chart(SHOWS_VALUES)
        .with("shared/sync.yaml", shared)
        .with("apps/web/release.yaml", helm_release("web", ""))
        .with("apps/patches/web.yaml", patch("web", "./apps/web"));
    for cluster in ["east", "west"] {
        folder.write(&format!("sync/{cluster}.yaml"), patch("flux-system", &format!("./clusters/{cluster}")));
        let patches = format!("[{{path: ../../sync/{cluster}.yaml}}, {{path: ../../apps/patches/web.yaml}}]");
        let own = format!("{{resources: [../../shared/sync.yaml], patches: {patches}}}");
        folder.write(&format!("clusters/{cluster}/kustomization.yaml"), own);
    }
    let mut found = ids(&folder, "");
    found.retain(|id| !id.contains("-ks-"));
    assert_eq!(found, ["east-shop-web", "west-shop-web"]);
}
