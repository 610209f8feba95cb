//! `configMapGenerator` and `secretGenerator`, and the hash that ends a generated object's name.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use super::SecretNames;
use super::build::Build;
use super::folder::Folder;
use super::given::{Fields, Given, Pairs, Spot, Spotted};
use super::node::{Entry, Node, Shape};
use super::parse::Document;
use super::print::{self, JsonLayout};
use super::resource::Resource;
use super::scalar::{Scalar, Tag};
use crate::error::{Error, Result};
use crate::limits;
use crate::manifest::secret_contents;
use crate::secrets::credential::{self, Credential, Search};
use crate::yaml::{self, Spelling};

/// Kustomize stops reading an env file at a line of this length, and says nothing.
const LONGEST_LINE: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Behavior {
    Create,
    Merge,
    Replace,
}

impl Behavior {
    /// Kustomize takes a word that it does not know for `create`.
    pub fn named(word: &str) -> Self {
        match word {
            "merge" => Behavior::Merge,
            "replace" => Behavior::Replace,
            _ => Behavior::Create,
        }
    }
}

#[derive(Default)]
pub struct GeneratorOptions {
    labels: Pairs,
    annotations: Pairs,
    has_no_hash: bool,
    is_immutable: bool,
}

impl GeneratorOptions {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self {
            labels: fields.get("labels").pairs()?,
            annotations: fields.get("annotations").pairs()?,
            has_no_hash: fields.flag("disableNameSuffixHash")?,
            is_immutable: fields.flag("immutable")?,
        })
    }
}

pub struct Generator {
    kind: Kind,
    pub name: String,
    pub namespace: String,
    pub behavior: Behavior,
    secret_type: String,
    env_files: Vec<Spotted>,
    literals: Vec<Spotted>,
    files: Vec<Spotted>,
    options: GeneratorOptions,
    pub spot: Spot,
}

impl Generator {
    pub fn read(kind: Kind, fields: &Fields<'_, '_>) -> Result<Self> {
        let mut env_files = fields.paths("envs")?;
        env_files.extend(fields.get("env").optional(Given::spotted)?.filter(|file| !file.text.is_empty()));
        Ok(Self {
            kind,
            name: fields.text("name")?,
            namespace: fields.text("namespace")?,
            behavior: Behavior::named(&fields.text("behavior")?),
            secret_type: if kind == Kind::Secret { fields.text("type")? } else { String::new() },
            env_files,
            literals: fields.paths("literals")?,
            files: fields.paths("files")?,
            options: fields.get("options").fields(GeneratorOptions::read)?,
            spot: fields.spot(),
        })
    }

