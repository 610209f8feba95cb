//! Which of a release's values the user gave, and which of those are credentials.

use std::ops::Range;

use bstr::ByteSlice;
use data_encoding::BASE64;

use super::swap::made_number;
use crate::glob::matches_glob;
use crate::gotemplate::{Map, Str, Value, text_of};
use crate::manifest::{Object, secret_contents};
use crate::secrets::credential::{self, Credential, Declared, SHORTEST_SEARCHED};

/// A shorter setting in a configuration file is a count or a switch.
const SHORTEST_SETTING: usize = 6;

/// The values of a release, before they are merged.
pub struct Origins {
    pub given: Map,
    /// The defaults of each chart, after the path at which its values start. The root chart comes first.
    pub defaults: Vec<(Vec<String>, Map)>,
}

/// A text or a number among the values.
pub struct Leaf {
    pub path: Vec<String>,
    pub text: String,
    is_number: bool,
    /// What names it: its key, or the `name` beside a `value`.
    name: String,
}

/// A given value that is or holds a credential.
pub struct GivenValue {
    pub leaf: Leaf,
    /// The parts of its text that are secret, in order.
    pub parts: Vec<Range<usize>>,
    /// It is a credential whatever the templates use it for.
    pub is_certain: bool,
}

impl GivenValue {
    fn whole(leaf: Leaf) -> Self {
        Self { parts: Vec::from_iter(Some(0..leaf.text.len())), leaf, is_certain: false }
    }

    pub fn path(&self) -> String {
        self.leaf.path.join(".")
    }

    pub fn name(&self) -> String {
        format!("the value {}", self.path())
    }

    pub fn credentials(&self) -> impl Iterator<Item = Credential> {
        self.parts
            .iter()
            .map(|part| Credential { name: self.name(), text: self.leaf.text[part.clone()].to_owned() })
    }
}

impl Leaf {
    /// Whether its path says that it is a credential.
    pub fn is_named_credential(&self) -> bool {
        is_credential(&self.name, &self.text, self.is_number)
            && !self.path[..self.path.len() - 1].iter().any(|step| credential::names_directory(step))
    }

    /// Whether it is at or below one of these paths, in which `*` stands for any characters.
    pub fn is_under(&self, paths: &[String]) -> bool {
        let is_above = |glob: &String| {
            let glob = glob.replace('[', ".").replace(']', "");
            (1..=self.path.len())
                .any(|length| matches_glob(&glob, &self.path[..length].join(".").replace('/', "_")))
                || (1..=self.path.len()).any(|length| glob == self.path[..length].join("."))
        };
        paths.iter().any(is_above)
    }
}

fn is_credential(name: &str, text: &str, is_number: bool) -> bool {
    match is_number {
        true => text.len() >= 4 && credential::names_password(name),
        false => credential::is_credential(name, text),
    }
}

fn add_leaves(value: &Value, path: &[String], leaves: &mut Vec<Leaf>) {
    add_leaves_if(
        value,
        &mut path.iter().map(|step| step.as_str().into()).collect(),
        b"",
        leaves,
        |_, _, _| true,
    );
}

/// `is_wanted` takes a leaf's name, its text and whether it is a number, so that no path is copied in vain.
fn add_leaves_if(
    value: &Value,
    path: &mut Vec<Str>,
    name: &[u8],
    leaves: &mut Vec<Leaf>,
    is_wanted: fn(&str, &str, bool) -> bool,
) {
    match value {
        Value::Map(map, _) => {
            let entries = map.entries();
            for (key, inner) in entries.iter().filter(|(_, inner)| may_have_leaves(inner)) {
                let sibling = || entries.get(b"name").and_then(Value::as_str).map_or(name, |name| name);
                let inner_name = if **key == *b"value" { sibling() } else { key };
                path.push(key.clone());
                add_leaves_if(inner, path, inner_name, leaves, is_wanted);
                path.pop();
            }
        }
        Value::List(items, _) => {
            for (at, item) in items.iter().enumerate() {
                path.push(itoa::Buffer::new().format(at).into());
                add_leaves_if(item, path, name, leaves, is_wanted);
                path.pop();
            }
        }
        Value::Str(text) if text.is_empty() || made_number(text).is_some() => {}
        Value::Str(_) | Value::Int(..) | Value::Float(_) => {
            let (text, is_number) = (text_of(value).unwrap_or_default(), value.as_str().is_none());
            let (text, name) = (text.text(), name.to_str_lossy());
            if is_wanted(&name, &text, is_number) {
                let path = path.iter().map(|step| step.text().into_owned()).collect();
                leaves.push(Leaf { path, text: text.into_owned(), is_number, name: name.into_owned() });
            }
        }
        _ => {}
    }
}

/// Most defaults are switches, or empty.
fn may_have_leaves(value: &Value) -> bool {
    matches!(value, Value::Int(..) | Value::Float(_)) || (value.is_true() && !matches!(value, Value::Bool(_)))
}

