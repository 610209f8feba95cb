//! Plain manifests as a source.

use crate::support::{Folder, assert_has, assert_lacks, label, objects};

const MAP: &str =
    "# kept\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    line\n";

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let variants = [
        MAP.replace('\n', "\r\n"),
        format!("---\n{MAP}").replace('\n', "\r"),
        format!("\u{feff}{MAP}"),
        MAP.trim_end().to_owned(),
        format!("---\n\n--- # a\n# b\n---\n{MAP}---\n"),
    ];
    for variant in variants.iter().map(String::as_str).chain([MAP]) {
        assert_eq!(Folder::new().pipe(variant, "render -").ok(), format!("---\n{MAP}"), "{variant:?}");
    }
    let wide: Vec<u8> = [0xfeff].into_iter().chain(MAP.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_has(&Folder::new().with("a.yaml", &wide[..9]).trueup("render a.yaml").fails(2), "UTF-16");
    assert_eq!(Folder::new().with("a.yaml", wide).trueup("render a.yaml").ok(), format!("---\n{MAP}"));
    assert_has(&Folder::new().pipe("kind: A\nmetadata:\n\tname: a", "render -").fails(2), "tab");
}

#[test]
fn a_folder_is_read_in_order_with_its_json_and_lists() {
    let json =
        |name: &str| format!(r#"{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":"{name}"}}}}"#);
    let folder = (Folder::new()
        .with("in/1.yaml", MAP)
        .with("in/2/x.json", format!("{}\n[{}]", json("b"), json("c"))))
    .with("in/3.yml", format!("kind: List\nitems: [{}, {{kind: Secret, metadata: {{name: s}}}}]", json("d")))
    .with("in/README.md", "not: [yaml");
    let found: Vec<String> = objects(&folder.trueup("render in").ok()).iter().map(label).collect();
    assert_eq!(found, ["ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/d"]);
}

#[test]
fn a_list_that_no_rule_touches_stays_as_it_was() {
    let list = "---\napiVersion: v1\nkind: List\nitems:\n  - kind: A # first\n  - kind: B\n";
    assert_eq!(Folder::new().pipe(list, "render -").ok(), list);
}

#[test]
fn a_secret_is_withheld_in_any_spelling() {
    let spellings = [
        r#"{"kind":"Secret","stringData":{"k":"MARKER"}}"#,
        "{kind: Secret, stringData: {k: MARKER}}",
        "\"k\\x69nd\": \"\\u0053ecret\"\nstringData: {k: MARKER}",
        "kind: >-\n  Secret\nstringData: {k: MARKER}",
        "kind: !!binary U2VjcmV0\nstringData: {k: MARKER}",
        "x: &base {kind: Secret}\n<<: *base\nstringData: {k: MARKER}",
        "kind: ConfigMap\nkind: Secret\nstringData: {k: MARKER}",
        "kind: List\nitems:\n- kind: List\n  items: [{kind: Secret, stringData: {k: MARKER}}]",
        "kind: SecretList\nitems: [{stringData: {k: MARKER}}]",
        "kind: A\n...\n---\nkind: Secret\nstringData: {k: MARKER}",
        "kind: A\n--- {kind: Secret, stringData: {k: MARKER}}",
        "kind: A\r---\rkind: Secret\rstringData: {k: MARKER}",
        "kind: CustomResourceDefinition\nopenAPIV3Schema:\n  a: b\r---\rkind: Secret\rstringData: {k: MARKER}",
        "kind: secret\nstringdata: {k: MARKER}",
        "kind: Secret\ntype: kubernetes.io/service-account-token\nstringdata: {k: MARKER}",
    ];
    for spelling in spellings {
        let folder = Folder::chart(spelling).with("app/crds/a.yaml", spelling).with("a.yaml", spelling);
        for arguments in ["render a.yaml", "render app --include-crds"] {
            let transcript = folder.trueup(arguments).transcript();
            assert_has(&transcript, "withheld");
            assert_lacks(&transcript, "MARKER");
        }
    }
}

#[test]
fn input_that_is_no_manifest_is_an_error() {
    assert_has(&Folder::new().pipe("# nothing\n", "render -").fails(2), "holds no manifests");
    assert_has(&Folder::new().pipe(&format!("{MAP}---\npassword: x\n"), "render -").fails(2), "<stdin>:9");
    assert_has(&Folder::new().pipe(MAP, "render - --set a=b").fails(2), "takes no values");
}
