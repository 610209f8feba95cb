//! The release of a HelmRelease.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::repository::{Repository, real};
use super::{Declared, substitute};
use crate::encoding::{decode_base64, hex};
use crate::engine::Target;
use crate::error::{Doing, Error, Result};
use crate::manifest::{Fields, Object};
use crate::settings::{Draft, Merge, Overrides};
use crate::source::{Layer, SetFlag, text};
use crate::yaml;

/// `namespace` is the one that the user gave.
pub(super) fn releases(
    path: &Path,
    repository: &Repository,
    namespace: Option<&str>,
) -> Result<Vec<Declared>> {
    let describe = |object: &Object| {
        let reader = Reader { object, repository, namespace: repository.namespace_of(object).or(namespace) };
        let id = reader
            .namespace
            .map_or(object.name().to_owned(), |namespace| format!("{namespace}-{}", object.name()));
        let draft = reader.release().map_err(|error| match error.place {
            Some(_) => error,
            None => error.at(&object.origin.path, object.line("/spec")),
        });
        Declared { id, draft }
    };
    Ok(Repository::declared(path, "helm.toolkit.fluxcd.io", "HelmRelease")?.iter().map(describe).collect())
}

struct Reader<'a> {
    object: &'a Object,
    repository: &'a Repository,
    namespace: Option<&'a str>,
}

