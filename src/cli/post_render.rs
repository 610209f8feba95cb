//! `trueup post-render`: a filter for Helm and Kustomize.

use std::io::Write;

use serde_json::{Value as Json, json};

use super::release::ReleaseArguments;
use super::{print, print_objects};
use crate::engine::{Placed, Target};
use crate::error::{Doing, Error, Failure, Result};
use crate::fleet::Shape;
use crate::pipeline::{self, Invocation, Purpose, home_namespace};
use crate::settings::{Draft, Input, Merge, Overrides, ReleaseSpec};
use crate::source::handover::{Handover, Sender};
use crate::{report, yaml};

pub const EXAMPLES: &str = "Examples:
  helm install app ./chart --post-renderer trueup --post-renderer-args app          # Helm 4
  helm install app ./chart --post-renderer deploy/helm/trueup-post-render           # Helm 3
  helm template app ./chart | trueup post-render app -n apps --render-sensitive     # to see why it fails

It reads standard input, so it takes a NAME and no SOURCE.";

pub fn run(arguments: &ReleaseArguments) -> Result<(), Failure> {
    if arguments.second.is_some() {
        return Err(Error::new("post-render reads standard input, and takes no SOURCE").into());
    }
    let handover = Handover::from_standard_input()?;
    let sender = handover.sender;
    let outcome = filter(arguments, handover);
    if let (Err(failure), Sender::Helm4) = (&outcome, sender) {
        tell_past_helm(failure);
    }
    outcome
}

/// Helm 4 discards what a post-renderer says, so the reason goes to where Helm's own messages go.
fn tell_past_helm(failure: &Failure) {
    let (label, errors) = match failure {
        Failure::Refused(reasons) => ("refused", &reasons[..]),
        Failure::Error(error) => ("error", std::slice::from_ref(error)),
        _ => return,
    };
    #[cfg(target_os = "linux")]
    let path = format!("/proc/{}/fd/2", std::os::unix::process::parent_id());
    #[cfg(not(target_os = "linux"))]
    let path = if cfg!(windows) { "CONOUT$" } else { "/dev/tty" };
    if let Ok(out) = std::fs::OpenOptions::new().append(true).open(path) {
        let mut out = anstream::AutoStream::auto(out);
        errors.iter().for_each(|error| drop(writeln!(out, "{}", report::diagnostic(label, error))));
    }
}

/// Whether an object that trueup has made or changed only works if the release's namespace is known.
fn needs_namespace(placed: &Placed) -> bool {
    let object = &placed.object;
    let is_elsewhere = object.is("ClusterRoleBinding") || object.body["metadata"]["namespace"].is_string();
    (placed.index.is_none() && is_elsewhere) || object.annotations()["meta.helm.sh/release-namespace"] == ""
}

fn filter(arguments: &ReleaseArguments, handover: Handover) -> Result<(), Failure> {
    let draft = draft(arguments, &handover)?;
    let name = draft.overrides.name.clone();
    let mut spec = ReleaseSpec { input: Input::of(handover.objects), ..draft.into() };
    if handover.sender == Sender::Helm3 {
        spec = spec.post_rendered_by_helm_3();
    }
    // With an empty namespace the Jobs name none, so they go where the release goes.
    let namespace = spec.namespace.get_or_insert_default().clone();
    let place = if namespace.is_empty() { "<NAMESPACE>" } else { &namespace };
    let target = if handover.sender == Sender::Kustomize { "kubectl" } else { "helm" };
    let words =
        [name.as_deref().unwrap_or("<NAME>"), "<CHART and its flags>", "-n", place, "--target", target];
    let invocation = Invocation { words: &words, ..arguments.invocation(Shape::Single) };
    let plan = pipeline::plan(spec, &invocation, Purpose::Apply)?;
    if name.is_none() && plan.objects.iter().any(|placed| placed.index.is_none()) {
        let message =
            "cannot tell the release's name, which its hooks and Jobs need; pass it as the first argument";
        return Err(Error::new(message).into());
    }
    if namespace.is_empty() && plan.objects.iter().any(needs_namespace) {
        let flag = match handover.sender {
            Sender::Kustomize => "namespace: NAMESPACE to the function's spec",
            Sender::Helm3 | Sender::Helm4 => "--post-renderer-args --namespace=NAMESPACE",
        };
        let error =
            Error::new("cannot tell the release's namespace, which the roles of its Jobs and its hooks need");
        return Err(Failure::Refused(vec![error.note(format!("add {flag}"))]));
    }
    match handover.sender {
        Sender::Kustomize => print(&resource_list(&plan.objects)?)?,
        Sender::Helm3 | Sender::Helm4 => print_objects(&plan.objects)?,
    }
    arguments.tell(&plan.notes);
    std::mem::forget(plan);
    Ok(())
}

/// The flags, then a function's configuration, then the settings, then what the manifests themselves tell.
fn draft(arguments: &ReleaseArguments, handover: &Handover) -> Result<Draft> {
    let name = arguments.first.as_ref().map(|name| name.to_string_lossy().into_owned());
    let flags = Overrides { name, ..arguments.overrides.clone() };
    let configured: Option<Overrides> =
        serde_json::from_value(handover.function_spec.clone()).doing("the function's spec is not valid")?;
    let evident = Overrides {
        name: handover.evident_name(),
        namespace: home_namespace().or_else(|| handover.evident_namespace()),
        target: (handover.sender != Sender::Kustomize).then_some(Target::Helm),
        ..Overrides::default()
    };
    let given = Draft::from(flags).over(configured.unwrap_or_default().into());
    Ok(given.over(arguments.settings()?.defaults).over(evident.into()))
}

fn resource_list(placed: &[Placed]) -> Result<String> {
    let items =
        placed.iter().map(|placed| Ok(placed.object.whole()?.into_owned())).collect::<Result<Json>>()?;
    let mut list = json!({ "apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList" });
    list["items"] = items;
    Ok(yaml::write_json(&list))
}
