//! The two syntaxes in which an ApplicationSet fills parameters into text.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::gotemplate::functions::{Function, Patterns, reads};
use crate::gotemplate::{
    self, Context, Executor, Host, Journal, MissingKey, Templates, Value, text_of, types,
};
use crate::manifest::Fields;

/// What a generator gives for one Application.
#[derive(Clone, Default)]
pub struct Parameters {
    pub fields: Json,
    /// The paths of the maps that Go holds as maps of strings, for which `index` gives "" where a key is missing.
    pub text_maps: BTreeSet<&'static [&'static str]>,
}

impl Parameters {
    pub fn new(fields: Json) -> Self {
        Self { fields, text_maps: BTreeSet::new() }
    }

    /// Each scalar as text, under the steps to it joined by dots.
    pub fn flat(&self) -> BTreeMap<String, String> {
        fn add(name: &str, value: &Json, found: &mut BTreeMap<String, String>) {
            let below = |step: &str| if name.is_empty() { step.to_owned() } else { format!("{name}.{step}") };
            match value {
                Json::Object(fields) => fields.iter().for_each(|(key, item)| add(&below(key), item, found)),
                Json::Array(items) => {
                    items.iter().enumerate().for_each(|(at, item)| add(&below(&at.to_string()), item, found));
                }
                scalar => drop(found.insert(name.to_owned(), as_go_prints(scalar))),
            }
        }
        let mut found = BTreeMap::new();
        add("", &self.fields, &mut found);
        found
    }

    fn value(&self) -> Value {
        let value = Value::from(&self.fields);
        for steps in &self.text_maps {
            let Some((last, above)) = steps.split_last() else { continue };
            let holder = above.iter().fold(value.as_map().cloned(), |map, step| map?.table(step));
            if let Some(holder) = holder
                && let Some(map) = holder.table(last)
            {
                holder.insert(*last, Value::Map(map, &types::STRING_MAP));
            }
        }
        value
    }
}

pub fn as_go_prints(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Null => "<nil>".to_owned(),
        other => text_of(&Value::from(other))
            .map(|text| String::from_utf8_lossy(&text).into_owned())
            .unwrap_or_default(),
    }
}

pub struct Syntax {
    /// How Go's templates treat a missing key. `None` is the syntax that only replaces `{{name}}`.
    go: Option<MissingKey>,
    parsed: RefCell<HashMap<String, Templates>>,
}

/// The host of a template. An Application that differs on each run would never settle.
struct RefusesGenerators;

impl Host for RefusesGenerators {
    fn generate(&mut self, call: &gotemplate::Call<'_>) -> Result<Option<Value>, String> {
        Err(format!("{} would give another Application on each run", call.function.name))
    }
}

static OWN_FUNCTIONS: &[Function] = &[
    reads("normalize", "s", |_, given| Ok(normalize(&given.text(0)).into())),
    reads("slugify", "aa*", |_, given| {
        let (name, options) = given.0.split_last().ok_or("slugify needs a name")?;
        let name = name.as_str().ok_or("slugify needs a name as its last argument")?;
        let longest = if let Some(Value::Int(length, _)) = options.first() { *length } else { 50 };
        let cut =
            if matches!(options.get(1), Some(Value::Bool(false))) { Cut::Anywhere } else { Cut::AtWord };
        Ok(slug(&String::from_utf8_lossy(name), longest.try_into().unwrap_or_default(), cut).into())
    }),
];

/// Helm's own functions, which Argo CD does not have.
const OF_HELM_ALONE: &[&str] =
    &["include", "tpl", "required", "lookup", "getHostByName", "toToml", "fromToml"];

impl Syntax {
    pub fn of(spec: &Json) -> Self {
        let mut options = spec["goTemplateOptions"].items().iter().rev();
        let missing_key = match options.find_map(|option| option.text().strip_prefix("missingkey=")) {
            Some("error") => MissingKey::Error,
            Some("zero") => MissingKey::Zero,
            _ => MissingKey::Default,
        };
        Self { go: (spec["goTemplate"] == true).then_some(missing_key), parsed: RefCell::default() }
    }