impl Reader<'_> {
    fn release(&self) -> Result<Draft> {
        let spec = self.filled(self.object)?["spec"].take();
        let (target, name) = (spec["targetNamespace"].as_str(), self.object.name());
        let name = spec["releaseName"].as_str().map_or_else(
            || target.map_or(name.to_owned(), |target| format!("{target}-{name}")),
            str::to_owned,
        );
        let overrides = Overrides {
            name: Some(shortened(name)),
            namespace: Some(
                target
                    .or(self.namespace)
                    .ok_or("cannot tell its namespace; give one in the settings or with -n")?
                    .to_owned(),
            ),
            target: Some(Target::Helm),
            include_crds: Some(spec["install"]["crds"] != "Skip" && spec["install"]["skipCRDs"] != true),
            no_hooks: spec["install"]["disableHooks"].as_bool(),
            skip_schema_validation: spec["install"]["disableSchemaValidation"].as_bool(),
            dependency_update: Some(true),
            ..Overrides::default()
        };
        let mut options = Draft::from(overrides).over(self.chart(&spec)?);
        let mut assignments = Vec::new();
        for reference in spec["valuesFrom"]
            .items()
            .iter()
            .filter(|reference| !reference["name"].text().ends_with("-trueup-ready"))
        {
            let Some(content) =
                self.content(reference, reference["valuesKey"].as_str().unwrap_or("values.yaml"))?
            else {
                continue;
            };
            match reference["targetPath"].as_str() {
                Some(path) => assignments.push(assignment(path, &content, reference["literal"] == true)),
                None => options.layers.push(Layer::Text { name: label(reference), yaml: content }),
            }
        }
        options.layers.push(Layer::Text { name: "spec.values".to_owned(), yaml: spec["values"].to_string() });
        options.layers.extend(assignments);
        options.patches = super::post_renderers::post_renderers(&spec, self.object);
        options.helm_release = Some(spec);
        Ok(options)
    }

    fn chart(&self, spec: &Json) -> Result<Draft> {
        let referred = spec["chartRef"].is_object().then(|| self.source(&spec["chartRef"])).transpose()?;
        let chart = match &referred {
            Some(source) if source["kind"] == "OCIRepository" => {
                let (url, pin) = (source["spec"]["url"].text(), &source["spec"]["ref"]);
                let reference =
                    pin["digest"].as_str().map_or(url.to_owned(), |digest| format!("{url}@{digest}"));
                let version = pin["semver"]
                    .as_str()
                    .or(pin["tag"].as_str())
                    .filter(|_| pin["digest"].is_null())
                    .map(str::to_owned);
                return Ok(Draft::from(Overrides {
                    source: Some(reference.into()),
                    version,
                    plain_http: source["spec"]["insecure"].as_bool(),
                    ..Overrides::default()
                }));
            }
            Some(source) => &source["spec"],
            None => &spec["chart"]["spec"],
        };
        if !chart["chart"].is_string() {
            return Err(Error::new("it names no chart")
                .note("if it is a patch, save the output of kustomize build, and name that file"));
        }
        let (source, name) = (self.source(&chart["sourceRef"])?, chart["chart"].text());
        let (url, is_optional) = (source["spec"]["url"].text(), chart["ignoreMissingValuesFiles"] == true);
        let files = chart["valuesFiles"].items().iter().map(Fields::text);
        let mut options = Draft::default();
        options.drops_defaults = Some(files.len() > 0);
        match source["kind"].text() {
            "HelmRepository" => {
                (options.overrides.repo, options.overrides.source) =
                    (Some(url.to_owned()), Some(name.into()));
                (options.overrides.version, options.overrides.plain_http) =
                    (Some(chart["version"].scalar()), source["spec"]["insecure"].as_bool());
                options.layers =
                    files.map(|name| Layer::InChart { name: name.to_owned(), is_optional }).collect();
            }
            "GitRepository" => {
                options.overrides.source = Some(self.repository.locate(url, name)?);
                let paths =
                    files.map(|file| self.repository.locate(url, file)).collect::<Result<Vec<_>>>()?;
                options.layers =
                    paths.into_iter().filter(|path| !is_optional || path.exists()).map(Layer::File).collect();
            }
            other => return Err(Error::new(format!("trueup reads no chart from a {other}"))),
        }
        Ok(options)
    }

    fn find(&self, reference: &Json) -> Result<Option<&Object>> {
        let fits = |object: &Object| reference["kind"] == object.kind() && reference["name"] == object.name();
        self.repository.nearest(
            self.object,
            reference["namespace"].as_str().or(self.namespace),
            &label(reference),
            fits,
        )
    }

    fn source(&self, reference: &Json) -> Result<Json> {
        self.filled(self.find(reference)?.ok_or_else(|| missing(reference))?)
    }

    /// A key of a ConfigMap or Secret, which a kustomization may generate.
    fn content(&self, reference: &Json, key: &str) -> Result<Option<String>> {
        let no_key = || Error::new(format!("{} has no key {key}", label(reference)));
        if let Some(object) = self.find(reference)? {
            return Ok(Some(key_of(&self.filled(object)?, key)?.ok_or_else(no_key)?));
        }
        let field = if reference["kind"] == "Secret" { "secretGenerator" } else { "configMapGenerator" };
        let generator = |object: &Object| {
            object.body[field]
                .items()
                .iter()
                .find(|generator| generator["name"] == reference["name"])
                .cloned()
        };
        let Some(holder) =
            self.repository.nearest(self.object, self.namespace, &label(reference), |object| {
                generator(object).is_some()
            })?
        else {
            return if reference["optional"] == true { Ok(None) } else { Err(missing(reference)) };
        };
        let generator = generator(holder).unwrap_or_default();
        let given = |list: &str| {
            generator[list].items().iter().find_map(|item| item.text().strip_prefix(key)?.strip_prefix('='))
        };
        let mut files = generator["files"].items().iter().map(Fields::text);
        let Some(file) = given("files").or_else(|| files.find(|file| Path::new(file).ends_with(key))) else {
            return Ok(Some(given("literals").ok_or_else(no_key)?.to_owned()));
        };
        let path = Path::new(&*holder.origin.path).with_file_name(file);
        let content = self.fill(holder, text::as_text(&text::read_bytes(&path)?, &text::display(&path))?)?;
        if content.contains("ENC[AES256_GCM") { Err(encrypted(&label(reference))) } else { Ok(Some(content)) }
    }

    fn filled(&self, object: &Object) -> Result<Json> {
        let filled = self.fill(object, &yaml::write_json(&object.body))?;
        Ok(yaml::read_first(&filled)
            .doing(format_args!("cannot read {object} with its variables"))?
            .into_json())
    }

    /// Text of an object, with the variables of the Flux Kustomization that applies it.
    fn fill(&self, object: &Object, text: &str) -> Result<String> {
        let marks = [object.labels(), object.annotations()];
        if !text.contains("${")
            || marks.iter().any(|marks| marks["kustomize.toolkit.fluxcd.io/substitute"] == "disabled")
        {
            return Ok(text.to_owned());
        }
        let (file, all) = (real(object), self.repository.objects().iter());
        let folder = |other: &Object| {
            Path::new(".")
                .join(self.repository.root())
                .join(other.body["spec"]["path"].text())
                .canonicalize()
                .ok()
        };
        let substituting: Vec<&Object> = all
            .filter(|other| {
                other.group() == "kustomize.toolkit.fluxcd.io" && other.body["spec"]["postBuild"].is_object()
            })
            .collect();
        if substituting.is_empty() {
            return Ok(text.to_owned());
        }
        let applier = substituting
            .into_iter()
            .filter(|other| folder(other).is_some_and(|folder| file.starts_with(folder)))
            .max_by_key(|other| folder(other));
        substitute::as_flux(text, &|name| {
            let (applier, build) = (applier?, &applier?.body["spec"]["postBuild"]);
            let reader = Reader {
                object: applier,
                repository: self.repository,
                namespace: self.repository.namespace_of(applier),
            };
            let referred = |reference: &Json| key_of(&reader.find(reference).ok()??.body, name).ok()?;
            build["substitute"]
                .get(name)
                .map(Fields::scalar)
                .or_else(|| build["substituteFrom"].items().iter().rev().find_map(referred))
        })
    }
}

fn label(reference: &Json) -> String {
    format!("{}/{}", reference["kind"].text(), reference["name"].text())
}

fn missing(reference: &Json) -> Error {
    Error::new(format!("{} is not in the repository", label(reference)))
}

fn encrypted(name: &str) -> Error {
    Error::new(format!("{name} is encrypted, so its values cannot be read"))
}

fn key_of(body: &Json, key: &str) -> Result<Option<String>> {
    if body["sops"].is_object() {
        return Err(encrypted(&format!("{}/{}", body["kind"].text(), body["metadata"]["name"].text())));
    }
    let stored = body["data"].get(key).map(Fields::scalar).and_then(|text| match body["kind"] == "Secret" {
        true => String::from_utf8(decode_base64(text.as_bytes())?).ok(),
        false => Some(text),
    });
    Ok(body["stringData"].get(key).map(Fields::scalar).or(stored))
}

/// Flux takes a value in quotes for a string.
fn assignment(path: &str, value: &str, is_literal: bool) -> Layer {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let (flag, value) = match unquoted {
        _ if is_literal => (SetFlag::Json, json!(value).to_string()),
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
