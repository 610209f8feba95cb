//! The shortcut for common YAML must agree with the parser on every text.

use proptest::prelude::*;

use crate::support::runner;
use crate::yaml_agreement::assert_agreement;

#[test]
fn the_shortcut_agrees_with_the_parser() {
    let starts = vec![
        "a:", "a: ", "b: ", "h: ", "- ", "- ", "-", "- a: ", "- - ", "\"q\": ", "'s' : ", "1: ", "y: ",
        "<<: ", "", "", "# ", "? ",
    ];
    let parts = vec![
        "x",
        "x y",
        " ",
        "1",
        "0x1F",
        "~",
        "no",
        "-1",
        ".inf",
        "a:b",
        ": ",
        " #c",
        "#",
        "|",
        "|",
        "|-",
        "|+",
        ">",
        ">-",
        ">+",
        "|2",
        "\"",
        "'",
        "\"d\\n\"",
        "'it''s'",
        "\\",
        "\\ ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "[a, 'b']",
        "{k: v, \"j\":1}",
        "[]",
        "[a,",
        "{k: v",
        ":80",
        "{}",
        "&x ",
        "*x",
        "!!str ",
        "\t",
        "é",
        "\u{85}",
        "\r",
        "---",
        "...",
        "-",
        "%",
    ];
    let line = (
        0..4usize,
        proptest::sample::select(starts),
        proptest::collection::vec(proptest::sample::select(parts), 0..3),
    );
    let line = line.prop_map(|(indent, start, parts)| {
        format!("{}{start}{}", " ".repeat([0, 0, 2, 4][indent]), parts.concat())
    });
    let text = (proptest::collection::vec(line, 1..6), any::<bool>())
        .prop_map(|(lines, ends)| lines.join("\n") + if ends { "\n" } else { "" });
    runner(20_000)
        .run(&text, |text| {
            assert_agreement(&text);
            assert_agreement(&format!("# c\n---\n{text}"));
            assert_agreement(&format!("top:\n  k: {text}"));
            Ok(())
        })
        .unwrap();
}

#[test]
fn the_shortcut_agrees_on_brackets_over_several_lines() {
    let parts = vec![
        "[", "]", "]", "{", "}", "a", "\"b\"", "k: v", "k:", ",", ",", " ", "\n", "\n  ", "\n  ", "\n   ",
        " # c\n  ", "#", ": ", "- ",
    ];
    let text = proptest::collection::vec(proptest::sample::select(parts), 1..7);
    let check = |parts: Vec<&str>| {
        let inside = parts.concat();
        assert_agreement(&format!("a: [{inside}]\nb: 1\n"));
        assert_agreement(&format!("[{inside}]"));
        assert_agreement(&format!("- k: {{{inside}}}\n"));
        Ok(())
    };
    runner(8_000).run(&text, check).unwrap();
}
