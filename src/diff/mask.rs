//! Takes every trace of a credential out of what is shown.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::{Pair, Rendered};
use crate::manifest::{Fields, Identity, child, secret_contents};
use crate::secrets::credential::{self, Credential, Search, holds_private_key, is_credential};

const HIDDEN: &str = "***";

/// What the renders know about their credentials.
#[derive(Default)]
pub struct Known {
    credentials: Vec<Credential>,
    /// The fields that are hidden whole, on both sides.
    fields: HashMap<Identity, Vec<String>>,
}

impl Known {
    pub fn add(&mut self, rendered: &Rendered) {
        self.credentials.extend_from_slice(&rendered.credentials);
        for (identity, object) in &rendered.objects {
            for field in &object.given {
                let real = field.real.text();
                let public_lines: HashSet<&str> = field.public.text().lines().collect();
                let own_lines = Vec::from_iter(real.lines().filter(|line| !public_lines.contains(line)));
                // The rest of a file is still worth reading.
                if real.contains('\n')
                    && own_lines.iter().all(|line| line.trim().len() >= credential::SHORTEST_SEARCHED)
                {
                    self.credentials.extend(own_lines.into_iter().map(unnamed));
                } else {
                    self.fields.entry(identity.clone()).or_default().push(field.pointer.clone());
                }
            }
        }
    }
}

fn unnamed(text: &str) -> Credential {
    Credential { name: String::new(), text: text.to_owned() }
}

pub struct Mask {
    /// For the known credentials, and those of all Secrets on either side.
    search: Option<Search>,
    fields: HashMap<Identity, Vec<String>>,
}

impl Mask {
    pub fn new(pairs: &[Pair], known: Known) -> Self {
        let Known { mut credentials, fields } = known;
        let secrets = pairs.iter().filter(|pair| pair.is_secret());
        for (key, content) in
            secrets.flat_map(|pair| pair.before.iter().chain(&pair.after)).flat_map(secret_contents)
        {
            let is_named = credential::names_credential(key) || credential::mentions_credential(key);
            let text = str::from_utf8(&content).ok().filter(|text| is_named && *text != "generated");
            credentials.extend(text.map(unnamed));
        }
        Self { search: Search::new(&credentials), fields }
    }

    pub fn text(&self, text: &str) -> String {
        if holds_private_key(text) {
            return HIDDEN.to_owned();
        }
        let found = self.search.iter().flat_map(|search| search.find(text));
        let mut places = Vec::from_iter(found.map(|(place, _)| place));
        // A credential that is only in the cluster shows by its place alone.
        places.extend(credential::assigned_credentials(text));
        places.extend(credential::url_passwords(text));
        credential::replaced(text, &credential::merged(places), HIDDEN)
    }

    /// Adds each field that has something to hide, with what is left of it. `name` is what the field is set as.
    fn add_fields(&self, value: &Json, name: &str, pointer: &mut String, found: &mut Vec<(String, String)>) {
        let length = pointer.len();
        for (key, inner) in value.entries() {
            *pointer += &child("", key);
            self.add_fields(inner, if key == "value" { value["name"].text() } else { key }, pointer, found);
            pointer.truncate(length);
        }
        let mut flag = "";
        for (at, item) in value.items().iter().enumerate() {
            *pointer += &child("", at);
            self.add_fields(item, flag, pointer, found);
            pointer.truncate(length);
            flag = item.text().strip_prefix("--").filter(|flag| !flag.contains('=')).unwrap_or_default();
        }
        if let Json::String(text) = value {
            let is_whole = is_credential(name, text) && !text.starts_with("--");
            let masked = if is_whole { HIDDEN.to_owned() } else { self.text(text) };
            found.extend((masked != *text).then(|| (pointer.clone(), masked)));
        }
    }

    pub fn apply(&self, pair: &mut Pair) {
        // A CRD's schemas are long, and only describe credentials.
        if pair.is("CustomResourceDefinition")
            && self.search.is_none()
            && !self.fields.contains_key(&pair.identity)
        {
            return;
        }
        // An ignored field is gone from both sides by now, and that may be the kind.
        let is_secret = pair.is_secret() || (pair.is("Secret") && pair.identity.group.is_empty());
        let originals = [pair.before.clone(), pair.after.clone()];
        for (index, side) in [&mut pair.before, &mut pair.after].into_iter().enumerate() {
            let Some(body) = side else { continue };
            let mut masked = Vec::new();
            self.add_fields(body, "", &mut String::new(), &mut masked);
            let mut whole = if is_secret { hide_secret(body) } else { Vec::new() };
            whole.extend(
                self.fields.get(&pair.identity).into_iter().flatten().filter(|at| !at.is_empty()).cloned(),
            );
            masked.extend(whole.into_iter().map(|pointer| (pointer, HIDDEN.to_owned())));
            for (pointer, text) in masked {
                let [old, new] = originals.each_ref().map(|original| original.as_ref()?.pointer(&pointer));
                let change = match (old, new) {
                    (Some(old), Some(new)) if old == new => "",
                    (Some(_), Some(_)) => [" (before)", " (changed)"][index],
                    (None, _) => " (added)",
                    (_, None) => " (removed)",
                };
                if let Some(field) = body.pointer_mut(&pointer) {
                    *field = (text + change).into();
                }
            }
        }
    }
}

/// The pointers of all in a Secret that is not known to be public: its keys, any field that has no business there,
/// and annotations that quote it, as some appliers' do.
fn hide_secret(secret: &Json) -> Vec<String> {
    let mut pointers = Vec::new();
    for (field, value) in secret.entries().filter(|(field, _)| {
        !matches!(field.as_str(), "apiVersion" | "kind" | "metadata" | "type" | "immutable")
    }) {
        let pointer = child("", field);
        match value {
            Json::Object(keys) => pointers.extend(keys.keys().map(|key| child(&pointer, key))),
            _ => pointers.push(pointer),
        }
    }
    let is_telling = |key: &str, text: &str| {
        let key = key.to_lowercase();
        text.contains(['{', '\n']) || ["hash", "checksum", "sha"].iter().any(|word| key.contains(word))
    };
    let annotations =
        secret["metadata"]["annotations"].entries().filter(|(key, text)| is_telling(key, text.text()));
    pointers.extend(annotations.map(|(key, _)| child("/metadata/annotations", key)));
    pointers
}

/// Content that is indented wrongly reads as fields of the Secret, so their names are content too.
pub fn gather_strays(body: &mut Json) {
    let is_secret = crate::manifest::is_secret(body);
    let Some(fields) = body.as_object_mut().filter(|_| is_secret) else { return };
    let is_known =
        |field: &str| matches!(field, "apiVersion" | "kind" | "metadata" | "type" | "immutable" | "data");
    let (known, strays): (serde_json::Map<_, _>, _) =
        std::mem::take(fields).into_iter().partition(|(field, _)| is_known(field));
    *fields = known;
    if !strays.is_empty() {
        fields.insert("(unknown fields)".to_owned(), Json::from(strays).to_string().into());
    }
}