    pub fn is_go(&self) -> bool {
        self.go.is_some()
    }

    pub fn fill(&self, text: &str, parameters: &Parameters) -> Result<String> {
        match self.go {
            _ if !text.contains("{{") => Ok(text.to_owned()),
            Some(missing_key) => self.execute(text, parameters, missing_key),
            None => replace(text, &parameters.fields),
        }
    }

    /// The text stays as it is if it needs a parameter that a later generator gives.
    pub fn fill_if_known(&self, text: &str, parameters: &Parameters) -> Result<String> {
        match self.go {
            Some(_) => {
                Ok(self.execute(text, parameters, MissingKey::Error).unwrap_or_else(|_| text.to_owned()))
            }
            None => self.fill(text, parameters),
        }
    }

    /// Each string and each key.
    pub fn fill_all(&self, template: &Json, parameters: &Parameters) -> Result<Json> {
        Ok(match template {
            Json::String(text) => self.fill(text, parameters)?.into(),
            Json::Array(items) => {
                items.iter().map(|item| self.fill_all(item, parameters)).collect::<Result<_>>()?
            }
            Json::Object(fields) => {
                let field = |(key, item): (&String, &Json)| {
                    Ok((self.fill(key, parameters)?, self.fill_all(item, parameters)?))
                };
                fields.iter().map(field).collect::<Result<_>>()?
            }
            other => other.clone(),
        })
    }

    fn execute(&self, text: &str, parameters: &Parameters, missing_key: MissingKey) -> Result<String> {
        let fault = |error: gotemplate::Error| Error::new(format!("its template fails: {}", error.message));
        let mut parsed = self.parsed.borrow_mut();
        if !parsed.contains_key(text) {
            let mut templates = Templates::default();
            let file = gotemplate::parse_with(text.into(), OF_HELM_ALONE, OWN_FUNCTIONS).map_err(fault)?;
            templates.add(&"template".into(), &Arc::new(file));
            parsed.insert(text.to_owned(), templates);
        }
        let (mut host, mut journal, mut patterns) =
            (RefusesGenerators, Journal::default(), Patterns::default());
        let mut executor = Executor::new(&parsed[text], Context::new(&mut host, &mut journal, &mut patterns));
        executor.context.missing_key = missing_key;
        let output = executor.render(b"template", parameters.value()).map_err(fault)?;
        Ok(String::from_utf8_lossy(&output.text).into_owned())
    }
}

/// A name that no parameter has stays as it is written.
fn replace(text: &str, fields: &Json) -> Result<String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, opened)) = rest.split_once("{{") {
        let Some((tag, after)) = opened.split_once("}}") else {
            return if rest.len() == text.len() {
                Ok(text.to_owned())
            } else {
                Err("its template has a {{ with no }}".into())
            };
        };
        match fields[tag.trim()].as_str() {
            Some(value) => out.extend([before, value]),
            None => out.extend([before, "{{", tag, "}}"]),
        }
        rest = after;
    }
    Ok(out + rest)
}

/// A name that DNS allows.
pub fn normalize(name: &str) -> String {
    let allowed = |mark: char| if mark.is_ascii_alphanumeric() || mark == '.' { mark } else { '-' };
    let name: String = name.to_lowercase().chars().map(allowed).take(253).collect();
    name.trim_matches(['-', '.']).to_owned()
}

#[derive(PartialEq)]
enum Cut {
    AtWord,
    Anywhere,
}

fn slug(name: &str, longest: usize, cut: Cut) -> String {
    let name = normalize(name);
    let mut slug = Vec::from_iter(name.split(['-', '.']).filter(|word| !word.is_empty())).join("-");
    if longest > 0 && slug.len() > longest {
        let word_end = slug[..=longest].rfind('-').filter(|_| cut == Cut::AtWord);
        slug.truncate(word_end.unwrap_or(longest));
    }
    slug
}