    /// An error names no literal, as one without its `=` may be a bare password.
    fn content(&self, folder: &Folder<'_>, build: &mut Build<'_>) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut content = BTreeMap::new();
        let mut add = |key: &str, value: Vec<u8>, spot: &Spot| match content.insert(key.to_owned(), value) {
            None => Ok(()),
            Some(_) if self.kind == Kind::Secret => {
                Err(spot.error(format!("this gives {} a key that it has already", self.name)))
            }
            Some(_) => Err(spot.error(format!("this gives {} the key {key} a second time", self.name))),
        };
        for path in &self.env_files {
            let file = folder.load(path, build)?;
            for (line, number) in file.text()?.split('\n').zip(1..) {
                if line.len() >= LONGEST_LINE {
                    return Err(Error::new(
                        "Kustomize would drop this line of over 64 KiB, and all that follow",
                    )
                    .at(&file.name, number));
                }
                let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
                let (key, value) = line.split_once('=').unwrap_or((line, ""));
                if !key.is_empty() && !key.starts_with('#') {
                    add(key, value.into(), &path.spot)?;
                }
            }
        }
        for Spotted { text, spot } in &self.literals {
            let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or_else(|| spot.error("a literal must be written KEY=VALUE"))?;
            let unquoted =
                ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
            add(key, unquoted.unwrap_or(value).into(), spot)?;
        }
        for Spotted { text, spot } in &self.files {
            let (key, path) = text.split_once('=').unwrap_or((text.rsplit('/').next().unwrap_or(text), text));
            if key.is_empty() || path.is_empty() || path.contains('=') {
                return Err(spot.error("a file must be written PATH or KEY=PATH, with no other `=`"));
            }
            add(
                key,
                folder.load(&Spotted { text: path.to_owned(), spot: spot.clone() }, build)?.bytes,
                spot,
            )?;
        }
        Ok(content)
    }

    pub fn generate(
        &self,
        shared: &GeneratorOptions,
        folder: &Folder<'_>,
        build: &mut Build<'_>,
    ) -> Result<Resource> {
        if self.name.is_empty() {
            return Err(self.spot.error("this generator needs a `name`"));
        }
        let (mut data, mut binary) = (Vec::new(), Vec::new());
        for (key, bytes) in self.content(folder, build)? {
            match str::from_utf8(&bytes) {
                _ if self.kind == Kind::Secret => data.push(Entry::new(key, string(&wrapped_base64(&bytes)))),
                Ok(text) => data.push(Entry::new(key, string(text))),
                Err(_) => binary.push(Entry::new(key, string(&wrapped_base64(&bytes)))),
            }
        }
        let pairs = |shared: &Pairs, own: &Pairs| {
            let pairs = BTreeMap::from_iter(shared.iter().chain(own));
            let quoted = |value: &str| Scalar { spelling: Spelling::SingleQuoted, ..Scalar::string(value) };
            Node::Map(pairs.into_iter().map(|(key, value)| Entry::new(key, quoted(value))).collect())
        };
        let (labels, own) = (pairs(&shared.labels, &self.options.labels), &self.options);
        let mut metadata = vec![
            Entry::new("name", string(&self.name)),
            Entry::new("annotations", pairs(&shared.annotations, &own.annotations)),
        ];
        metadata
            .extend((!self.namespace.is_empty()).then(|| Entry::new("namespace", string(&self.namespace))));
        metadata.extend((!labels.is_empty()).then(|| Entry::new("labels", labels)));
        let is_secret = self.kind == Kind::Secret;
        let mut fields = vec![
            Entry::new("apiVersion", string("v1")),
            Entry::new("kind", string(if is_secret { "Secret" } else { "ConfigMap" })),
            Entry::new("metadata", Node::Map(metadata.into())),
        ];
        let secret_type = if self.secret_type.is_empty() { "Opaque" } else { &self.secret_type };
        fields.extend(is_secret.then(|| Entry::new("type", string(secret_type))));
        fields.extend((is_secret || !data.is_empty()).then(|| Entry::new("data", Node::Map(data.into()))));
        fields.extend((!binary.is_empty()).then(|| Entry::new("binaryData", Node::Map(binary.into()))));
        fields.extend(
            (shared.is_immutable || own.is_immutable)
                .then(|| Entry::new("immutable", Scalar::new("true", Tag::Boolean))),
        );
        let document = Document { node: Node::Map(fields.into()), origin: self.spot.origin(), text: None };
        let mut resource = Resource::new(document, &build.schemas);
        resource.history.needs_hash = !shared.has_no_hash && !own.has_no_hash;
        Ok(resource)
    }
}

fn string(text: &str) -> Scalar {
    let mut scalar = Scalar::string(text);
    if text.contains('\n') {
        scalar.spelling = Spelling::Literal;
    }
    scalar.quote_if_ambiguous();
    scalar
}

/// In lines of 70 characters, once there are that many.
fn wrapped_base64(bytes: &[u8]) -> String {
    let encoded = BASE64.encode(bytes);
    if encoded.len() < 70 {
        return encoded;
    }
    (0..encoded.len())
        .step_by(70)
        .flat_map(|start| [&encoded[start..encoded.len().min(start + 70)], "\n"])
        .collect()
}