impl Origins {
    /// What the user gave, less what only repeats a chart's own default.
    pub fn given_leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        add_leaves(&self.given.clone().into(), &[], &mut leaves);
        leaves.retain(|leaf| !self.is_own_default(leaf));
        leaves
    }

    pub fn default_leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        for (_, values) in &self.defaults {
            add_leaves(&values.clone().into(), &[], &mut leaves);
        }
        leaves
    }

    /// The defaults whose paths say that they are credentials.
    pub fn default_credentials(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        for (_, values) in &self.defaults {
            add_leaves_if(&values.clone().into(), &mut Vec::new(), b"", &mut leaves, is_credential);
        }
        leaves.retain(Leaf::is_named_credential);
        leaves
    }

    /// What charts give to their subcharts.
    fn inherited_leaves(&self) -> Vec<Leaf> {
        let (mut leaves, mut parents) = (Vec::new(), Vec::new());
        for (start, _) in &self.defaults[1..] {
            for (above, values) in self.defaults.iter().filter(|(above, _)| is_above(above, start)) {
                let section = value_at(values, &start[above.len()..]).unwrap_or_default();
                add_leaves(&section, start, &mut leaves);
                if !parents.contains(&above) {
                    parents.push(above);
                    let path = [&above[..], &["global".to_owned()]].concat();
                    add_leaves(&values.get("global").unwrap_or_default(), &path, &mut leaves);
                }
            }
        }
        leaves.retain(|leaf| leaf.path.contains(&"global".to_owned()) || !self.is_own_default(leaf));
        leaves
    }

    fn is_own_default(&self, leaf: &Leaf) -> bool {
        let owners = self.defaults.iter().filter(|(start, _)| leaf.path.starts_with(start));
        let Some((start, values)) = owners.max_by_key(|(start, _)| start.len()) else { return false };
        let default = value_at(values, &leaf.path[start.len()..]).filter(|value| value.as_map().is_none());
        default.is_some_and(|default| text_of(&default).is_ok_and(|text| *text == *leaf.text.as_bytes()))
    }

    /// The given credentials, as far as they can be told before anything is rendered, and then by `files`.
    pub fn credentials(
        &self,
        declared: &Declared,
        decrypted: &[Vec<String>],
        files: &[Vec<Object>],
    ) -> Vec<GivenValue> {
        let mut leaves = self.given_leaves();
        leaves.extend(self.inherited_leaves());
        leaves.retain(|leaf| !leaf.is_under(&declared.public));
        if leaves.is_empty() {
            return Vec::new();
        }
        let decrypted: foldhash::HashSet<&Vec<String>> = decrypted.iter().collect();
        let in_secrets = credential_contents(files);
        let (mut found, mut others) = (Vec::new(), Vec::new());
        for leaf in leaves {
            let is_decrypted = decrypted.contains(&leaf.path) && !leaf.is_number;
            let is_in_secret = leaf.text.len() >= 4 && in_secrets.contains(leaf.text.trim());
            let parts =
                [credential::private_keys(&leaf.text), credential::url_passwords(&leaf.text)].concat();
            let settings = credential_settings(&leaf.text);
            let is_declared = is_decrypted || leaf.is_under(&declared.secret);
            if is_declared || is_in_secret || leaf.is_named_credential() {
                found.push(GivenValue {
                    is_certain: is_declared || !parts.is_empty(),
                    ..GivenValue::whole(leaf)
                });
            } else if !parts.is_empty() || !settings.is_empty() {
                let is_certain = !parts.is_empty();
                found.push(GivenValue {
                    leaf,
                    parts: credential::merged([parts, settings].concat()),
                    is_certain,
                });
            } else {
                others.push(leaf);
            }
        }
        // A value that spells out a credential, as a connection string does, holds one too.
        let known = Vec::from_iter(
            found.iter().flat_map(GivenValue::credentials).chain(declared.texts.iter().cloned()),
        );
        let Some(search) = credential::Search::new(&known) else { return found };
        for leaf in others.into_iter().filter(|leaf| leaf.text.len() >= SHORTEST_SEARCHED) {
            let parts = Vec::from_iter(search.find(&leaf.text).into_iter().map(|(place, _)| place));
            if !parts.is_empty() {
                found.push(GivenValue { leaf, parts, is_certain: false });
            }
        }
        found
    }
}

/// The credentials that a configuration file or a command line among the values sets by their names.
fn credential_settings(text: &str) -> Vec<Range<usize>> {
    let mut places = credential::assigned_credentials(text);
    places.retain(|place| place.len() >= SHORTEST_SETTING && !is_code(&text[place.clone()]));
    places
}

/// Whether it is a template, a variable, or a call such as `os.getenv("NAME")`, which only says where a credential is.
fn is_code(setting: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    let is_call = setting.split_once(['(', '[']).is_some_and(|(name, rest)| {
        is_name(name) && (rest.starts_with(['"', '\'']) || rest.starts_with(')'))
    });
    is_call || setting.starts_with(['{', '[', '$'])
}

fn is_above(above: &[String], path: &[String]) -> bool {
    above.len() < path.len() && path.starts_with(above)
}

fn value_at(values: &Map, path: &[String]) -> Option<Value> {
    path.iter().try_fold(Value::from(values.clone()), |reached, step| match reached.as_list() {
        Some(items) => items.get(step.parse::<usize>().ok()?).cloned(),
        None => reached.as_map()?.get(step),
    })
}

/// What the credential keys of the Secrets hold, as it is and as base64.
fn credential_contents(files: &[Vec<Object>]) -> foldhash::HashSet<String> {
    let mut contents = foldhash::HashSet::default();
    for secret in files.iter().flatten().filter(|object| object.is_secret()) {
        for (_, content) in secret_contents(&secret.body).filter(|(key, _)| credential::names_credential(key))
        {
            contents.insert(BASE64.encode(&content));
            contents.insert(String::from_utf8_lossy(content.trim_ascii()).into_owned());
        }
    }
    contents
}
