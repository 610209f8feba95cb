//! Coverage-guided fuzzing of the parsers that are ours. `fuzz/run` builds and starts it.
#![no_main]

#[path = "../tests/suite/yaml_agreement.rs"]
mod yaml_agreement;

use std::sync::{Arc, LazyLock};

use trueup::cluster::state::State;
use trueup::gotemplate::functions::Patterns;
use trueup::gotemplate::{self, Call, Context, Executor, Host, Journal, Map, Templates, Value};
use trueup::secrets::recipe::Recipe;
use trueup::secrets::sops;
use trueup::semver::{Constraint, Version};
use trueup::source::set::{self, Syntax};
use trueup::yaml::{self, Layout};

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap());

struct NoKeys;

impl Host for NoKeys {
    fn generate(&mut self, call: &Call<'_>) -> Result<Option<Value>, String> {
        Err(call.function.name.to_owned())
    }
}

fn template(text: &str) {
    let parsed = gotemplate::parse(text.into(), &[]);
    // A character constant has the whole text parsed at once, with no block put off.
    let whole = gotemplate::parse(["{{ 'a' }}", text].concat().into(), &[]);
    assert_eq!(parsed.is_ok(), whole.is_ok());
    let Ok(file) = parsed else { return };
    // Large numbers and slow functions would spend the time on limits.
    if text.as_bytes().windows(4).any(|run| run.iter().all(u8::is_ascii_digit))
        && ["range", "until", "seq", "repeat", "indent"].iter().any(|name| text.contains(name))
        || text.contains("derivePassword")
    {
        return;
    }
    let (mut templates, mut host, mut journal, mut patterns) =
        (Templates::default(), NoKeys, Journal::default(), Patterns::default());
    templates.add(&"a".into(), &Arc::new(file));
    let data = yaml::read_first("{a: 1, s: text, l: [1, b, null], m: {k: v, n: {}}, t: '{{ .a }}'}").unwrap();
    let _ = Executor::new(&templates, Context::new(&mut host, &mut journal, &mut patterns))
        .render(b"a", (&data).into());
    journal.undo();
}

fn assignments(text: &str) {
    for syntax in
        [Syntax::Typed, Syntax::Text, Syntax::Json, Syntax::Literal, Syntax::File(&|path| Ok(path.into()))]
    {
        let _ = set::apply(&Map::default(), text, syntax);
    }
}

fn range(text: &str) {
    let (range, version) = text.split_once('\n').unwrap_or((text, "1.2.3-rc.1"));
    if let (Ok(range), Ok(version)) = (range.parse::<Constraint>(), version.parse::<Version>()) {
        range.allows(&version);
        assert!(version.precedence(&version).is_eq());
    }
}

fn document(text: &str) {
    yaml_agreement::assert_agreement(text);
    let read = yaml::read_first(text).map(yaml::Node::into_json);
    for value in read.into_iter().chain([serde_json::json!({ text: [text] })]) {
        let written = yaml::write_json(&value);
        assert_eq!(
            yaml::read_first(&written).map(yaml::Node::into_json).ok().as_ref(),
            Some(&value),
            "{written:?}"
        );
        [Layout::Folded, Layout::Pretty]
            .into_iter()
            .for_each(|layout| drop(yaml::write(&(&value).into(), layout)));
    }
}

fn schema(text: &str) {
    let values = yaml::read_first("{name: web, ports: [80, 1.5], mode: {kind: a, b: null}}").unwrap();
    let _budget = trueup::limits::Budget::open();
    trueup::source::fits_common_schema(text.as_bytes(), Value::from(&values).as_map().unwrap());
}

fn recipe(text: &str) {
    if let Ok(recipe) = Recipe::parse(text.as_bytes()) {
        assert!(Recipe::parse(recipe.to_text().as_bytes()).is_ok());
    }
}

fn state(text: &str) {
    let ledger = data_encoding::BASE64.encode(text.as_bytes());
    let mut secret = serde_json::json!({ "data": { "ledger.json": ledger } });
    (1..=4).for_each(|number| secret["data"][format!("value-{number}")] = "YQ==".into());
    if let Ok(mut state) = State::parse(&secret) {
        state.make_fit();
    }
}

fn encrypted(text: &str) {
    for name in ["a.yaml", "a.json", "a.env"] {
        let _ = sops::open(text.as_bytes(), name);
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match TARGET.as_str() {
        "template" => template(text),
        "set" => assignments(text),
        "range" => range(text),
        "schema" => schema(text),
        "recipe" => recipe(text),
        "state" => state(text),
        "sops" => encrypted(text),
        _ => document(text),
    }
});