/// Adds a generated object, or puts it in the place of the one that it merges with or replaces.
pub fn absorb(
    resources: &mut Vec<Resource>,
    mut new: Resource,
    behavior: Behavior,
    build: &Build<'_>,
) -> Result<()> {
    limits::spend(resources.len() / 4)?;
    let mut found = resources.iter_mut().filter(|old| old.ids().any(|id| *id == new.id));
    let old = match (found.next(), found.next(), behavior) {
        (None, _, Behavior::Create) => {
            resources.push(new);
            return Ok(());
        }
        (None, ..) => return Err(Error::new(format!("there is no {} to merge with or to replace", new.id))),
        (Some(first), Some(second), _) => {
            return Err(Error::new(format!("{} could mean either {} or {}", new.id, first.id, second.id)));
        }
        (Some(old), None, Behavior::Create) => {
            let error = Error::new(format!("{} is in the build already, from {}", new.id, old.place()));
            return Err(error.note("a generator changes it with `behavior: merge` or `behavior: replace`"));
        }
        (Some(old), None, _) => old,
    };
    if behavior == Behavior::Merge {
        for field in ["data", "binaryData"] {
            inherit(&mut new.node, &old.node, field, Node::content);
        }
        if !old.annotation(super::trail::ORIGIN).is_empty() {
            new.drop_annotations(|key| key == super::trail::ORIGIN);
        }
    }
    let (metadata, old_metadata) = (new.metadata_mut(), &*old.metadata_mut());
    for field in ["labels", "annotations"] {
        inherit(metadata, old_metadata, field, |value| value.text().into());
    }
    metadata.set("name", Scalar::open(old.id.name.clone()));
    metadata.remove("namespace");
    if !old.id.namespace.is_empty() {
        metadata.set("namespace", Scalar::open(old.id.namespace.clone()));
    }
    old.history.needs_hash &= new.history.needs_hash;
    (new.history, new.vars) = (std::mem::take(&mut old.history), std::mem::take(&mut old.vars));
    new.annotations_mut();
    new.settle(&build.schemas);
    *old = new;
    Ok(())
}

/// Gives a map of the new object the keys that only the old one has. All its values become strings.
fn inherit(new: &mut Node, old: &Node, field: &str, text_of: fn(&Node) -> super::text::Text) {
    let own = new.remove(field);
    let entries = old.get(field).into_iter().chain(&own).flat_map(Node::entries);
    let values = BTreeMap::from_iter(entries.map(|entry| (&*entry.key, &entry.value)));
    let entry = |(key, value): (&str, &Node)| Entry::new(key, string(&text_of(value)).tainted(value.taint()));
    if !values.is_empty() {
        new.get_or_add(field, || Node::Map(values.into_iter().map(entry).collect()));
    }
}

/// Finds the passwords of the build's Secrets. A ConfigMap that repeats one must not have it in its hash either.
fn passwords(resources: &[Resource]) -> Option<Search> {
    resources.iter().find(|resource| resource.history.needs_hash && resource.id.kind == "ConfigMap")?;
    let mut found = Vec::new();
    for secret in resources.iter().filter(|resource| resource.id.kind == "Secret") {
        let Ok(body) = print::json(&secret.node) else { continue };
        for (key, content) in secret_contents(&body) {
            let text = String::from_utf8_lossy(&content).into_owned();
            let is_whole = credential::is_credential(key, &text)
                || (credential::names_credential(key) && !credential::is_placeholder(&text));
            let parts =
                if is_whole { Vec::from_iter(Some(0..text.len())) } else { credential::url_passwords(&text) };
            found.extend(
                parts
                    .into_iter()
                    .map(|part| Credential { name: key.to_owned(), text: text[part].to_owned() }),
            );
        }
    }
    Search::new(&found)
}

