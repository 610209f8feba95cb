//! The releases of an Application.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::clusters::{self, Cluster};
use super::{HelmSource, directory, kustomize_source, plugin_options};
use crate::engine::Target;
use crate::error::{Error, Result};
use crate::fleet::declared::{About, Declared, Key, Unresolved};
use crate::fleet::pattern::fixed_start;
use crate::fleet::repository::{Location, shown_url};
use crate::fleet::search::Context;
use crate::fleet::source_of;
use crate::fleet::tree::{KUSTOMIZATIONS, Tree};
use crate::kustomize::{Inline, Restrictor};
use crate::manifest::{Fields, Object};
use crate::paths::{clean, dotted};
use crate::settings::{Draft, Input, Merge, Overrides};

pub fn sources_of(application: &Object) -> &[Json] {
    let spec = &application.body["spec"];
    if spec["sources"].items().is_empty() {
        std::slice::from_ref(&spec["source"])
    } else {
        spec["sources"].items()
    }
}

fn is_remote(source: &Json) -> bool {
    !source["chart"].text().is_empty() || source["repoURL"].text().starts_with("oci://")
}

/// The folder that a source takes from Git, unless it is a chart from elsewhere.
pub fn git_path(source: &Json) -> Option<&str> {
    if is_remote(source) { None } else { source["path"].as_str() }
}

/// The URL of each Git source, with a path that is asked of it.
pub fn git_sources(application: &Object) -> Vec<(&str, &str)> {
    let (sources, mut found) = (sources_of(application), Vec::new());
    for source in sources {
        if let Some(path) = git_path(source) {
            found.push((source["repoURL"].text(), path));
        }
        for (name, path) in
            source["helm"]["valueFiles"].items().iter().filter_map(|file| reference_in(file.text()))
        {
            let referred = sources.iter().find(|other| other["ref"] == name);
            found.extend(referred.map(|other| (other["repoURL"].text(), first_step(path))));
        }
    }
    found
}

/// The source's name and the path in `$name/path`.
fn reference_in(file: &str) -> Option<(&str, &str)> {
    file.strip_prefix('$')?.split_once('/')
}

fn first_step(path: &str) -> &str {
    path.split('/').find(|step| !matches!(*step, "" | ".")).unwrap_or_default()
}

/// A release for each source that gives manifests.
pub fn releases(
    application: &Arc<Object>,
    parents: &[Key],
    clusters: &[Cluster],
    context: &Context<'_>,
) -> Vec<Declared> {
    let is_only_referred_to =
        |source: &&Json| !source["ref"].is_null() && source["path"].is_null() && !is_remote(source);
    let rendered =
        Vec::from_iter(sources_of(application).iter().filter(|source| !is_only_referred_to(source)));
    let mut common = About { parents: parents.to_vec(), ..About::of(application) };
    common.declaration.cluster = Some(clusters::name_of(&application.body["spec"]["destination"], clusters));
    let declared = |(part, source): (usize, &&Json)| {
        let mut about = common.clone();
        about.declaration.part = part;
        about.declaration.source =
            format!("{} of {}", source["path"].text(), shown_url(source["repoURL"].text()));
        let reader = Reader { application, context, about: RefCell::new(about), skipped: RefCell::default() };
        let draft = reader
            .release(source)
            .map(Box::new)
            .map_err(|problem| reader.skipped.take().map_or(problem, Unresolved::Skipped));
        let id = if rendered.len() > 1 {
            format!("{}-{}", application.name(), part + 1)
        } else {
            application.name().to_owned()
        };
        Declared { id, about: reader.about.take(), draft }
    };
    rendered.iter().enumerate().map(declared).collect()
}

struct Reader<'a> {
    application: &'a Object,
    context: &'a Context<'a>,
    about: RefCell<About>,
    /// Why a file of values is out of reach.
    skipped: RefCell<Option<Error>>,
}

/// What Argo CD renders a folder with.
#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Helm,
    Kustomize,
    Directory,
    Trueup,
}

