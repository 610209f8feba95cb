//! `--output-dir`, and the Flux target.

use insta::assert_snapshot;

use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks};

#[test]
fn only_this_releases_stale_files_are_removed() {
    // The folder is exchanged whole, unless it holds a repository.
    for foreign in ["notes/README.md", ".git/HEAD"] {
        let folder =
            Folder::chart(&[config_map("a", "k: v"), config_map("b", "k: v"), webhook(WIDGETS, "")].concat())
                .with(&format!("out/{foreign}"), "mine");
        assert_eq!(folder.trueup("render one app --output-dir out").ok(), "");
        folder.pipe(&config_map("c", "k: v"), "render two - --output-dir out").ok();
        folder.write("app/templates/all.yaml", config_map("a", "k: changed") + &webhook(WIDGETS, ""));
        folder.trueup("render one app --output-dir out").ok();
        let mut expected = [
            foreign,
            ".trueup_default_one",
            ".trueup_default_two",
            "20_configmap_a.yaml",
            "20_configmap_c.yaml",
            "90_validatingwebhookconfiguration_operator.yaml",
        ];
        expected.sort();
        assert_eq!(folder.files("out"), expected);
        assert_has(&folder.read("out/20_configmap_a.yaml"), "changed");
        assert_eq!(folder.files("").iter().filter(|file| file.contains("trueup-new")).count(), 0);
    }
}

#[test]
fn a_refused_or_failed_release_leaves_its_folder_as_it_was() {
    let folder = Folder::chart(&config_map("a", "k: v")).with("out/20_configmap_b.yaml", "someone else's");
    folder.trueup("render app --output-dir out").ok();
    let contents =
        || Vec::from_iter(folder.files("out").iter().map(|file| folder.read(&format!("out/{file}"))));
    let before = contents();
    for (template, status) in [
        (config_map("a", "k: {{ uuidv4 }}"), 1),
        ("{{ fail `no` }}".to_owned(), 2),
        (config_map("b", "k: v"), 2),
    ] {
        folder.write("app/templates/all.yaml", template);
        folder.trueup("render app --output-dir out").fails(status);
        assert_eq!(contents(), before);
    }
}

#[test]
fn neither_a_name_nor_the_index_leads_out_of_the_folder() {
    let folder = Folder::chart(&config_map("../../Up", "k: v"))
        .with("kept", "")
        .with("out/.trueup_default_demo", "# trueup files, version 1\n../kept\n");
    folder.trueup("render demo app --output-dir out").ok();
    assert_eq!(folder.files("").len(), 5);
    assert_eq!(folder.files("out").len(), 2);
}

#[test]
fn raw_has_helms_layout() {
    let folder =
        Folder::chart(&(config_map("a", "k: v") + &hook("h", "test"))).with("app/crds/w.yaml", DEFINITION);
    assert_has(
        &folder.trueup("render app --raw --include-crds --output-dir out").ok(),
        "wrote out/app/templates/all.yaml",
    );
    assert_eq!(folder.files("out/app"), ["crds/w.yaml", "templates/all.yaml"]);
    assert_eq!(
        folder.read("out/app/templates/all.yaml").matches("# Source: app/templates/all.yaml").count(),
        2
    );
}

const FLUX: &str = "render demo app -n apps --target flux --output-dir clusters/demo";

#[test]
fn flux_gets_a_folder_for_each_stage() {
    let early = annotated(&job("early"), "helm.sh/hook: pre-install, helm.sh/hook-weight: '-5'");
    let parts = [
        generated_tls(),
        backend("operator"),
        webhook(WIDGETS, GENERATED_BUNDLE),
        early,
        hook("late", "post-upgrade"),
        hook("never", "pre-delete"),
    ];
    let folder = Folder::chart(&(parts.concat() + WIDGET)).with("app/crds/w.yaml", DEFINITION);
    folder.trueup(&format!("{FLUX} --job-image trueup")).ok();
    assert_snapshot!(
        folder.files("clusters/demo").join("\n") + "\n" + &folder.read("clusters/demo/stages.yaml")
    );
    let job = folder.read("clusters/demo/post-hook/job_late.yaml");
    assert_lacks(&job, "ttlSecondsAfterFinished");
    assert_has(&job, "kustomize.toolkit.fluxcd.io/force: enabled");
    assert_has(&job, "namespace: apps");
    assert_lacks(
        &folder.read("clusters/demo/definitions/customresourcedefinition_widgets.example.com.yaml"),
        "namespace:",
    );
}

#[test]
fn under_flux_an_object_stays_in_its_folder() {
    let folder = Folder::chart(&(backend("operator") + WIDGET));
    folder.trueup(FLUX).ok();
    folder.write("app/templates/more.yaml", webhook(WIDGETS, "") + &WIDGET.replace("first", "second"));
    folder.trueup(FLUX).ok();
    let widgets =
        || Vec::from_iter(folder.files("clusters/demo").into_iter().filter(|file| file.contains("widget")));
    assert_eq!(
        widgets(),
        ["install/widget.example.com_first.yaml", "intercepted/widget.example.com_second.yaml"]
    );

    folder.write("app/templates/more.yaml", WIDGET.replace("first", "second"));
    folder.trueup(FLUX).ok();
    assert_eq!(
        widgets(),
        ["install/widget.example.com_first.yaml", "intercepted/widget.example.com_second.yaml"]
    );
    assert_has(&folder.read("clusters/demo/webhooks/kustomization.yaml"), "resources: []");
}
