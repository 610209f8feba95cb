//! A live value keeps its meaning when the chart's lines move.

use proptest::prelude::*;
use trueup::cluster::bootstrap::Aim;

use super::memory::*;
use crate::support::{assert_has, runner};

const FILE: &str = "app/config";

/// The file after a change from one text to another, with each old value shown as the name of its draw.
fn after_change(old: &str, new: &str) -> (String, String) {
    let mut memory = Memory::with(&recipe(&[(FILE, old)]));
    let (first, mut values) = (memory.get(FILE), Vec::new());
    let mut rest = first.as_str();
    for (at, piece) in old.split(['{', '}']).enumerate() {
        let (value, after) = rest.split_at(if at % 2 == 1 { 16 } else { piece.len() });
        values.extend((at % 2 == 1).then(|| (value.to_owned(), format!("{{{piece}}}"))));
        rest = after;
    }
    let said = memory.follow(&recipe(&[(FILE, new)]), &Aim::Job);
    (values.iter().fold(memory.get(FILE), |text, (value, name)| text.replace(value, name)), said)
}

#[test]
fn each_setting_keeps_its_value() {
    let changes = [
        ("key = {a}\npassword = {b}\n", "password = {b}\nkey = {a}\n"),
        ("key = {a}\npassword = {b}\n", "password = {b}\n"),
        ("key = {lower a}\npassword = {lower b}\n", "# New\npassword: '{lower b}'\nkey: '{lower a}'\n"),
        (
            "[db]\npassword = {a}\n[cache]\npassword = {b}\n",
            "[cache]\npassword = {b}\n[db]\npassword = {a}\n",
        ),
        (
            "db:\n  password: {a}\ncache:\n  password: {b}\n",
            "cache:\n  port: 1\n  password: {b}\ndb:\n  password: {a}\n",
        ),
        (
            "- name: A\n  value: {a}\n- name: B\n  value: {b}\n",
            "- name: B\n  value: {b}\n- name: A\n  value: {a}\n",
        ),
        ("{a} first\n{b} second\n", "{b} second\n{a} first\n"),
        ("db://app:{a}@old/app", "db://other:{a}@new/app"),
        ("Host=old;Password={a};Key={b}", "Key={b};Host=new;Password={a}"),
        ("key = {a}{b}\nport = 1\n", "port = 2\nkey = {a}{b}\n"),
    ];
    for (old, new) in changes {
        assert_eq!(after_change(old, new), (new.to_owned(), String::new()));
    }
}

#[test]
fn a_new_setting_gets_a_new_value() {
    let (text, _) = after_change("password = {a}\n", "key = {b}\npassword = {a}\n");
    assert!(
        text.starts_with("key = ") && text.ends_with("\npassword = {a}\n") && text.matches('{').count() == 1,
        "{text}"
    );
}

#[test]
fn a_file_whose_values_cannot_be_told_apart_is_kept() {
    let changes = [
        ("password = {a}\nkey = {b}\n", "db_password = {a}\nkey = {b}\n"),
        (
            "- value: {a}\n  name: A\n- value: {b}\n  name: B\n",
            "- value: {b}\n  name: B\n- value: {a}\n  name: A\n",
        ),
    ];
    for (old, new) in changes {
        let (text, said) = after_change(old, new);
        assert_eq!(text, old);
        assert_has(&said, "kept app/config");
    }
}

#[test]
fn no_choice_or_order_of_lines_gives_one_setting_the_value_of_another() {
    let lines = [
        "key = {a}\n",
        "password = {b}\n",
        "[db]\npassword = {c}\n",
        "[cache]\npassword = {d}\n",
        "one = db://app:{e}@db\n",
        "two = db://app:{f}@db\n",
        "port = 1\n",
    ];
    let some = || prop::sample::subsequence(lines.to_vec(), 3..=lines.len()).prop_shuffle();
    let outcome = runner(200).run(&(some(), some()), |(old, new)| {
        // A line above the sections stays above them, or it would be another setting.
        let text = |mut lines: Vec<&str>| {
            lines.sort_by_key(|line| line.starts_with('['));
            lines.concat()
        };
        let (old, new) = (text(old), text(new));
        let (result, _) = after_change(&old, &new);
        for (line, wanted) in result.lines().zip(new.lines()).filter(|_| result != old) {
            let was_there = old.contains(wanted);
            prop_assert!(line == wanted || (!was_there && !line.contains('{')), "{old}\n{new}\n{result}");
        }
        Ok(())
    });
    outcome.unwrap();
}
