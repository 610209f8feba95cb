//! The generators of an ApplicationSet, each giving the parameters of its Applications.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::template::{Parameters, Syntax, as_go_prints, normalize};
use crate::error::{Error, Result};
use crate::fetch::Entry;
use crate::fleet::argocd::clusters::{Cluster, LOCAL_NAME, LOCAL_SERVER};
use crate::fleet::declared::Unresolved;
use crate::fleet::pattern::{fixed_start, matches_across_folders};
use crate::fleet::repository::Repository;
use crate::fleet::tree;
use crate::glob::matches_glob;
use crate::manifest::{Fields, selects};
use crate::{limits, yaml};

type Generated = Result<Vec<Parameters>, Unresolved>;

pub struct Generators<'a> {
    pub syntax: &'a Syntax,
    pub repository: &'a Repository<'a>,
    pub clusters: &'a [Cluster],
    /// Whether any of them asked for clusters.
    pub used_clusters: Cell<bool>,
    /// The files that gave parameters.
    pub read: RefCell<Vec<PathBuf>>,
}

/// A generator's kind, and what it says under that key.
pub fn kind_of(generator: &Json) -> Result<(&str, &Json)> {
    let mut kinds = generator.entries().filter(|(key, value)| *key != "selector" && !value.is_null());
    match (kinds.next(), kinds.next()) {
        (Some((kind, spec)), None) => Ok((kind, spec)),
        _ => Err(Error::new("each generator must be of exactly one kind")),
    }
}

