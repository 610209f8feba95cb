//! Stages as folders, each with a Flux Kustomization that waits for the one before.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::Placed;
use super::jobs::fitted;
use crate::error::Result;
use crate::manifest::{Phase, Section, remove};
use crate::output::{Files, add_file, file_name};
use crate::rules::Stage;
use crate::yaml::write_json;

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Flux")]
pub struct FluxOptions {
    /// The Flux source that holds the output
    #[arg(long, value_name = "KIND/NAME", default_value = "GitRepository/flux-system", value_parser = kind_and_name)]
    pub flux_source: (String, String),
    /// The namespace of that source and of the Kustomizations
    #[arg(long, value_name = "NAMESPACE", default_value = "flux-system")]
    pub flux_namespace: String,
    /// The output folder's path within that source [default: its path in its Git repository]
    #[arg(long, value_name = "PATH")]
    pub flux_path: Option<String>,
}

impl Default for FluxOptions {
    fn default() -> Self {
        Self {
            flux_source: ("GitRepository".to_owned(), "flux-system".to_owned()),
            flux_namespace: "flux-system".to_owned(),
            flux_path: None,
        }
    }
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('/').map(|(kind, name)| (kind.to_owned(), name.to_owned())).ok_or("expected KIND/NAME")
}

pub fn prepare(placed: &mut [Placed]) -> Result<()> {
    for placed in placed {
        let object = &mut placed.object;
        object.pin_namespace(&placed.identity.namespace)?;
        if object.runs_once() && (object.is_hook() || placed.index.is_none()) {
            // Flux would run it again each time the TTL removed it, and could not change its template.
            let ttl = "/spec/ttlSecondsAfterFinished";
            object.patch(&Vec::from_iter(object.body.pointer(ttl).map(|_| remove(ttl))))?;
            object.annotate(&[("kustomize.toolkit.fluxcd.io/force", Some("enabled"))])?;
        }
        placed.moved = placed.stage > Stage::WithBackend;
    }
    Ok(())
}

const STAGES: [&str; 9] = [
    "definitions",
    "bootstrap",
    "pre-install",
    "install",
    "webhooks",
    "gate",
    "intercepted",
    "late-webhooks",
    "post-install",
];

/// A stage's position, and for hooks their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step(usize, i64);

impl Step {
    fn of(placed: &Placed, backends: Option<Step>) -> Self {
        let named = |name: &str, weight: i64| {
            Step(STAGES.iter().position(|stage| *stage == name).unwrap_or_default(), weight)
        };
        let object = &placed.object;
        match (placed.stage, object.phase()) {
            _ if object.is("Namespace") || object.origin.section == Section::Definitions => {
                named("definitions", 0)
            }
            (Stage::Bootstrap, _) => named("bootstrap", 0),
            (Stage::WithBackend, _) => backends.unwrap_or(named("install", 0)),
            (Stage::Webhooks, _) => named("webhooks", 0)
                .max(backends.map_or(Step(0, 0), |Step(stage, weight)| Step(stage, weight + 1))),
            (Stage::Gate, _) => named("gate", 0),
            (Stage::Intercepted, _) => named("intercepted", 0),
            (Stage::LateWebhooks, _) => named("late-webhooks", 0),
            (_, Phase::Before) => named("pre-install", object.wave()),
            (_, Phase::After) => named("post-install", object.wave()),
            _ => named("install", 0),
        }
    }

    fn folder(self) -> String {
        match self.1 {
            0 => STAGES[self.0].to_owned(),
            weight => format!("{}-{}", STAGES[self.0], weight.to_string().replace('-', "minus")),
        }
    }

    fn parse(folder: &str) -> Option<Self> {
        STAGES.iter().enumerate().find_map(|(position, stage)| match folder.strip_prefix(stage)? {
            "" => Some(Step(position, 0)),
            weight => Some(Step(position, weight.strip_prefix('-')?.replace("minus", "-").parse().ok()?)),
        })
    }
}

/// `previous` are the paths of the last render. Flux prunes what leaves a folder before a later one can claim it,
/// so an object never moves to a later stage than it had, and a stage that has become empty stays.
pub fn flux_files(
    placed: &[Placed],
    release: &str,
    home: &str,
    previous: &BTreeSet<String>,
    options: &FluxOptions,
    path: &str,
) -> Files {
    let previous: Vec<(Step, &str)> = previous
        .iter()
        .filter_map(|path| path.split_once('/'))
        .filter_map(|(folder, name)| Some((Step::parse(folder)?, name)))
        .collect();
    let mut stages: BTreeMap<Step, Files> = previous.iter().map(|(step, _)| (*step, Files::new())).collect();
    let was_in: BTreeMap<&str, Step> = previous.iter().map(|(step, name)| (*name, *step)).collect();
    let by_index: BTreeMap<usize, Step> =
        placed.iter().filter_map(|placed| Some((placed.index?, Step::of(placed, None)))).collect();
    for placed in placed {
        let step = Step::of(
            placed,
            placed.facts.backends.iter().filter_map(|backend| by_index.get(backend)).max().copied(),
        );
        let name = file_name(&placed.identity, home);
        // The gate must wait in its own stage, and a Job holds nothing that could be lost.
        let step = was_in
            .get(name.as_str())
            .filter(|_| !placed.object.runs_once())
            .map_or(step, |before| step.min(*before));
        let files = stages.entry(step).or_default();
        // Kustomize refuses a second object of one name, and of the two the last would have counted.
        files.remove(&name);
        add_file(files, name, placed);
    }
    let (mut files, mut chain, mut before) = (Files::new(), String::new(), None);
    for (step, objects) in stages {
        let (folder, name) = (step.folder(), name_prefix(home, release) + &step.folder());
        files.insert(format!("{folder}/kustomization.yaml"), listing(objects.keys()));
        files.extend(objects.into_iter().map(|(file, text)| (format!("{folder}/{file}"), text)));
        chain.extend([
            "---\n",
            &write_json(&kustomization(&name, &format!("{path}/{folder}"), before, options)),
        ]);
        before = Some(name);
    }
    files.insert("kustomization.yaml".to_owned(), listing(&["stages.yaml".to_owned()]));
    files.insert("stages.yaml".to_owned(), chain);
    files
}

/// The name becomes a label's value, which leaves 63 characters with the longest stage.
fn name_prefix(home: &str, release: &str) -> String {
    fitted(&format!("{home}-{release}"), 38) + "-"
}

/// Whether a Kustomization's name is that of one of a release's stages.
pub fn is_stage_of(name: &str, home: &str, release: &str) -> bool {
    name.strip_prefix(&name_prefix(home, release)).and_then(Step::parse).is_some()
}

fn listing<'a>(resources: impl IntoIterator<Item = &'a String>) -> String {
    write_json(
        &json!({ "apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": Vec::from_iter(resources) }),
    )
}

fn kustomization(name: &str, path: &str, before: Option<String>, options: &FluxOptions) -> Json {
    let (kind, source) = &options.flux_source;
    let mut spec = json!({
        "sourceRef": { "kind": kind, "name": source },
        "path": path,
        "interval": "10m",
        "retryInterval": "30s",
        "timeout": "10m",
        "prune": true,
        "wait": true,
        // Should a stage vanish all the same, its objects must not go with it.
        "deletionPolicy": "Orphan",
    });
    before.into_iter().for_each(|before| spec["dependsOn"] = json!([{ "name": before }]));
    json!({ "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": { "name": name, "namespace": options.flux_namespace }, "spec": spec })
}
