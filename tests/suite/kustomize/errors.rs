//! What Kustomize refuses is refused here too, at the line at fault.

use super::{WEB, files, kustomize};
use crate::support::{Folder, TRUEUP, assert_has, assert_lacks, run};

/// What follows `resources: [../base]` in the kustomization, the line at fault, and a part of the message.
const FAULTS: &[(&str, usize, &str)] = &[
    ("nameprefx: a", 2, "did you mean namePrefix?"),
    ("images:\n- name: a\n  newTag: 1.2", 4, "`images[0].newTag` must be a string"),
    ("bases:\n- ../base", 3, "Deployment/web is in the build twice"),
    ("bases:\n- ../none", 3, "there is no file or folder none"),
    ("bases:\n- ../base/web.yaml", 3, "is outside app"),
    ("bases:\n- ..", 3, "this is a cycle"),
    ("components:\n- ../base", 3, "is not a Component"),
    (
        "patches:\n- patch: '{apiVersion: v1, kind: Deployment, metadata: {name: web}}'",
        3,
        "apiVersion and namespace must match",
    ),
    ("patches:\n- patch: '[{\"op\": \"remove\", \"path\": \"/a\"}]'", 3, "needs a `target`"),
    (
        "patches:\n- target: {}\n  patch: '[{\"op\": \"remove\", \"path\": \"/a\"}]'",
        3,
        "operation 1 (remove /a)",
    ),
    ("patches:\n- target: {name: '('}\n  path: a", 3, "is not a regular expression"),
    (
        "patches:\n- target: {}\n  patch: '{kind: a, metadata: {name: a}, spec: []}'",
        3,
        "/spec is a map in the object",
    ),
    ("replicas:\n- {name: other, count: 1}", 3, "no object named other"),
    ("configMapGenerator:\n- {name: a, behavior: merge}", 3, "there is no ConfigMap/a"),
    ("configMapGenerator:\n- {name: a, literals: [1=a]}", 3, "put the name in quotes"),
    ("secretGenerator:\n- name: a\n  literals:\n  - hunter2", 5, "KEY=VALUE"),
    ("replacements:\n- source: {name: web}\n  targets: []", 3, "matches both"),
    ("vars:\n- {name: A, objref: {kind: Service, name: web}}", 3, "is not in the build"),
    ("sortOptions: {order: random}", 2, "`sortOptions` must be"),
    (
        "transformers:\n- '{apiVersion: example.com/v1, kind: Script, metadata: {name: a}}'",
        3,
        "Script/a: this is an exec or container plugin",
    ),
];

fn with(fields: &str) -> Folder {
    files(WEB).with("app/kustomization.yaml", format!("resources: [../base]\n{fields}\n"))
}

#[test]
fn each_fault_is_told_with_its_line() {
    for (fields, line, part) in FAULTS {
        let said = with(fields).trueup("render app").fails(2);
        assert_has(&said, part);
        assert_has(&said, &format!("app/kustomization.yaml:{line}"));
        assert_lacks(&said, "hunter2");
    }
}

#[test]
#[ignore = "needs Kustomize"]
fn kustomize_refuses_each_of_them_too() {
    for (fields, ..) in FAULTS {
        assert_ne!(kustomize(&with(fields), "build app").status, 0, "{fields}");
    }
}

#[test]
fn a_fault_in_an_object_is_told_with_its_own_file() {
    for (object, line) in [
        ("kind: A\nmetadata: {}", 2),
        ("kind: A\nmetadata: {name: a}\nspec:\n  a: 1\n  a: 2", 6),
        ("a: 1\nb: c: d", 3),
    ] {
        let folder = with("bases: [bad.yaml]").with("app/bad.yaml", format!("---\n{object}\n"));
        assert_has(&folder.trueup("render app").fails(2), &format!("app/bad.yaml:{line}"));
    }
}

#[test]
fn the_restrictor_has_kustomizes_flag() {
    let folder = files(WEB).with("app/kustomization.yaml", "resources: [../base/web.yaml]");
    assert_has(&folder.trueup("render app --load-restrictor LoadRestrictionsNone").ok(), "kind: Service");
}

#[test]
fn only_raw_prints_a_build_of_nothing() {
    let folder = Folder::new().with("app/kustomization.yaml", "resources: []");
    assert_eq!(folder.trueup("render --raw app").ok(), "");
    assert_has(&folder.trueup("render app").fails(2), "builds no objects");
}

/// Each level has the one below twice, under two prefixes.
fn doubling(levels: usize) -> Folder {
    let folder = files(WEB).with("0/kustomization.yaml", "resources: [../base]");
    for level in 1..=levels {
        folder.write(&format!("{level}/kustomization.yaml"), "resources: [a, b]");
        for side in ["a", "b"] {
            let fields = format!("resources: [../../{}]\nnamePrefix: {side}", level - 1);
            folder.write(&format!("{level}/{side}/kustomization.yaml"), fields);
        }
    }
    folder
}

#[test]
fn what_multiplies_is_stopped_at_a_limit() {
    let tightly = |folder: &Folder, source: &str| {
        run(folder.command(TRUEUP).args(["render", source]).env("TRUEUP_LIMIT_FACTOR", "0.01"), "").fails(2)
    };
    assert_has(&tightly(&doubling(30), "30"), "is past the limit");
    assert_has(&doubling(40).trueup("render 40").fails(2), "64 levels");
    let copies = (0..60).map(|at| format!("\n    - {{op: copy, from: /spec, path: /spec/{at}}}"));
    let copied = with(&format!("patches:\n- target: {{}}\n  patch: |{}", String::from_iter(copies)));
    assert_has(&tightly(&copied, "app"), "is past the limit");
}
