//! `configMapGenerator`, `secretGenerator` and the `IAMPolicyGenerator`.

use std::collections::BTreeMap;

use data_encoding::BASE64;

use super::build::Build;
use super::folder::Folder;
use super::given::{Fields, Given, Pairs, Spot, Spotted};
use super::node::{Entry, Node};
use super::parse::Document;
use super::resource::Resource;
use super::scalar::{Scalar, Tag};
use crate::error::{Error, Result};
use crate::limits;
use crate::yaml::Spelling;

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
        let mut env_files = fields.spotted_texts("envs")?;
        env_files.extend(fields.get("env").optional(Given::spotted)?.filter(|file| !file.text.is_empty()));
        Ok(Self {
            kind,
            name: fields.text("name")?,
            namespace: fields.text("namespace")?,
            behavior: Behavior::named(&fields.text("behavior")?),
            secret_type: if kind == Kind::Secret { fields.text("type")? } else { String::new() },
            env_files,
            literals: fields.spotted_texts("literals")?,
            files: fields.spotted_texts("files")?,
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
                _ if self.kind == Kind::Secret => {
                    data.push(Entry::new(key, Scalar::stored(wrapped_base64(&bytes))))
                }
                Ok(text) => data.push(Entry::new(key, Scalar::stored(text))),
                Err(_) => binary.push(Entry::new(key, Scalar::stored(wrapped_base64(&bytes)))),
            }
        }
        let pairs = |shared: &Pairs, own: &Pairs| {
            let pairs = BTreeMap::from_iter(shared.iter().chain(own));
            let quoted = |value: &str| Scalar { spelling: Spelling::SingleQuoted, ..Scalar::string(value) };
            Node::Map(pairs.into_iter().map(|(key, value)| Entry::new(key, quoted(value))).collect())
        };
        let (labels, own) = (pairs(&shared.labels, &self.options.labels), &self.options);
        let mut metadata = vec![
            Entry::new("name", Scalar::stored(&self.name)),
            Entry::new("annotations", pairs(&shared.annotations, &own.annotations)),
        ];
        if !self.namespace.is_empty() {
            metadata.push(Entry::new("namespace", Scalar::stored(&self.namespace)));
        }
        if !labels.is_empty() {
            metadata.push(Entry::new("labels", labels));
        }
        let is_secret = self.kind == Kind::Secret;
        let mut fields = vec![
            Entry::new("apiVersion", Scalar::stored("v1")),
            Entry::new("kind", Scalar::stored(if is_secret { "Secret" } else { "ConfigMap" })),
            Entry::new("metadata", Node::Map(metadata.into())),
        ];
        if is_secret {
            let secret_type = if self.secret_type.is_empty() { "Opaque" } else { &self.secret_type };
            fields.push(Entry::new("type", Scalar::stored(secret_type)));
        }
        if is_secret || !data.is_empty() {
            fields.push(Entry::new("data", Node::Map(data.into())));
        }
        if !binary.is_empty() {
            fields.push(Entry::new("binaryData", Node::Map(binary.into())));
        }
        if shared.is_immutable || own.is_immutable {
            fields.push(Entry::new("immutable", Scalar::new("true", Tag::Boolean)));
        }
        let document = Document { node: Node::Map(fields.into()), origin: self.spot.origin(), text: None };
        let mut resource = Resource::new(document, &build.schemas);
        resource.history.needs_hash = !shared.has_no_hash && !own.has_no_hash;
        Ok(resource)
    }
}

/// Base64 in lines of 70 characters, once there are that many.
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
    let entry = |(key, value): (&str, &Node)| {
        Entry::new(key, Scalar::stored(&*text_of(value)).tainted(value.taint()))
    };
    if !values.is_empty() {
        new.get_or_add(field, || Node::Map(values.into_iter().map(entry).collect()));
    }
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
