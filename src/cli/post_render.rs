//! `trueup post-render`: a filter for Helm and Kustomize.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::delivery::Delivery;
use super::inputs::{Inputs, Needs, home_namespace};
use super::release::ReleaseArguments;
use super::{Failure, print, print_objects};
use crate::engine::{Placed, Target};
use crate::error::{Doing, Error, Result};
use crate::manifest::Object;
use crate::rules::Subject;
use crate::settings::Options;
use crate::source::{self, text};
use crate::yaml;

pub const EXAMPLES: &str = "Examples:
  helm install app ./chart --post-renderer trueup --post-renderer-args app          # Helm 4
  helm install app ./chart --post-renderer deploy/helm/trueup-post-render           # Helm 3
  helm template app ./chart | trueup post-render app -n apps --render-sensitive     # to see why it fails

It reads standard input, so it takes a NAME and no SOURCE.";

/// Helm 4 marks each manifest that it hands over.
const FILE_NAME_MARK: &str = "postrenderer.helm.sh/postrender-filename";

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Helm3,
    Helm4,
    Kustomize,
}

pub fn run(arguments: &ReleaseArguments) -> Result<(), Failure> {
    if arguments.second.is_some() {
        return Err(Error::new("post-render reads standard input, and takes no SOURCE").into());
    }
    let input = text::read_bytes(Path::new("-"))?;
    let mut objects = source::parse_manifests(text::as_text(&input, "<stdin>")?, "<stdin>")?;
    let (caller, configured) = recognise(&mut objects)?;
    let name = arguments.first.as_ref().map(|name| name.to_string_lossy().into_owned());
    let flags = Options { name, source: Some("-".into()), ..arguments.options.clone() }
        .settle(Path::new(""))
        .over(configured);
    let options = arguments.settings()?.releases(&flags, &mut Vec::new())?.remove(0);
    let mut options = options.over(evident(&objects, caller));
    let request = Inputs::gather(arguments, &options, Needs::Nothing)?.request;
    let (release, policy) = (source::of_manifests(objects, &request)?, options.policy());
    let is_under_helm_3 = caller == Caller::Helm3 && options.target() == Target::Helm;
    if is_under_helm_3 {
        // A Job would start only after Helm 3 has deleted the Secret that it is to protect.
        options.job_image = None;
        if let Some(mut refusal) = delivery(&options).refusal(&Subject::new(&release, &policy)) {
            refusal.notes[0] =
                "Helm 3 takes no hook from a post-renderer, so no Job can deliver it".to_owned();
            return Err(Failure::Refused(vec![refusal]));
        }
        // It installs in the order in which it gets the manifests.
        options.target = Some(Target::Kubectl);
    }
    let policy = crate::rules::Policy { ignores_hooks: policy.ignores_hooks, ..options.policy() };
    let arranged = delivery(&options).arrange(release, &policy, true, |_| ())?;
    if options.name.is_none() && arranged.placed.iter().any(|placed| placed.index.is_none()) {
        return Err(Error::new(
            "cannot tell the release's name, which its hooks and Jobs need; pass it as the first argument",
        )
        .into());
    }
    match caller {
        Caller::Kustomize => print(&resource_list(&arranged.placed)?)?,
        _ => print_objects(&arranged.placed)?,
    }
    arguments.tell(&arranged.notes);
    std::mem::forget(arranged);
    Ok(())
}

fn delivery(options: &Options) -> Delivery<'_> {
    let words = vec![options.name.clone().unwrap_or("<NAME>".to_owned()), "<CHART and its flags>".to_owned()];
    Delivery { options, words, is_sensitive: options.render_sensitive == Some(true) }
}

/// Also returns the options in the `spec` of a Kustomize function's configuration.
fn recognise(objects: &mut Vec<Object>) -> Result<(Caller, Options)> {
    let list = objects.first().and_then(|first| match &first.list {
        Some(list) => (list.kind == "ResourceList").then(|| list.text.clone()),
        None => (first.kind() == "ResourceList").then(|| first.text.clone()),
    });
    let Some(list) = list else {
        let is_marked = objects.iter().any(|object| {
            object.annotations().get(FILE_NAME_MARK).is_some()
                || object.list.as_ref().is_some_and(|list| list.text.contains(FILE_NAME_MARK))
        });
        return Ok((if is_marked { Caller::Helm4 } else { Caller::Helm3 }, Options::default()));
    };
    objects.retain(|object| object.kind() != "ResourceList");
    let list =
        yaml::Reader::new(&list).hollowing("items").next_document().doing("cannot read the ResourceList")?;
    let spec = list.map(|list| list.root.into_json()["functionConfig"]["spec"].take()).unwrap_or_default();
    let options: Option<Options> = serde_json::from_value(spec).doing("the function's spec is not valid")?;
    Ok((Caller::Kustomize, options.unwrap_or_default().settle(Path::new(""))))
}

/// What the caller does not pass, where all objects that tell agree on it.
fn evident(objects: &[Object], caller: Caller) -> Options {
    let agreed = |field: fn(&Object) -> &Json| {
        let told: BTreeSet<&str> = objects.iter().filter_map(|object| field(object).as_str()).collect();
        told.first().filter(|_| told.len() == 1).map(|text| text.to_string())
    };
    Options {
        name: agreed(|object| &object.labels()["app.kubernetes.io/instance"]),
        namespace: home_namespace()
            .or_else(|| agreed(|object| &object.body["metadata"]["namespace"]))
            .or_else(|| agreed(|object| &object.body["webhooks"][0]["clientConfig"]["service"]["namespace"])),
        target: (caller != Caller::Kustomize).then_some(Target::Helm),
        ..Options::default()
    }
}

fn resource_list(placed: &[Placed]) -> Result<String> {
    let items =
        placed.iter().map(|placed| Ok(placed.object.whole()?.into_owned())).collect::<Result<Json>>()?;
    let mut list = json!({ "apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList" });
    list["items"] = items;
    Ok(yaml::write_json(&list))
}