impl Generators<'_> {
    pub fn run(&self, generator: &Json) -> Generated {
        let (kind, spec) = kind_of(generator)?;
        let mut found = match kind {
            "list" => self.list(spec)?,
            "clusters" => self.clusters(spec)?,
            "git" => self.git(spec)?,
            "matrix" => self.matrix(spec["generators"].items())?,
            "merge" => self.merge(spec)?,
            "scmProvider" | "pullRequest" | "clusterDecisionResource" | "plugin" => {
                let reason = Error::new(format!("its {kind} generator needs a service to answer it"));
                return Err(Unresolved::Skipped(reason.note(
                    "to check its Applications, save the output of `argocd appset generate -o yaml` and name it with --application",
                )));
            }
            other => return Err(Error::new(format!("Argo CD has no generator called {other}")).into()),
        };
        if generator["selector"].is_object() {
            found.retain(|parameters| selects(&generator["selector"], &json!(parameters.flat())));
        }
        Ok(found)
    }

    fn list(&self, spec: &Json) -> Result<Vec<Parameters>> {
        let mut found = Vec::new();
        for element in spec["elements"].items() {
            let parameters = Parameters::new(element.clone());
            let is_text = |(key, value): (&String, &Json)| match key.as_str() {
                "values" => value.is_object() && value.entries().all(|(_, value)| value.is_string()),
                _ => value.is_string(),
            };
            if !element.is_object() || !(self.syntax.is_go() || element.entries().all(is_text)) {
                return Err(
                    "each element of a list must be a map, and without `goTemplate: true` a map of strings"
                        .into(),
                );
            }
            found.push(self.in_syntax(parameters));
        }
        let written = yaml::read_first(spec["elementsYaml"].text()).map(yaml::Node::into_json);
        match written {
            Ok(Json::Null) => {}
            Ok(Json::Array(more)) if more.iter().all(Json::is_object) => {
                found.extend(more.into_iter().map(Parameters::new))
            }
            _ => return Err("its elementsYaml is not a list of maps".into()),
        }
        Ok(found)
    }

    /// Only Go's templates see nested parameters.
    fn in_syntax(&self, parameters: Parameters) -> Parameters {
        if self.syntax.is_go() { parameters } else { Parameters::new(json!(parameters.flat())) }
    }

    fn with_values(&self, mut parameters: Parameters, spec: &Json) -> Result<Parameters> {
        let fill = |(key, text): (&String, &Json)| {
            Ok((key.clone(), self.syntax.fill(&text.scalar(), &parameters)?.into()))
        };
        let values = spec["values"].entries().map(fill).collect::<Result<serde_json::Map<_, _>>>()?;
        if !self.syntax.is_go() {
            for (key, value) in values {
                parameters.fields[format!("values.{key}")] = value;
            }
        } else if !values.is_empty() {
            parameters.fields["values"] = values.into();
            parameters.text_maps.insert(&["values"]);
        }
        Ok(parameters)
    }

    fn clusters(&self, spec: &Json) -> Result<Vec<Parameters>> {
        self.used_clusters.set(true);
        let selector = &spec["selector"];
        let basics = |name: &str, server: &str, project: &str| json!({ "name": name, "nameNormalized": normalize(name), "server": server, "project": project });
        let mut found = Vec::new();
        for cluster in self.clusters.iter().filter(|cluster| selects(selector, &cluster.metadata["labels"])) {
            let mut parameters = Parameters::new(basics(&cluster.name, &cluster.server, &cluster.project));
            parameters.fields["metadata"] = cluster.metadata.clone();
            parameters.text_maps =
                BTreeSet::from([&["metadata", "labels"][..], &["metadata", "annotations"]]);
            found.push(self.with_values(self.in_syntax(parameters), spec)?);
        }
        let selects_all = selector["matchLabels"].entries().next().is_none()
            && selector["matchExpressions"].items().is_empty();
        if selects_all && self.clusters.iter().all(|cluster| cluster.server != LOCAL_SERVER) {
            found.push(self.with_values(Parameters::new(basics(LOCAL_NAME, LOCAL_SERVER, "")), spec)?);
        }
        if spec["flatList"] == true {
            let all: Json = found.into_iter().map(|cluster| cluster.fields).collect();
            return Ok(vec![Parameters::new(json!({ "clusters": all }))]);
        }
        Ok(found)
    }

    fn git(&self, spec: &Json) -> Generated {
        let (field, wanted) = match spec["directories"].items() {
            [] => ("files", Entry::File),
            _ => ("directories", Entry::Folder),
        };
        let (excluded, included): (Vec<&Json>, _) =
            spec[field].items().iter().partition(|item| item["exclude"] == true);
        let first = included
            .first()
            .ok_or_else(|| Error::new("its git generator names no directories and no files"))?;
        let start_of = |item: &Json| fixed_start(item["path"].text()).to_owned();
        let location =
            self.repository.locate(spec["repoURL"].text(), spec["revision"].text(), &start_of(first))?;
        let matches = |item: &&Json, path: &str| match (item["path"].text(), wanted) {
            (pattern, Entry::Folder) => matches_glob(pattern, path),
            // As `git ls-files` takes it.
            (pattern, Entry::File) => {
                let pattern = pattern.trim_start_matches("./");
                matches_across_folders(pattern, path) || Path::new(path).starts_with(pattern)
            }
        };
        let mut paths = BTreeSet::new();
        for item in &included {
            let start = location.path(&start_of(item))?;
            let name_of =
                |path: &Path| Some(path.strip_prefix(&location.root).ok()?.to_str()?.replace('\\', "/"));
            let below = match wanted {
                Entry::File => self.repository.tree.files(&start),
                Entry::Folder => self.folders(&start, item["path"].text()),
            };
            paths.extend(
                below
                    .iter()
                    .filter_map(|path| name_of(path))
                    .filter(|path| !path.is_empty() && matches(item, path)),
            );
        }
        paths.retain(|path| !excluded.iter().any(|item| matches(item, path)));
        let mut found = Vec::new();
        for path in &paths {
            let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
            match wanted {
                Entry::Folder => found.push(self.with_path(json!({}), path, None, spec)?),
                Entry::File => {
                    for content in self.contents(&location.root.join(path))? {
                        found.push(self.with_path(content, folder, Some(name), spec)?);
                    }
                }
            }
        }
        Ok(found)
    }

    /// The folders from `start` down that are not hidden, as deep as the pattern goes.
    fn folders(&self, start: &Path, pattern: &str) -> Vec<PathBuf> {
        let tree = &self.repository.tree;
        let mut level = Vec::from_iter(tree.is_folder(start).then(|| start.to_owned()));
        for _ in pattern[fixed_start(pattern).len()..].split_terminator('/') {
            let inner = |folder: &PathBuf| {
                let children = tree.children(folder).into_iter();
                let shown = children.filter(|child| {
                    child.entry == Entry::Folder && !child.is_link && !child.name.starts_with('.')
                });
                Vec::from_iter(shown.map(|child| folder.join(child.name)))
            };
            level = level.iter().flat_map(inner).collect();
        }
        level
    }

    fn contents(&self, file: &Path) -> Result<Vec<Json>> {
        self.read.borrow_mut().push(file.to_owned());
        match self.repository.tree.json(file)? {
            Json::Null => Ok(vec![json!({})]),
            one @ Json::Object(_) => Ok(vec![one]),
            Json::Array(several) if several.iter().all(Json::is_object) => Ok(several),
            _ => {
                Err(Error::new("a git generator's file must hold a map, or a list of maps")
                    .at(file.display(), 1))
            }
        }
    }

    fn with_path(&self, content: Json, folder: &str, file: Option<&str>, spec: &Json) -> Result<Parameters> {
        let mut parameters = self.in_syntax(Parameters::new(content));
        let (prefix, base) = (spec["pathParamPrefix"].text(), folder.rsplit('/').next().unwrap_or(folder));
        let mut about = json!({ "basename": base, "basenameNormalized": normalize(base) });
        if let Some(file) = file {
            about["filename"] = file.into();
            about["filenameNormalized"] = normalize(file).into();
        }
        if self.syntax.is_go() {
            about["path"] = folder.into();
            about["segments"] = folder.split('/').collect();
            match prefix {
                "" => parameters.fields["path"] = about,
                _ => parameters.fields[prefix] = json!({ "path": about }),
            }
        } else {
            let name = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
            for (key, value) in about.entries() {
                parameters.fields[format!("{name}.{key}")] = value.clone();
            }
            for (at, step) in folder.split('/').enumerate() {
                parameters.fields[format!("{name}[{at}]")] = step.into();
            }
            parameters.fields[name] = folder.into();
        }
        self.with_values(parameters, spec)
    }

    fn matrix(&self, generators: &[Json]) -> Generated {
        let [outer, inner] = generators else {
            return Err(Error::new("a matrix takes exactly two generators").into());
        };
        let mut found = Vec::new();
        // Most inner generators do not depend on the outer one, and some list a whole repository.
        let mut last: Option<(Json, Vec<Parameters>)> = None;
        for first in self.run(outer)? {
            let filled = self.interpolated(inner, &first)?;
            let seconds = match last.take() {
                Some((known, seconds)) if known == filled => seconds,
                _ => self.run(&filled)?,
            };
            limits::RELEASES.check(found.len() + seconds.len(), "its matrix").map_err(Error::new)?;
            for second in &seconds {
                found.push(self.combined(&first, second)?);
            }
            last = Some((filled, seconds));
        }
        Ok(found)
    }

    /// The inner generator of a matrix, with the outer one's parameters filled in.
    fn interpolated(&self, generator: &Json, parameters: &Parameters) -> Result<Json> {
        let (kind, spec) = kind_of(generator)?;
        let mut rest = spec.clone();
        let values = rest.get_mut("values").map(Json::take).unwrap_or_default();
        let mut filled = self.syntax.fill_all(&rest, parameters)?;
        for (key, text) in values.entries() {
            filled["values"][key] = self.syntax.fill_if_known(&text.scalar(), parameters)?.into();
        }
        Ok(json!({ kind: filled, "selector": generator["selector"] }))
    }

    fn combined(&self, first: &Parameters, second: &Parameters) -> Result<Parameters> {
        let mut both = second.clone();
        if self.syntax.is_go() {
            lay_over(&mut both, first);
            return Ok(both);
        }
        both.fields = second.fields.entries().map(|(key, value)| (key, as_go_prints(value))).collect();
        for (key, value) in first.fields.entries().map(|(key, value)| (key, as_go_prints(value))) {
            if both.fields.get(key).is_some_and(|other| *other != value) {
                return Err(Error::new(format!(
                    "the generators of its matrix give different values for {key}"
                )));
            }
            both.fields[key] = value.into();
        }
        Ok(both)
    }

    fn merge(&self, spec: &Json) -> Generated {
        let (keys, [base, others @ ..]) = (spec["mergeKeys"].items(), spec["generators"].items()) else {
            return Err(Error::new("a merge takes two or more generators").into());
        };
        if keys.is_empty() || others.is_empty() {
            return Err(Error::new("a merge takes mergeKeys, and two or more generators").into());
        }
        let key_of = |parameters: &Parameters| {
            Json::from_iter(keys.iter().map(|key| parameters.fields[key.text()].clone()))
        };
        let positions = |all: &[Parameters]| {
            let positions: HashMap<Json, usize> = all.iter().map(key_of).zip(0..).collect();
            if positions.len() < all.len() {
                return Err(Error::new("a generator of its merge repeats a value of the mergeKeys"));
            }
            Ok(positions)
        };
        let mut found = self.run(base)?;
        let in_base = positions(&found)?;
        for other in others {
            let overrides = self.run(other)?;
            for (key, at) in positions(&overrides)? {
                if let Some(base) = in_base.get(&key) {
                    lay_over(&mut found[*base], &overrides[at]);
                }
            }
        }
        Ok(found)
    }
}

fn lay_over(base: &mut Parameters, top: &Parameters) {
    tree::lay_over(&mut base.fields, &top.fields);
    base.text_maps.extend(&top.text_maps);
}
