//! Seeded property tests of the parsers, the writer and the rules.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value as Json, json};
use trueup::manifest::{self, Origin, Section};
use trueup::semver::{Constraint, Version};
use trueup::yaml::{self, Layout};

use crate::conformance::evaluate;
use crate::parts::*;
use crate::support::{Folder, runner};

fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn json_value() -> impl Strategy<Value = Json> {
    const PIECES: &[&str] = &[
        " ",
        "\n",
        "\t",
        "\r",
        ":",
        "#",
        "-",
        "'",
        "\"",
        "\\",
        "a",
        "no",
        "0",
        "1",
        ".",
        "é",
        "😀",
        "\u{85}",
        "<<",
        "{",
        "some more words to fold",
    ];
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        soup(PIECES, 9).prop_map(Json::from)
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::vec((soup(PIECES, 3), inner), 0..4).prop_map(Json::from_iter),
        ]
    })
}

#[test]
fn written_yaml_reads_back_the_same() {
    let property = |value: Json| {
        prop_assert_eq!(&yaml::read_first(&yaml::write_json(&value)).unwrap().into_json(), &value);
        // Helm's own layout leaves `<<` unquoted.
        let folded = yaml::write(&(&value).into(), Layout::Folded);
        prop_assert!(folded.contains("<<:") || yaml::read_first(&folded).unwrap().into_json() == value);
        Ok(())
    };
    runner(2000).run(&json_value(), property).unwrap();
}

#[test]
fn a_patch_changes_only_what_it_names() {
    let property = |(before, added): (Json, Json)| {
        let text =
            format!("# comment\n{}", yaml::write_json(&json!({"gone": before, "a": {"b": before}, "z": 1})));
        let (patched, _) =
            yaml::patch_text(&text, &[manifest::remove("/gone"), manifest::add("/a/new", added.clone())])
                .unwrap();
        prop_assert_eq!(
            yaml::read_first(&patched).unwrap().into_json(),
            json!({"a": {"b": before, "new": added}, "z": 1})
        );
        prop_assert!(patched.starts_with("# comment\n"));
        Ok(())
    };
    runner(500).run(&(json_value(), json_value()), property).unwrap();
}

#[test]
fn skipping_schemas_agrees_with_reading_them() {
    const LINES: &[&str] = &[
        "kind: CustomResourceDefinition\n",
        "kind: Secret\n",
        "spec:\n",
        "  openAPIV3Schema:\n",
        "    type: object\n",
        "    a: |\n      kind: Secret\n",
        "  caBundle: x\n",
        "# note\n",
        "\n",
        "---\n",
        "...\n",
        "\r",
        "openAPIV3Schema:\n",
    ];
    let property = |text: String| {
        let origin = Origin::verbatim("a", "a", Section::Definitions, "".into());
        let bodies =
            |objects: Vec<manifest::Object>| Vec::from_iter(objects.into_iter().map(|object| object.body));
        if let Ok(whole) = manifest::documents(&text, "", &origin) {
            prop_assert_eq!(bodies(manifest::outline_documents(&text, "", &origin).unwrap()), bodies(whole));
        }
        Ok(())
    };
    runner(3000).run(&soup(LINES, 10), property).unwrap();
}

#[test]
fn any_template_text_gives_the_same_output_or_error_twice() {
    const TOKENS: &[&str] = &[
        "{{", "}}", "{{- ", " -}}", " ", "if ", "else", "end", "range ", "with ", "define ", "$", "$a", ":=",
        ".", ".a", "(", ")", "|", ",", "\"a\"", "\"", "`", "'", "1", "-", "0x", "/*", "*/", "é", "print",
        "list", "\\",
    ];
    let property = |text: String| {
        prop_assert_eq!(evaluate(&text, &json!({"a": [1]})), evaluate(&text, &json!({"a": [1]})));
        Ok(())
    };
    runner(5000).run(&soup(TOKENS, 14).prop_map(|text| format!("{{{{{text}}}}}")), property).unwrap();
}

#[test]
fn version_ranges_follow_the_order_of_versions() {
    let version = || "[0-2]\\.[0-2]\\.[0-2]";
    let property = |(low, high, version): (String, String, String)| {
        let allows =
            |range: String| range.parse::<Constraint>().unwrap().allows(&version.parse::<Version>().unwrap());
        prop_assert_eq!(allows(format!("{low} - {high}")), low <= version && version <= high);
        prop_assert_eq!(allows(format!("<{low} || >{high}")), version < low || high < version);
        prop_assert_eq!(allows(format!("{}.x", &low[..3])), version[..3] == low[..3]);
        Ok(())
    };
    runner(500).run(&(version(), version(), version()), property).unwrap();
}

#[test]
fn set_string_delivers_any_text() {
    let folder = Folder::chart("kind: A\nv: {{ .Values.a.b | first | b64enc | quote }}");
    let property = |text: String| {
        let escaped: String = text.chars().flat_map(|character| ['\\', character]).collect();
        let rendered = folder.trueup(&format!("render app --set-string a.b[0]={escaped},c=d")).ok();
        prop_assert_eq!(
            &crate::support::objects(&rendered)[0]["v"],
            &data_encoding::BASE64.encode(text.as_bytes())
        );
        Ok(())
    };
    runner(40).run(&"[a-c0-1,.={}\\[\\]\\\\é]{0,8}", property).unwrap();
}

#[test]
fn a_safe_render_has_no_secret_and_passes_through_unchanged() {
    let wave = annotated(&config_map("late", "a: b"), "argocd.argoproj.io/sync-wave: '1'");
    let parts = vec![
        backend("operator"),
        empty_tls(),
        webhook(WIDGETS, "Cg=="),
        webhook(PODS, "").replace("name: operator\n", "name: pods\n"),
        WIDGET.to_owned(),
        DEFINITION.to_owned() + &conversion("''"),
        may_patch_webhook("operator"),
        may_patch_webhook("job"),
        hook("after", "post-install"),
        hook("test", "test"),
        deployment("app", "operator-tls"),
        wave,
    ];
    let property = |(parts, target): (Vec<String>, &str)| {
        let folder = Folder::chart(&(config_map("always", "a: b") + &parts.concat()));
        let flags = format!("-n apps --bootstrap manual --target {target}");
        let rendered = folder.trueup(&format!("render app {flags}")).ok();
        prop_assert!(!rendered.contains("kind: Secret") && !rendered.contains("caBundle"));
        prop_assert_eq!(folder.pipe(&rendered, &format!("render - {flags}")).ok(), rendered);
        Ok(())
    };
    runner(120)
        .run(
            &(
                subsequence(parts.clone(), 0..parts.len()).prop_shuffle(),
                select(
                    &["kubectl", "argocd", "helm", "argocd --job-image trueup", "kubectl --job-image trueup"]
                        [..],
                ),
            ),
            property,
        )
        .unwrap();
}
