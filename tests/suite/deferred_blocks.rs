//! A block is parsed only when it is reached. That must never show, least of all by letting a fault through.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value as Json;

use crate::conformance::{data, evaluate, table};
use crate::support::runner;

/// The outline gives up at a character constant, so a text that starts with this is parsed whole.
const WHOLE: &str = "{{ if 'a' }}{{ end }}";

const PIECES: &str = r#"{{~}}~{{- ~ -}}~ ~(~)~|~.~.a~$~$v~$v := ~$v = ~,~"~`~\~-~1~nil~not ~/*~*/~{~é~{{ else }}~{{ end }}~{{ break }}~{{ else if 1 }}~{{ else with 1 }}~{{ range 2 }}~{{ if $v := 0 }}~{{ $v }}~{{ $v := 2 }}~{{ define "d" }}~{{ template "d" . }}"#;

/// Whether the text is sound.
fn assert_agreement(text: &str, data: &Json) -> bool {
    for (before, after) in [
        ("{{ $v := 1 }}{{ range $i, $w := list 1 }}{{ if 1 }}", "{{ end }}{{ end }}{{ $v }}"),
        (
            r#"{{ define "a" }}{{ $v := 1 }}{{ with 0 }}{{ else }}"#,
            r#"{{ end }}{{ end }}{{ template "a" . }}"#,
        ),
    ] {
        let template = [before, text, after].concat();
        assert_eq!(evaluate(&template, data), evaluate(&[WHOLE, &template].concat(), data), "{template}");
    }
    let unreached = ["{{ $v := 1 }}{{ if 0 }}", text, "{{ end }}"].concat();
    let result = evaluate(&unreached, data);
    assert_eq!(result, evaluate(&[WHOLE, &unreached].concat(), data), "{unreached}");
    result.is_ok()
}

#[test]
fn a_deferred_block_gives_what_a_parsed_one_does() {
    let varies = |text: &str| {
        ["rand", "gen", "now", "uuid", "shuffle", "crypt", "htpasswd", "ago", "derive", "ate"]
            .iter()
            .any(|name| text.contains(name))
    };
    let texts: Vec<String> = table().into_iter().map(|(text, _)| text).filter(|text| !varies(text)).collect();
    let (data, sound) = (data(), Cell::new(0));
    for text in &texts {
        assert_agreement(text, &data);
    }

    let edits =
        prop::collection::vec((any::<Index>(), 0..3usize, select(Vec::from_iter(PIECES.split('~')))), 1..3);
    let check = |(text, edits): (String, Vec<(Index, usize, &str)>)| {
        let mut characters: Vec<char> = text.chars().collect();
        for (place, removed, piece) in edits {
            let start = place.index(characters.len() + 1);
            characters.splice(start..characters.len().min(start + removed), piece.chars());
        }
        sound.set(sound.get() + usize::from(assert_agreement(&String::from_iter(characters), &data)));
        Ok(())
    };
    runner(4000).run(&(select(texts), edits), check).unwrap();
    assert!((400..3600).contains(&sound.get()), "{sound:?}");
}
