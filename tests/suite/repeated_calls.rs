//! A template that is called again on the same data is not run again. That must never show.

use proptest::prelude::*;
use serde_json::json;

use crate::conformance::evaluate;
use crate::support::runner;

const DEFINES: &str = r#"{{ define "show" }}{{ toJson . }}{{ end }}
{{- define "change" }}{{ $_ := set .to .key .value }}{{ len .to }}{{ end }}
{{- define "scratch" }}{{ $own := dict }}{{ $_ := set $own "in" . }}{{ include "show" $own }}{{ end }}
{{- define "nested" }}{{ include "change" (dict "to" . "key" "n" "value" (add1 (get . "n" | default 0))) }}{{ include "scratch" . }}{{ end }}
{{- $a := .a }}{{ $b := .b }}{{ $c := dict "in" $a }}"#;

fn statement() -> impl Strategy<Value = String> {
    let (map, key) = (prop::sample::select(vec!["$a", "$b", "$c", ".a", ".b.in"]), "[xy]");
    (0..8, map.clone(), map, key, 0..2).prop_map(|(kind, map, other, key, number)| match kind {
        0 => format!(r#"{{{{ $_ := set {map} "{key}" {number} }}}}"#),
        1 => format!(r#"{{{{ $_ := unset {map} "{key}" }}}}"#),
        2 => format!(r#"{{{{ $c = dict "in" {map} "{key}" {number} }}}}"#),
        3 => format!(r#"{{{{ include "change" (dict "to" {map} "key" "{key}" "value" {number}) }}}}"#),
        4 => format!(r#"{{{{ include "show" (list {map} {other}) }}}}"#),
        5 => format!(r#"{{{{ include "nested" {map} }}}}"#),
        6 => format!(r#"{{{{ include "scratch" {map} }}}}"#),
        _ => format!(r#"{{{{ include "show" {map} }}}}"#),
    })
}

#[test]
fn remembered_calls_print_what_fresh_ones_do() {
    let (data, statements) =
        (json!({"a": {"x": 1}, "b": {"in": {}}}), prop::collection::vec(statement(), 1..24));
    let check = |statements: Vec<String>| {
        let program = [DEFINES, &statements.join(" ")].concat();
        // Nothing is remembered within a `tpl` text that defines templates.
        let fresh = evaluate(&format!("{{{{ tpl `{program}` . }}}}"), &data).unwrap();
        prop_assert_eq!(evaluate(&program, &data).unwrap(), fresh);
        Ok(())
    };
    runner(1500).run(&statements, check).unwrap();
}
