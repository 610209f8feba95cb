//! Whatever a Secret's spelling, the command and the fault, its content shows nowhere.

use data_encoding::{BASE64, HEXLOWER};
use proptest::prelude::*;
use proptest::sample::select;

use crate::parts::*;
use crate::support::{Folder, Run, runner};

/// Plain, as hex, and as base64 from each of its three alignments.
#[track_caller]
pub fn assert_hidden(marker: &str, text: &str, context: &str) {
    let aligned = (0..3).map(|skip| BASE64.encode(&marker.as_bytes()[skip..skip + 12]));
    for spelling in aligned.chain([marker.to_owned(), HEXLOWER.encode(marker.as_bytes())]) {
        assert!(!text.contains(&spelling), "{context} shows {spelling}:\n{text}");
    }
}

fn said(run: Run) -> String {
    assert!(run.status <= 2 && !run.stderr.contains("fault in trueup"), "{}", run.stderr);
    run.stdout + &run.stderr
}

/// `@` stands for the content.
const BODIES: [&str; 9] = [
    "stringData: {password: @}",
    "stringData:\n  url: |\n    db://app:@@host",
    "data: {note: @}",
    "stringData: {password: [@]}",
    "stringData: @",
    "strngData: {a: @}",
    "stringData:\n  a: b\n@: c",
    "stringData: {password: \"@}",
    "stringData: {password: *@}",
];

const FAULTS: [&str; 7] = [
    "",
    "",
    "{{ fail (printf \"bad %s %s\" .Values.word (b64enc .Values.word)) }}",
    "{{ required (toJson .Values) .Values.none }}",
    "{{ include .Values.word . }}",
    "{{ tpl (printf \"{{ %s }}\" .Values.word) . }}",
    "---\nkind: ConfigMap\ndata: {{ .Values.word }}: : x",
];

const COMMANDS: [&str; 22] = [
    "render app",
    "render app --target argocd",
    "render app --target helm --job-image trueup --bootstrap manual",
    "render app --target flux --job-image trueup --bootstrap manual --output-dir out/flux",
    "render app --debug --show-only templates/all.yaml",
    "render app --skip-schema-validation --output-dir out/files",
    "lint app --format text",
    "lint app --format json",
    "lint app --format sarif",
    "lint app --format github",
    "lint app --format junit",
    "lint app --against git:HEAD",
    "snapshot app --check --output-dir out/snapshots",
    "snapshot app --render-sensitive --job-image trueup --output-dir out/snapshots",
    "diff app --against git:HEAD",
    "diff app --against git:HEAD --format json",
    "diff app --against git:HEAD --format markdown --raw",
    "diff app --against git:HEAD --format summary --render-sensitive --job-image trueup",
    "diff app --against git:HEAD --render-sensitive --job-image trueup",
    "flux patches app --job-image trueup --bootstrap manual --output-dir out/jobs",
    "bootstrap app",
    "gate app",
];

#[test]
fn no_command_shows_a_marker() {
    let cases = ("[a-z][A-Za-z0-9]{19}", select(&BODIES[..]), select(&FAULTS[..]), 0..4);
    runner(40)
        .run(&cases, |(marker, body, fault, way)| {
            let folder = Folder::chart(&secret("db", "stringData: {password: old}")).with("values.yaml", "");
            folder.commit();
            folder.write(
                "app/templates/all.yaml",
                secret("db", &body.replace("@@", "@%").replace('@', "{{ .Values.word }}").replace('%', "@"))
                    + fault,
            );
            folder.write("values.yaml", format!("word: {marker}"));
            if way == 3 {
                folder.write(
                    "app/values.schema.json",
                    r#"{"properties": {"word": {"enum": ["x"], "maxLength": 3}}}"#,
                );
            }
            let values = if way == 0 { format!("--set word={marker}") } else { "-f values.yaml".to_owned() };
            for command in COMMANDS {
                assert_hidden(&marker, &said(folder.trueup(&format!("{command} {values}"))), command);
            }
            let stream = secret("db", &body.replace('@', &marker));
            for command in [
                "render -",
                "lint -",
                "post-render demo",
                "snapshot - --output-dir out/stream",
                "diff - --against values.yaml",
            ] {
                assert_hidden(&marker, &said(folder.pipe(&stream, command)), command);
            }
            for file in folder.files("out").iter().filter(|file| !file.is_empty()) {
                assert_hidden(&marker, &folder.read(&format!("out/{file}")), file);
            }
            Ok(())
        })
        .unwrap();
}

#[test]
fn a_mistake_beside_a_value_does_not_quote_it() {
    let marker = "hunter2Hunter2hunter2";
    for settings in [
        "defaults: {set: password=@}",
        "defaults: {valuesObject: {a: \"@}}",
        "defaults: {set: [{password: @}]}",
        "defaults: {valuesObject: @}",
        "defaults: {set: ['a[=@']}",
        "defaults: {patches: [{target: {}, patch: @}]}",
        "defaults: {patches: [{target: {}, patch: [{op: test, path: /kind, value: @}]}]}",
    ] {
        let folder =
            Folder::chart(&config_map("a", "a: b")).with("trueup.yaml", settings.replace('@', marker));
        assert_hidden(marker, &folder.trueup("render app").fails(2), settings);
    }
}

