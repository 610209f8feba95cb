//! The Applications of an ApplicationSet.

mod generators;
mod template;

use std::path::PathBuf;

use foldhash::HashSet;
use generators::{Generators, kind_of};
use serde_json::{Value as Json, json};
use template::{Parameters, Syntax};

use super::clusters::Cluster;
use crate::error::{Error, Result};
use crate::fleet::declared::Unresolved;
use crate::fleet::repository::Repository;
use crate::manifest::{Fields, Object};
use crate::yaml;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

#[derive(Default)]
pub struct Expansion {
    pub applications: Vec<Object>,
    /// Why there may be more. One generator that fails hides no other.
    pub problems: Vec<Unresolved>,
    /// The files that gave parameters.
    pub read: Vec<PathBuf>,
}

pub fn expand(set: &Object, repository: &Repository<'_>, clusters: &[Cluster]) -> Expansion {
    let (spec, mut expansion, mut names) = (&set.body["spec"], Expansion::default(), HashSet::default());
    let syntax = Syntax::of(spec);
    let generators = Generators {
        syntax: &syntax,
        repository,
        clusters,
        used_clusters: false.into(),
        read: Vec::new().into(),
    };
    for generator in spec["generators"].items() {
        let mut template = kind_of(generator).map(|(_, own)| own["template"].clone()).unwrap_or_default();
        complete(&mut template, &spec["template"]);
        let all = generators.run(generator).unwrap_or_else(|problem| {
            expansion.problems.push(problem);
            Vec::new()
        });
        for parameters in all {
            match application(set, &template, &syntax, &parameters) {
                Ok(made) if names.insert(made.name().to_owned()) => expansion.applications.push(made),
                Ok(made) => {
                    expansion.problems.push(Error::new(format!("it gives {made} more than once")).into())
                }
                Err(error) => expansion.problems.push(error.into()),
            }
        }
    }
    if generators.used_clusters.get() && clusters.is_empty() {
        let reason =
            Error::new("it selects among Argo CD's clusters, and the repository holds no cluster Secret");
        expansion.problems.push(Unresolved::Skipped(reason.note("give the clusters with --clusters FILE")));
    } else if expansion.applications.is_empty() && expansion.problems.is_empty() {
        expansion.problems.push(Unresolved::Idle(Error::new("its generators give no Application")));
    }
    Expansion { read: generators.read.take(), ..expansion }
}

/// Fills in what a generator's own template leaves empty.
fn complete(own: &mut Json, base: &Json) {
    match (&*own, base) {
        (Json::Object(_), Json::Object(fields)) => {
            fields.iter().for_each(|(key, value)| complete(&mut own[key], value))
        }
        (Json::Null | Json::Bool(false), _) => *own = base.clone(),
        _ if *own == "" || *own == json!([]) => *own = base.clone(),
        _ => {}
    }
}

fn check_complete(application: &Json) -> Result<()> {
    if !application["metadata"]["name"].is_string() || !application["spec"].is_object() {
        return Err(Error::new("its template gives an Application with no name or no spec"));
    }
    Ok(())
}

fn application(set: &Object, template: &Json, syntax: &Syntax, parameters: &Parameters) -> Result<Object> {
    let spec = &set.body["spec"];
    let has_parameters = parameters.fields.entries().next().is_some();
    let filled = if has_parameters { syntax.fill_all(template, parameters)? } else { template.clone() };
    let mut body = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": filled["metadata"], "spec": filled["spec"],
    });
    check_complete(&body)?;
    if spec["syncPolicy"]["preserveResourcesOnDeletion"] != true
        && body["metadata"]["finalizers"].items().is_empty()
    {
        body["metadata"]["finalizers"] = json!([FINALIZER]);
    }
    if let Some(patch) = spec["templatePatch"].as_str() {
        let patch = match yaml::read_first(&syntax.fill(patch, parameters)?).map(yaml::Node::into_json) {
            Ok(Json::Null) => json!({}),
            Ok(patch @ Json::Object(_)) => patch,
            _ => return Err("its templatePatch does not give a map in YAML".into()),
        };
        let (project, finalizers) = (body["spec"]["project"].clone(), body["metadata"]["finalizers"].clone());
        json_patch::merge(&mut body, &patch);
        check_complete(&body)?;
        // No patch moves an Application to another project, and only its finalizers are a list that merges.
        body["spec"]["project"] = project;
        if let Json::Array(added) = &patch["metadata"]["finalizers"] {
            let kept = finalizers.items().iter().filter(|finalizer| !added.contains(finalizer));
            body["metadata"]["finalizers"] = added.iter().chain(kept).cloned().collect();
        }
    }
    body["metadata"]["namespace"] = set.body["metadata"]["namespace"].clone();
    Ok(Object::new(
        yaml::write_json(&body),
        body,
        set.origin.pinned(set.text.find("kind:").unwrap_or_default()),
    ))
}
