//! The release of a HelmRelease.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::applied::{Applied, Taint, keys_of, label};
use super::sources::{References, missing};
use super::variables::stand_in;
use crate::encoding::hex;
use crate::engine::Target;
use crate::error::{Error, Result};
use crate::fleet::declared::{About, Declared, Unresolved};
use crate::fleet::post_renderers::post_renderers;
use crate::fleet::source_of;
use crate::manifest::Fields;
use crate::paths::dotted;
use crate::secrets::sops;
use crate::settings::{Draft, Merge, Overrides};
use crate::source::{Layer, SecretLayer, SetFlag};

pub fn declared(applied: &Applied, references: &References<'_>) -> Declared {
    let mut reader = Reader { applied, references, about: applied.about(), taints: applied.taints.clone() };
    let id = match applied.namespace.as_str() {
        "" => applied.object.name().to_owned(),
        namespace => format!("{namespace}-{}", applied.object.name()),
    };
    let draft = reader.release().map(Box::new);
    Declared { id, about: reader.about, draft }
}

struct Reader<'a> {
    applied: &'a Applied,
    references: &'a References<'a>,
    about: About,
    /// Its own, and those of what it takes values from.
    taints: Vec<Taint>,
}

impl Reader<'_> {
    fn release(&mut self) -> Result<Draft, Unresolved> {
        let spec = self.applied.spec();
        // Each part is read before any can fail, so that all its inputs are known.
        let (chart, values) = (self.chart(spec), self.values(spec));
        Taint::check(&self.taints)?;
        let mut draft = Draft::from(self.overrides(spec)?).over(chart?);
        draft.layers.extend(values?);
        draft.patches = post_renderers(spec, &self.applied.object);
        draft.helm_release = Some(spec.clone());
        draft.helm_release_namespace = Some(self.applied.namespace.clone()).filter(|own| !own.is_empty());
        Taint::settle(&self.taints, &mut draft, &mut self.about)?;
        Ok(draft)
    }

    fn overrides(&self, spec: &Json) -> Result<Overrides> {
        let (target, own) = (spec["targetNamespace"].as_str(), self.applied.object.name());
        let name = match (spec["releaseName"].as_str(), target) {
            (Some(name), _) => name.to_owned(),
            (None, Some(target)) => format!("{target}-{own}"),
            (None, None) => own.to_owned(),
        };
        let given = self.references.context.given.overrides.namespace.as_deref();
        let namespace =
            target.or(Some(self.applied.namespace.as_str()).filter(|own| !own.is_empty())).or(given);
        Ok(Overrides {
            name: Some(shortened(name)),
            namespace: Some(
                namespace.ok_or("cannot tell its namespace; give one in the settings or with -n")?.to_owned(),
            ),
            target: Some(Target::Helm),
            include_crds: Some(spec["install"]["crds"] != "Skip" && spec["install"]["skipCRDs"] != true),
            no_hooks: spec["install"]["disableHooks"].as_bool(),
            skip_schema_validation: spec["install"]["disableSchemaValidation"].as_bool(),
            dependency_update: Some(true),
            ..Overrides::default()
        })
    }

    fn chart(&mut self, spec: &Json) -> Result<Draft, Unresolved> {
        let reference = &spec["chartRef"];
        let draft = match reference["kind"].as_str() {
            None => self.named_chart(self.applied, &spec["chart"]["spec"])?,
            Some("ExternalArtifact") => self.in_folder(self.applied, reference, &json!({ "chart": "." }))?,
            Some("OCIRepository") => in_registry(self.remote(self.applied, reference)?.spec()).into(),
            Some(_) => {
                let chart = self.remote(self.applied, reference)?;
                self.named_chart(&chart, chart.spec())?
            }
        };
        if self.about.declaration.source.is_empty() {
            self.about.declaration.source = source_of(&draft.clone().into());
        }
        Ok(draft)
    }

    /// The `spec` of a HelmChart.
    fn named_chart(&mut self, from: &Applied, chart: &Json) -> Result<Draft, Unresolved> {
        if !chart["chart"].is_string() {
            let error = Error::new("it names no chart");
            return Err(error
                .note("if it is a patch, name the folder of the kustomization that applies it")
                .into());
        }
        let reference = &chart["sourceRef"];
        if reference["kind"] != "HelmRepository" {
            return self.in_folder(from, reference, chart);
        }
        let source = self.remote(from, reference)?;
        let mut draft = Draft::from(Overrides {
            repo: Some(source.spec()["url"].scalar()),
            source: Some(chart["chart"].text().into()),
            version: Some(chart["version"].scalar()),
            plain_http: source.spec()["insecure"].as_bool(),
            ..Overrides::default()
        });
        let is_optional = chart["ignoreMissingValuesFiles"] == true;
        let files = chart["valuesFiles"].items().iter();
        draft.layers = files.map(|name| Layer::InChart { name: name.scalar(), is_optional }).collect();
        draft.drops_defaults = Some(!draft.layers.is_empty());
        Ok(draft)
    }

    fn in_folder(&mut self, from: &Applied, reference: &Json, chart: &Json) -> Result<Draft, Unresolved> {
        let (name, tree) = (chart["chart"].text(), &self.references.context.repository.tree);
        self.about.declaration.source = format!("{name} of {}", label(reference));
        let source = self.references.source(from, reference, name, &mut self.about)?;
        let mut folder = source.location.path(name)?;
        self.about.inputs.paths.push(folder.clone());
        // An artifact may hold its chart in a folder, as an archive does.
        if reference["kind"] == "ExternalArtifact"
            && let [only] = &tree.children(&folder)[..]
            && tree.exists(&folder.join(&only.name).join("Chart.yaml"))
        {
            folder.push(&only.name);
        }
        if !tree.exists(&folder) {
            return Err(Error::new(format!("its chart {name} is not in {}", source.name)).into());
        }
        let mut draft = Draft::from(Overrides { source: Some(dotted(&folder)), ..Overrides::default() });
        draft.drops_defaults = Some(!chart["valuesFiles"].items().is_empty());
        for file in chart["valuesFiles"].items() {
            let path = source.location.path(file.text())?;
            self.about.inputs.paths.push(path.clone());
            draft.layers.extend(
                (chart["ignoreMissingValuesFiles"] != true || tree.exists(&path))
                    .then_some(Layer::File(path)),
            );
        }
        Ok(draft)
    }

    /// A source that a chart is downloaded from.
    fn remote(&mut self, from: &Applied, reference: &Json) -> Result<Arc<Applied>> {
        let source =
            self.references.find(from, reference, &mut self.about)?.ok_or_else(|| missing(reference))?;
        self.taints.extend(source.taints.iter().cloned());
        let place = json!([source.spec()["url"], source.spec()["ref"]]).to_string();
        match Taint::within(&place, &source.taints).first() {
            Some(Taint::Hidden { source: secret, .. }) => {
                let error =
                    Error::new(format!("{} has a variable of {secret} in its address", label(reference)));
                Err(error.note("a review reads no Secret, so give that variable with --var NAME=VALUE"))
            }
            _ => Ok(source),
        }
    }

    fn values(&mut self, spec: &Json) -> Result<Vec<Layer>> {
        // `trueup flux patches` adds one that holds no values, for the HelmRelease to wait for.
        let references = spec["valuesFrom"]
            .items()
            .iter()
            .filter(|reference| !reference["name"].text().ends_with("-trueup-ready"));
        let found = Vec::from_iter(references.map(|reference| (reference, self.values_from(reference))));
        let (mut layers, mut assignments) = (Vec::new(), Vec::new());
        for (reference, layer) in found {
            if reference["targetPath"].is_string() {
                assignments.extend(layer?)
            } else {
                layers.extend(layer?)
            }
        }
        layers.push(Layer::Text { name: "spec.values".to_owned(), yaml: spec["values"].to_string() });
        layers.append(&mut assignments);
        Ok(layers)
    }

    fn values_from(&mut self, reference: &Json) -> Result<Option<Layer>> {
        let (name, key) = (label(reference), key_of(reference));
        let Some(holder) = self.references.find(self.applied, reference, &mut self.about)? else {
            if reference["optional"] == true {
                return Ok(None);
            }
            // An operator often makes such an object, and one value of it need not stop a review.
            if !reference["targetPath"].is_string() || self.references.context.reading.is_real() {
                return Err(
                    missing(reference).note("if the release can do without it, mark it `optional: true`")
                );
            }
            self.about.notes.push(format!(
                "{name} is not in the repository, so hidden-KEY stands for each of its values"
            ));
            return Ok(Some(layer(reference, stand_in("hidden", key))));
        };
        self.taints.extend(holder.taints.iter().cloned());
        let Some(content) = keys_of(&holder.object.body).remove(key) else {
            return if reference["optional"] == true {
                Ok(None)
            } else {
                Err(format!("{name} has no key {key}").into())
            };
        };
        if !holder.object.is_secret() && !holder.object.is_encrypted() {
            return Ok(Some(layer(reference, content)));
        }
        let (object, reference) = (holder.object.clone(), reference.clone());
        let read = move || {
            let Some(opened) = sops::open_object(&object)? else {
                return Ok((
                    sops::Source { name: name.clone(), locked: None },
                    layer(&reference, content.clone()),
                ));
            };
            let plain = opened.documents.first().and_then(|body| keys_of(body).remove(key_of(&reference)));
            let plain = plain.ok_or_else(|| format!("{name} has no key {}", key_of(&reference)))?;
            Ok((opened.source, layer(&reference, plain)))
        };
        Ok(Some(Layer::Secret(SecretLayer(Arc::new(read)))))
    }
}