#[test]
fn a_secret_is_withheld_however_it_is_spelled_and_wrapped() {
    let kinds = [
        "kind: Secret",
        "\"kind\": 'Secret'",
        "\"k\\u0069nd\": \"\\x53ecret\"",
        "kind: !!str Secret",
        "kind: ConfigMap, kind: Secret",
        "<<: {kind: Secret}",
        "x: &k Secret, kind: *k",
        "? kind : Secret",
        "Kind: Secret",
        "kind: secret",
    ];
    let wrappers = [
        "@",
        "@",
        "{kind: List, items: [@]}",
        "{kind: List, items: [{kind: SecretList, items: [@]}]}",
        "{kind: Bundle, items: [@]}",
        "{kind: CustomResourceDefinition, items: [@]}",
    ];
    let crd = "kind: CustomResourceDefinition\nspec:\n  openAPIV3Schema:\n    a: b";
    let separators = [
        "\n---\n",
        "\n--- # note\n",
        "\n--- ",
        "\n...\n---\n",
        "\r\n---\r\n",
        "\r---\r",
        "\n---\t\n",
        "\n---\n---\n",
        "\n...\n",
        "\n---\n\u{feff}",
        "\n---\n%YAML 1.1\n---\n",
    ];
    let cases = (
        select(kinds.to_vec()),
        select(wrappers.to_vec()),
        select(vec!["kind: A", crd, "# note"]),
        select(separators.to_vec()),
        any::<bool>(),
        0..3,
    );
    runner(250)
        .run(&cases, |(kind, wrapper, before, separator, is_block, place)| {
            let fields = format!(
                "apiVersion: v1, {kind}, metadata: {{name: a}}, stringData: {{a: hunter2Hunter2hunter2}}"
            );
            let object = if is_block && wrapper == "@" {
                fields.replace(", ", "\n")
            } else {
                wrapper.replace('@', &format!("{{{fields}}}"))
            };
            let text = format!("{before}{separator}{object}\n").replace("}}", "} }");
            let run = match place {
                0 => Folder::new().pipe(&text, "render -"),
                1 => Folder::chart(&text).trueup("render app"),
                _ => Folder::chart("").with("app/crds/a.yaml", &text).trueup("render app --include-crds"),
            };
            assert_hidden("hunter2Hunter2hunter2", &said(run), &format!("{text:?} in place {place}"));
            Ok(())
        })
        .unwrap();
}

#[test]
fn what_varies_under_helm_is_refused_whatever_it_went_through() {
    let generators = [
        "randAlphaNum 12",
        "randNumeric 6",
        "randAscii 9",
        "uuidv4",
        "randInt 0 9 | toString",
        "randBytes 9",
        "shuffle \"abcdef\"",
    ];
    let steps = [
        "trunc 1",
        "trunc -1",
        "upper",
        "lower",
        "sha256sum",
        "b64enc",
        "adler32sum",
        "substr 0 1",
        "lt \"m\" | toString",
        "contains \"1\" | ternary \"a\" \"b\"",
        "regexFind \"[0-9]\"",
        "splitList \"\" | uniq | len | toString",
        "splitList \"\" | sortAlpha | join \"\"",
        "list | toJson | fromJsonArray | first",
        "nospace",
        "initials",
        "eq \"3\" | toString",
    ];
    let uses = [
        "a: {{ $v | quote }}",
        "{{ $v | quote }}: a",
        "a: {{ if lt $v \"m\" }}b{{ else }}c{{ end }}",
        "a: {{ dict $v 1 | keys | first | quote }}",
        "a: {{ hasKey (dict \"1\" 1 \"true\" 1) $v }}",
        "a: {{ get (dict \"2\" \"x\") $v | quote }}",
    ];
    let cases = (
        select(generators.to_vec()),
        proptest::collection::vec(select(steps.to_vec()), 0..3),
        select(uses.to_vec()),
    );
    runner(120)
        .run(&cases, |(generator, steps, used)| {
            let template = format!(
                "{{{{ $v := {} }}}}\n{}",
                [&[generator], &steps[..]].concat().join(" | "),
                config_map("a", used)
            );
            let folder = Folder::chart(&template);
            if folder.trueup("render app").status == 0 {
                // A branch that is taken one time in ten can escape all 32 samples, as the manual says.
                folder.write("app/templates/all.yaml", format!("{{{{ range 200 }}}}{template}{{{{ end }}}}"));
                let printed = crate::support::objects(&folder.trueup("render app --raw").ok());
                let usual = printed
                    .iter()
                    .map(|one| printed.iter().filter(|other| one == *other).count())
                    .max()
                    .unwrap();
                prop_assert!(usual >= 155, "{template}");
            }
            Ok(())
        })
        .unwrap();
}
