//! The app that Argo CD's variables describe to a config management plugin.

use std::path::{Component, Path, PathBuf};

use super::{HelmSource, plugin_options};
use crate::engine::Target;
use crate::environment::variable;
use crate::error::{Doing, Result};
use crate::fetch::RemoteOptions;
use crate::fleet::tree::Tree;
use crate::fleet::{Fleet, Reading, Search};
use crate::settings::{Draft, Merge, Overrides, Settings};

/// Only Argo CD's build environment is the tenant's to see.
fn tenant_variable(name: &str) -> Option<String> {
    let is_public = ["ARGOCD_APP_", "ARGOCD_ENV_"].iter().any(|start| name.starts_with(start))
        || ["KUBE_VERSION", "KUBE_API_VERSIONS"].contains(&name);
    Some(if is_public { variable(name).unwrap_or_default() } else { String::new() })
}

/// The working directory is the app's path within a copy of the repository.
pub fn repository_root() -> Result<PathBuf> {
    let here = Path::new(".").canonicalize().doing("cannot find the current folder")?;
    let path =
        crate::gotemplate::functions::clean_path(&variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default());
    let steps: PathBuf = Path::new(&path).components().filter(|step| *step != Component::CurDir).collect();
    let root = if steps.is_relative() && here.ends_with(&steps) {
        here.ancestors().nth(steps.components().count())
    } else {
        // With `manifest-generate-paths`, the sidecar unpacks only a part of the repository into its own folder.
        here.ancestors()
            .filter(|folder| folder.parent().is_some_and(|above| above.ends_with("_cmp_server")))
            .last()
    };
    Ok(root.unwrap_or(&here).to_owned())
}

pub fn app(root: &Path) -> Result<Draft> {
    let locate = |file: &str| match file.strip_prefix('/') {
        Some(from_root) => Ok(Some(root.join(from_root.trim_start_matches('/')))),
        None => Ok(Some(Path::new(".").join(file))),
    };
    let parameters = match variable("ARGOCD_APP_PARAMETERS") {
        Some(json) => serde_json::from_str(&json).doing("ARGOCD_APP_PARAMETERS is not JSON")?,
        None => serde_json::Value::Null,
    };
    let given = plugin_options(
        &parameters,
        &HelmSource { locate: &locate, variable: &tenant_variable, tree: &Tree::default() },
    )?;
    let mut app = Overrides {
        // An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
        name: variable("ARGOCD_APP_NAME").and_then(|name| Some(name.rsplit('_').next()?.to_owned())),
        namespace: variable("ARGOCD_APP_NAMESPACE"),
        kube_version: variable("KUBE_VERSION"),
        source: Some(".".into()),
        dependency_update: Some(true),
        ..Overrides::default()
    };
    if given.overrides.api_versions.is_empty() {
        let served = variable("KUBE_API_VERSIONS").unwrap_or_default();
        app.api_versions = served.split_terminator(',').map(str::to_owned).collect();
    }
    Ok(given.over(app.into()))
}

/// The app itself, or the releases that the settings in its folder list.
pub fn releases(mut app: Draft, settings: &Settings, remote: &RemoteOptions) -> Result<Fleet> {
    let search = Search::new(Reading::Apply, remote);
    app.overrides.target = Some(Target::Argocd);
    if settings.releases.is_empty() || Path::new("Chart.yaml").exists() || Path::new("templates").is_dir() {
        return search.run(settings, &app);
    }
    app.overrides.name = None;
    app.overrides.source = None;
    let destination = app.overrides.namespace.take();
    let mut fleet = search.run(settings, &app)?;
    for spec in fleet.members.iter_mut().flat_map(|member| &mut member.spec) {
        spec.namespace = spec.namespace.take().or(destination.clone());
    }
    Ok(fleet)
}