/// The key that an entry of `valuesFrom` reads.
fn key_of(reference: &Json) -> &str {
    reference["valuesKey"].as_str().unwrap_or("values.yaml")
}

/// What an entry of `valuesFrom` makes of its key's content.
fn layer(reference: &Json, content: String) -> Layer {
    match reference["targetPath"].as_str() {
        Some(path) if reference["literal"] == true => literal(path, &content),
        Some(path) => assignment(path, &content),
        None => Layer::Text { name: label(reference), yaml: content },
    }
}

/// The `spec` of an OCIRepository. A digest wins over a range, and that over a tag.
fn in_registry(spec: &Json) -> Overrides {
    let (url, pin) = (spec["url"].text(), &spec["ref"]);
    let (source, version) = match (pin["digest"].as_str(), pin["semver"].as_str()) {
        (Some(digest), _) => (format!("{url}@{digest}"), None),
        (None, Some(range)) => (url.to_owned(), Some(range.to_owned())),
        (None, None) if pin["tag"].is_null() => (format!("{url}:latest"), None),
        (None, None) => (format!("{url}:{}", pin["tag"].scalar()), None),
    };
    Overrides {
        source: Some(source.into()),
        version,
        plain_http: spec["insecure"].as_bool(),
        ..Overrides::default()
    }
}

fn literal(path: &str, value: &str) -> Layer {
    Layer::Set {
        flag: SetFlag::Json,
        assignments: format!("{path}={}", json!(value)),
        folder: PathBuf::new(),
    }
}

/// Flux takes a value in quotes for a string.
fn assignment(path: &str, value: &str) -> Layer {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let (flag, value) = match unquoted {
        Some(text) => (SetFlag::Text, text.to_owned()),
        None => (SetFlag::Typed, value.to_owned()),
    };
    Layer::Set { flag, assignments: format!("{path}={value}"), folder: PathBuf::new() }
}

/// Helm takes 53 characters, and Flux keeps a longer name unique by its hash.
fn shortened(name: String) -> String {
    match name.get(..40).filter(|_| name.len() > 53) {
        Some(start) => format!("{start}-{}", hex(&Sha256::digest(&name)[..6])),
        None => name,
    }
}
