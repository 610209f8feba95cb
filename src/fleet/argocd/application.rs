//! The releases of an Application.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::{HelmSource, plugin_options};
use crate::engine::Target;
use crate::error::{Error, Result};
use crate::fleet::Declared;
use crate::fleet::repository::Repository;
use crate::manifest::{Fields, Object};
use crate::settings::{Draft, Merge, Overrides};

pub(in crate::fleet) fn releases(
    path: &Path,
    repository: &Repository,
    notes: &mut Vec<String>,
) -> Result<Vec<Declared>> {
    let mut found = Vec::new();
    for application in Repository::declared(path, "argoproj.io", "Application")? {
        let spec = &application.body["spec"];
        let sources = if spec["sources"].items().is_empty() {
            std::slice::from_ref(&spec["source"])
        } else {
            spec["sources"].items()
        };
        let rendered: Vec<&Json> = sources
            .iter()
            .filter(|source| {
                source["ref"].is_null() || ["path", "chart"].iter().any(|key| !source[key].is_null())
            })
            .collect();
        for (source, number) in rendered.iter().zip(1..) {
            let id = if rendered.len() > 1 {
                format!("{}-{number}", application.name())
            } else {
                application.name().to_owned()
            };
            match release(&application, source, sources, repository) {
                Ok(Some(draft)) => found.push(Declared { id, draft: Ok(draft) }),
                Ok(None) => notes.push(format!(
                    "passed over {}/{id}, which is no chart, package or plain folder of manifests",
                    application.kind()
                )),
                Err(error) => {
                    let error = error.at(&application.origin.path, application.line("/spec"));
                    found.push(Declared { id, draft: Err(error) });
                }
            }
        }
    }
    Ok(found)
}

fn release(
    application: &Object,
    source: &Json,
    sources: &[Json],
    repository: &Repository,
) -> Result<Option<Draft>> {
    let is_ours = source["plugin"]["name"].text().starts_with("trueup");
    if application.kind() != "Application"
        || source["kustomize"].is_object()
        || (source["plugin"].is_object() && !is_ours)
    {
        return Ok(None);
    }
    let (url, spec) = (source["repoURL"].text(), &application.body["spec"]);
    let is_remote = source["chart"].is_string() || url.starts_with("oci://");
    let mut base = if is_remote {
        remote(source)
    } else {
        Overrides { source: Some(local(source, repository)?), ..Overrides::default() }
    };
    if base
        .source
        .as_ref()
        .is_some_and(|folder| !is_remote && !is_ours && !is_rendered_alike(folder, &source["directory"]))
    {
        return Ok(None);
    }
    let locate = |file: &str| match file.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
        Some((name, path)) => {
            let other = sources
                .iter()
                .find(|other| other["ref"] == name)
                .ok_or_else(|| format!("no source has `ref: {name}`"))?;
            repository.locate(other["repoURL"].text(), path).map(Some)
        }
        None if is_remote => Ok(None),
        None => {
            repository.locate(url, &Path::new(source["path"].text()).join(file).to_string_lossy()).map(Some)
        }
    };
    let variable = |name: &str| match name.strip_prefix("ARGOCD_APP_") {
        Some("NAME") => Some(application.name().to_owned()),
        Some("NAMESPACE") => Some(spec["destination"]["namespace"].scalar()),
        Some("PROJECT_NAME") => Some(spec["project"].scalar()),
        Some("SOURCE_PATH") => Some(source["path"].scalar()),
        Some("SOURCE_REPO_URL") => Some(url.to_owned()),
        Some("SOURCE_TARGET_REVISION") => Some(source["targetRevision"].scalar()),
        _ if name.starts_with("ARGOCD_") || name.starts_with("KUBE_") => None,
        // Argo CD has no other variable, and fills in nothing.
        _ => Some(String::new()),
    };
    let helm = HelmSource { locate: &locate, variable: &variable };
    let own = if is_ours {
        plugin_options(&source["plugin"]["parameters"], &helm)?
    } else {
        helm.options(&source["helm"])?
    };
    base.name = Some(application.name().to_owned());
    base.namespace = spec["destination"]["namespace"].as_str().map(str::to_owned);
    (base.target, base.dependency_update) = (Some(Target::Argocd), Some(true));
    Ok(Some(own.over(Draft { overrides: base, ..Draft::default() })))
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

fn local(source: &Json, repository: &Repository) -> Result<PathBuf> {
    let folder = repository.locate(source["repoURL"].text(), source["path"].text())?;
    if source["repoURL"].is_null() || !folder.is_dir() {
        let error = Error::new(format!("the source's folder {} does not exist", folder.display()));
        return Err(error.note(
            "if it is in another repository, give that one's folder under `repositories` in the settings",
        ));
    }
    Ok(folder)
}

/// trueup reads a folder of manifests whole, so it must be one that Argo CD does.
fn is_rendered_alike(folder: &Path, directory: &Json) -> bool {
    let entries = || folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_special = |path: PathBuf| {
        path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("kustomization"))
            || path.extension().is_some_and(|ending| ending == "jsonnet")
            || (path.is_dir() && directory["recurse"] != true)
    };
    folder.join("Chart.yaml").exists()
        || !(entries().any(is_special) || ["include", "exclude"].iter().any(|key| !directory[key].is_null()))
}