impl Reader<'_> {
    fn tree(&self) -> &Tree {
        &self.context.repository.tree
    }

    /// Notes a file or a folder whose change is a change of the release.
    fn add_input(&self, path: PathBuf) {
        self.about.borrow_mut().inputs.paths.push(path);
    }

    fn release(&self, source: &Json) -> Result<Draft, Unresolved> {
        if !source["repoURL"].is_string() {
            return Err(Error::new("its source has no repoURL").into());
        }
        let mut base = Overrides {
            name: Some(self.application.name().to_owned()),
            namespace: self.application.body["spec"]["destination"]["namespace"].as_str().map(str::to_owned),
            target: Some(Target::Argocd),
            dependency_update: Some(true),
            ..Overrides::default()
        };
        let own = if is_remote(source) {
            base = remote(source).over(base);
            self.about.borrow_mut().declaration.source = source_of(&Draft::from(base.clone()).into());
            self.chart(source, named_tool(source)?.unwrap_or(Tool::Helm), None)?
        } else {
            let location = self.locate(source, source["path"].text())?;
            let folder = self.folder(source, &location)?;
            base.source = Some(dotted(&folder));
            self.local(&self.with_overrides(source, &folder)?, &folder, &location)?
        };
        Ok(own.over(Draft { overrides: base, ..Draft::default() }))
    }

    fn locate(&self, source: &Json, path: &str) -> Result<Location, Unresolved> {
        let location = self.context.repository.locate(
            source["repoURL"].text(),
            &source["targetRevision"].scalar(),
            path,
        )?;
        self.about.borrow_mut().notes.extend(location.note.clone());
        Ok(location)
    }

    fn folder(&self, source: &Json, location: &Location) -> Result<PathBuf> {
        let (path, mut about) = (source["path"].text(), self.about.borrow_mut());
        let folder = location.path(path)?;
        if location.root == self.context.repository.root {
            about.declaration.source = dotted(&folder).display().to_string();
        }
        if !self.tree().is_folder(&folder) || clean(Path::new(path)).starts_with("..") {
            let error = Error::new(format!("the source's folder {path} does not exist"));
            return Err(error.note(
                "if it is in another repository, give that one's folder under `repositories` in the settings",
            ));
        }
        Ok(folder)
    }

    /// The source with the files merged in that Argo CD looks for in its folder. The Image Updater writes one.
    fn with_overrides(&self, source: &Json, folder: &Path) -> Result<Json> {
        let (mut merged, name) = (source.clone(), self.application.name());
        let namespace = self.application.body["metadata"]["namespace"].text();
        // An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
        let own = [format!("-{namespace}_{name}"), format!("-{name}")]
            .map(|end| format!(".argocd-source{end}.yaml"));
        let names = self.context.repository.names_in(folder);
        let own = own.iter().find_map(|name| names.get(name));
        for file in names.get(".argocd-source.yaml").into_iter().chain(own).map(|name| folder.join(name)) {
            self.add_input(file.clone());
            match self.tree().json(&file)? {
                Json::Null => {}
                patch @ Json::Object(_) => json_patch::merge(&mut merged, &patch),
                _ => {
                    return Err(
                        Error::new("this must be a map, as an Application's source is").at(file.display(), 1)
                    );
                }
            }
        }
        // These files cannot move the source.
        for field in ["chart", "path", "repoURL", "targetRevision"] {
            merged[field] = source[field].clone();
        }
        Ok(merged)
    }

    fn local(&self, source: &Json, folder: &Path, location: &Location) -> Result<Draft, Unresolved> {
        let names = self.context.repository.names_in(folder);
        let (tree, has) = (self.tree(), |name: &str| names.contains(name));
        let tool = named_tool(source).inspect_err(|_| self.add_input(folder.to_owned()))?;
        let tool = match tool {
            Some(tool) => tool,
            None if KUSTOMIZATIONS.into_iter().any(has) => Tool::Kustomize,
            None if has("Chart.yaml") => Tool::Helm,
            None if has("templates") && tree.is_folder(&folder.join("values")) => Tool::Trueup,
            None => Tool::Directory,
        };
        if tool == Tool::Directory {
            return self.directory(source, folder);
        }
        self.add_input(folder.to_owned());
        match tool {
            Tool::Kustomize => Ok(self.kustomization(source, folder, location)?),
            _ => Ok(self.chart(source, tool, Some(location))?),
        }
    }

    fn directory(&self, source: &Json, folder: &Path) -> Result<Draft, Unresolved> {
        let files = directory::files(folder, &source["directory"], self.tree());
        self.about.borrow_mut().inputs.add(&files);
        if files.iter().any(|file| file.extension().is_some_and(|ending| ending == "jsonnet")) {
            self.add_input(folder.to_owned());
            let reason = Error::new("its folder holds Jsonnet, which trueup does not run");
            return Err(Unresolved::Skipped(reason.note(PIPE)));
        }
        let allows_empty = self.application.body["spec"]["syncPolicy"]["automated"]["allowEmpty"] == true;
        if files.is_empty() && self.context.reading.is_real() && !allows_empty {
            // An empty render would have an engine prune everything.
            return Err(Error::new(format!("{} holds no manifests", dotted(folder).display())).into());
        }
        Ok(Draft { input: Some(Input::Files(files)), ..Draft::default() })
    }

    fn kustomization(&self, source: &Json, folder: &Path, location: &Location) -> Result<Draft> {
        let (block, tree) = (&source["kustomize"], self.tree());
        let file = tree
            .kustomization_in(folder)
            .ok_or_else(|| format!("{} has no kustomization", dotted(folder).display()))?;
        for component in block["components"].items() {
            let path = location.path(&format!("{}/{}", source["path"].text(), component.text()))?;
            self.add_input(path);
        }
        let body = kustomize_source::edited(tree.json(&file)?, block, folder, tree, &|name| {
            self.variable(source, name)
        })?;
        let declaration = &self.about.borrow().declaration;
        let inline = Inline { body, file: declaration.file.clone(), line: declaration.line.number() };
        let overrides = Overrides {
            // The server's `kustomize.buildOptions` decide this, and what it refuses it will say itself.
            load_restrictor: Some(Restrictor::None),
            kube_version: block["kubeVersion"].as_str().map(str::to_owned),
            api_versions: block["apiVersions"].items().iter().map(Fields::scalar).collect(),
            ..Overrides::default()
        };
        Ok(Draft { kustomization: Some(inline), ..overrides.into() })
    }

    /// `home` is where the source itself is, unless it is downloaded.
    fn chart(&self, source: &Json, tool: Tool, home: Option<&Location>) -> Result<Draft> {
        let locate = |file: &str| {
            let (location, path) = match (reference_in(file), home) {
                (Some((name, path)), _) => (self.referred(name, path)?, path.to_owned()),
                (None, Some(home)) if file.starts_with('/') => (home.clone(), file.to_owned()),
                (None, Some(home)) => (home.clone(), format!("{}/{file}", source["path"].text())),
                (None, None) => return Ok(None),
            };
            let start = location.path(fixed_start(&path))?;
            if fixed_start(&path) == path {
                self.add_input(start);
            }
            Ok(Some(clean(location.root.join(path.trim_start_matches('/')))))
        };
        let helm =
            HelmSource { locate: &locate, variable: &|name| self.variable(source, name), tree: self.tree() };
        match tool {
            Tool::Trueup => plugin_options(&source["plugin"]["parameters"], &helm),
            _ => helm.options(&source["helm"]),
        }
    }

    fn referred(&self, name: &str, path: &str) -> Result<Location> {
        let other = sources_of(self.application).iter().find(|other| other["ref"] == name);
        let other = other.ok_or_else(|| format!("no source has `ref: {name}`"))?;
        self.locate(other, first_step(path)).map_err(|problem| match problem {
            Unresolved::Skipped(reason) => self.skipped.borrow_mut().insert(reason).clone(),
            Unresolved::Failed(error) | Unresolved::Idle(error) => error,
        })
    }

    fn variable(&self, source: &Json, name: &str) -> Option<String> {
        let spec = &self.application.body["spec"];
        match name.strip_prefix("ARGOCD_APP_") {
            Some("NAME") => Some(self.application.name().to_owned()),
            Some("NAMESPACE") => Some(spec["destination"]["namespace"].scalar()),
            Some("PROJECT_NAME") => Some(spec["project"].scalar()),
            Some("SOURCE_PATH") => Some(source["path"].scalar()),
            Some("SOURCE_REPO_URL") => Some(source["repoURL"].scalar()),
            Some("SOURCE_TARGET_REVISION") => Some(source["targetRevision"].scalar()),
            _ if name.starts_with("ARGOCD_") || name.starts_with("KUBE_") => {
                self.context.variables.get(name).cloned()
            }
            // Argo CD has no other variable, and fills in nothing.
            _ => Some(String::new()),
        }
    }
}

