//! A recipe and a real evaluation with the same draws give the same bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use trueup::manifest::{Release, secret_contents};
use trueup::secrets::recipe::Values;
use trueup::source::{self, Request, World};

use crate::parts::secret;
use crate::support::{Folder, objects, runner};

fn request(folder: &Folder) -> Request {
    Request { name: "demo".into(), source: folder.path().join("app"), ..Request::default() }
}

fn load(folder: &Folder) -> Release {
    source::load(&request(folder), &mut World::default()).unwrap()
}

/// Each generator, and what it can draw.
const DRAWS: [(&str, &str); 10] = [
    ("randAlphaNum 16", "[a-zA-Z0-9]{16}"),
    ("randAlphaNum 2", "[a-zA-Z0-9]{2}"),
    ("randAscii 12", "[ -~]{12}"),
    ("randAscii 80", "[ -~]{80}"),
    ("randNumeric 5", "[0-9]{5}"),
    ("randAlpha 1", "[a-zA-Z]"),
    ("randBytes 9", "[a-zA-Z0-9+/]{12}"),
    ("uuidv4", "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"),
    ("shuffle `a&\"0`", "a&\"0|0\"&a|&a0\"|\"0a&"),
    ("randNumeric 4", "[0-9]{4}"),
];

/// The keys `a` and `b` hold the draws, from which the recipe has to make `made`. False if it says that it cannot.
fn agrees_with_helm(generators: [&str; 2], made: &str) -> Result<bool, TestCaseError> {
    let (folder, with_draws) =
        (Folder::chart(&template(generators, made)), template(["first .", "last ."], made));
    let release = load(&folder);
    let keys = release.keys_of(&release.objects[0]);
    let made = keys.iter().find(|key| key.name == "made").unwrap();
    if made.expr.is_some_and(|expr| !expr.is_known()) {
        return Ok(false);
    }
    let possible = generators.map(|generator| DRAWS.iter().find(|(known, _)| *known == generator).unwrap().1);
    let draws = vec(possible, 60).new_tree(&mut runner(1)).unwrap().current();
    folder.write("app/values.yaml", serde_json::json!({ "draws": draws }).to_string());
    folder
        .write("app/templates/all.yaml", format!("{{{{ range .Values.draws }}}}\n{with_draws}{{{{ end }}}}"));
    for real in objects(&source::raw(&request(&folder), &mut World::default()).unwrap().stream()) {
        let real: std::collections::BTreeMap<_, _> = secret_contents(&real).collect();
        let mut values = Values::new(&release.steps);
        for key in keys.iter().filter(|key| key.name != "made") {
            values.learn(key.expr.unwrap(), &real[key.name]);
        }
        let content = made.expr.map_or(Some(made.content.clone()), |expr| values.content(expr).ok());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        prop_assert_eq!(
            content.as_deref().map(text),
            Some(text(&real["made"])),
            "{}\n{:?}",
            with_draws,
            made.expr
        );
    }
    Ok(true)
}

fn template(draws: [&str; 2], made: &str) -> String {
    let keys = format!(
        "data:\n  a: {{{{ b64enc $a }}}}\n  made: {{{{ {made} | b64enc | quote }}}}\n  b: {{{{ b64enc $b }}}}"
    );
    format!("{{{{ $a := {} }}}}{{{{ $b := {} }}}}\n{}", draws[0], draws[1], secret("s", &keys))
}

#[test]
fn every_function_between_a_draw_and_its_secret_is_applied() {
    let draws = DRAWS.map(|(generator, _)| generator);
    let filters = [
        "replace `0` `x`",
        "replace `Z` ``",
        "regexFind `[a-z0-9]+`",
        "trimAll `a1+ `",
        "trimPrefix `A`",
        "trimSuffix `-`",
        "trunc 40",
        "trunc 3",
        "lower",
        "upper",
        "title",
        "nospace",
        "trim",
        "urlquery",
        "quote",
        "squote",
        "toJson",
        "toYaml",
        "html",
        "dict `k` | toJson",
        "dict `n` 1 `k` | toYaml",
        "list `x` | toJson",
        "splitList `` | uniq | join ``",
        "splitList `/` | first",
        "b64enc | b64dec",
        "sha256sum",
        "printf `<%s>`",
        "printf `%q`",
    ];
    let joins =
        ["@a", "printf `%s:%s` (@a) $b", "print $a (@b) (@a)", "cat (@a) $a", "list (@b) $a | join `,`"];
    let cases = (
        [select(draws.to_vec()), select(draws.to_vec())],
        vec(select(filters.to_vec()), 1..4),
        select(joins.to_vec()),
    );
    let (tried, known) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    runner(60)
        .run(&cases, |(draws, filters, join)| {
            let pipe = filters.join(" | ");
            let made = join.replace("@a", &format!("$a | {pipe}")).replace("@b", &format!("$b | {pipe}"));
            tried.set(tried.get() + 1);
            known.set(known.get() + usize::from(agrees_with_helm(draws, &made)?));
            Ok(())
        })
        .unwrap();
    assert!(known.get() * 10 >= tried.get() * 9, "only {} of {} are made", known.get(), tried.get());
}

#[test]
fn a_call_that_changes_only_some_draws_is_kept() {
    for (draw, made) in [
        ("randAscii 12", "dict `password` $a | toJson"),
        ("randAlphaNum 16", "regexReplaceAll `^[0-9]` $a `x`"),
        ("randAlphaNum 16", "$a | replace `0` `x` | replace `O` `x`"),
        ("randAscii 80", "regexFindAll `[A-Za-z0-9]` $a -1 | join `` | trunc 16"),
        ("randAscii 12", "printf `db://app:%s@host` (urlquery $a)"),
        ("randNumeric 4", "mod (atoi $a) 16 | printf `%x`"),
    ] {
        assert!(agrees_with_helm([draw, draw], made).unwrap(), "{made}");
    }
}

#[test]
fn what_a_draw_decides_by_a_branch_is_not_made() {
    let made = "ternary (print `x` $a) $a (regexMatch `^[0-9]` $a)";
    assert!(!agrees_with_helm(["randAlphaNum 16"; 2], made).unwrap());
}

#[test]
fn each_call_of_a_generator_is_its_own_draw() {
    for digit in [
        "shuffle `0123456789abcdef` | trunc 1",
        "randNumeric 1",
        "randInt 0 2",
        "mod (randNumeric 4 | atoi) 16 | printf `%x`",
    ] {
        let key = format!("stringData:\n  key: 'k{{{{ range 32 }}}}{{{{ {digit} }}}}{{{{ end }}}}'");
        let release = load(&Folder::chart(&secret("s", &key)));
        let expr = release.keys_of(&release.objects[0])[0].expr.unwrap();
        assert!(expr.is_known(), "{digit}");
        assert_eq!(expr.steps(&release.steps).len(), 32, "{digit}");
    }
}