fn without_passwords<'a>(value: yaml::Node<'a>, passwords: Option<&Search>) -> yaml::Node<'a> {
    let (yaml::Node::Text(text), Some(passwords)) = (&value, passwords) else { return value };
    let places = Vec::from_iter(passwords.find(text).into_iter().map(|(place, _)| place));
    yaml::Node::Text(credential::replaced(text, &places, "").into())
}

pub fn add_hashes(resources: &mut [Resource], build: &Build<'_>) -> Result<()> {
    let names = build.options.secret_names;
    let passwords = if names == SecretNames::Blind { passwords(resources) } else { None };
    for resource in resources.iter_mut().filter(|resource| resource.history.needs_hash) {
        let hashed =
            hashed_text(resource, names, passwords.as_ref()).map_err(|why| resource.error("", why))?;
        let digits = crate::encoding::hex(&Sha256::digest(hashed)[..5]);
        // Without vowels and the digits that look like them, the suffix spells no word.
        let letters =
            digits.chars().map(|digit| "013ae".find(digit).map_or(digit, |at| b"ghkmt"[at] as char));
        let name = format!("{}-{}", resource.id.name, String::from_iter(letters));
        resource.remember_id();
        let taint = resource.metadata("name").map(Node::taint).unwrap_or_default();
        resource.metadata_mut().set("name", Scalar::open(name).tainted(taint));
        resource.settle(&build.schemas);
    }
    Ok(())
}

fn hashed_text(
    resource: &Resource,
    secret_names: SecretNames,
    passwords: Option<&Search>,
) -> Result<String, String> {
    let (always, if_map): (&[&str], _) = match &*resource.id.kind {
        "ConfigMap" => (&["data", "kind"], "binaryData"),
        "Secret" => (&["data", "kind", "type"], "stringData"),
        _ => return Err("only a ConfigMap or a Secret can have a hash in its name".to_owned()),
    };
    let is_blind = resource.id.kind == "Secret" && secret_names == SecretNames::Blind;
    let mut fields = vec![yaml::Entry::new("name", yaml::Node::Text("".into()))];
    let extra = resource.node.get(if_map).filter(|field| field.shape() == Shape::Map).map(|_| &if_map);
    for name in always.iter().chain(extra) {
        let value = match resource.node.get(name) {
            Some(Node::Map(entries)) => {
                let mut values = Vec::new();
                for Entry { key, value, .. } in entries.iter() {
                    values.push(yaml::Entry::new(
                        &**key,
                        if is_blind {
                            yaml::Node::Null
                        } else {
                            without_passwords(print::resolved(value)?, passwords)
                        },
                    ));
                }
                yaml::Node::Map(values)
            }
            _ if is_blind && *name == "data" => yaml::Node::Null,
            other => yaml::Node::Text(other.map_or("", Node::text).into()),
        };
        fields.push(yaml::Entry::new(*name, value));
    }
    Ok(print::go_json(yaml::Node::Map(fields), JsonLayout::Compact))
}

/// The `IAMPolicyGenerator`: a service account that GKE ties to one of Google's.
pub fn gke_account(fields: &Fields<'_, '_>, build: &Build<'_>) -> Result<Resource> {
    if fields.text("cloud")? != "gke" {
        return Err(fields.get("cloud").must_be("gke"));
    }
    let (name, namespace) =
        fields.get("kubernetesService").fields(|it| Ok((it.text("name")?, it.text("namespace")?)))?;
    let address = fields
        .get("serviceAccount")
        .fields(|it| Ok(format!("{}@{}.iam.gserviceaccount.com", it.text("name")?, it.text("projectId")?)))?;
    let mut body = serde_json::json!({
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": { "name": name, "annotations": { "iam.gke.io/gcp-service-account": address } },
    });
    if !namespace.is_empty() {
        body["metadata"]["namespace"] = namespace.into();
    }
    Ok(Resource::new(
        Document { node: Node::from(&body), origin: fields.spot().origin(), text: None },
        &build.schemas,
    ))
}