const PIPE: &str = "to check it, pipe its manifests in: argocd app manifests NAME | trueup lint -";

/// The tool whose block the source has. An empty block counts for nothing.
fn named_tool(source: &Json) -> Result<Option<Tool>, Unresolved> {
    fn says_anything(block: &Json) -> bool {
        match block {
            Json::Object(fields) => fields.values().any(says_anything),
            other => ![Json::Null, json!(false), json!(""), json!([])].contains(other),
        }
    }
    if source["plugin"].is_object() {
        let name = source["plugin"]["name"].text();
        if name.starts_with("trueup") {
            return Ok(Some(Tool::Trueup));
        }
        let plugin = if name.is_empty() { "a plugin".to_owned() } else { format!("the plugin {name}") };
        return Err(Unresolved::Skipped(Error::new(format!("Argo CD renders it with {plugin}")).note(PIPE)));
    }
    let blocks = [("helm", Tool::Helm), ("kustomize", Tool::Kustomize), ("directory", Tool::Directory)];
    match Vec::from_iter(blocks.into_iter().filter(|(field, _)| says_anything(&source[field])))[..] {
        [] => Ok(None),
        [(_, tool)] => Ok(Some(tool)),
        [(one, _), (other, _), ..] => {
            Err(Error::new(format!("its source has both `{one}` and `{other}`, and Argo CD takes one"))
                .into())
        }
    }
}

/// Argo CD writes a registry with no scheme.
fn remote(source: &Json) -> Overrides {
    let (url, chart) = (source["repoURL"].text(), source["chart"].text());
    let url = if url.contains("://") { url.to_owned() } else { format!("oci://{url}") };
    let (repo, name) = if chart.is_empty() { (None, url) } else { (Some(url), chart.to_owned()) };
    Overrides {
        repo,
        source: Some(name.into()),
        version: Some(source["targetRevision"].scalar()),
        ..Overrides::default()
    }
}
