//! The Secrets that `--set-secret` takes values from.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Purpose;
use crate::error::Error;
use crate::manifest::{Fields, Object, Release, leaves};
use crate::rules::Subject;
use crate::secrets::delivery::Delivery;
use crate::secrets::names::KeyName;
use crate::secrets::recipe::{Expr, Generator};
use crate::settings::{Input, ReleaseSpec};

/// Only templates that trueup evaluates for the output can be given a value that is made later.
pub fn check_is_evaluated_here(spec: &ReleaseSpec, purpose: Purpose<'_>) -> Result<(), Error> {
    let is_helms = match purpose {
        Purpose::HelmRelease(_) => true,
        Purpose::Apply => matches!(spec.input, Input::Manifests(_)),
        _ => false,
    };
    match spec.request.made.first() {
        Some(value) if is_helms => {
            let error = Error::new(format!(
                "{} cannot be generated or taken from a Secret, as Helm renders this chart",
                value.path
            ));
            Err(error
                .note("use trueup render; a HelmRelease can also take a value from a Secret with valuesFrom"))
        }
        _ => Ok(()),
    }
}

/// Why the Job must not, or could not, read a Secret that `--set-secret` names.
pub fn refusals(subject: &Subject<'_>) -> Vec<Error> {
    let (release, mut refusals) = (subject.release, Vec::new());
    for value in &subject.policy.routes.borrowed {
        if let Some(reason) = objection(subject, &value.from) {
            refusals.push(Error::new(format!(
                "{} cannot be taken from Secret/{}: {reason}",
                value.path, value.from.secret
            )));
        }
    }
    for withheld in
        subject.withheld.iter().filter(|withheld| release.namespace_of(withheld.secret) != release.namespace)
    {
        let is_read = |step: &usize| release.steps[*step].generator == Generator::SecretKey;
        for key in withheld
            .keys
            .iter()
            .filter(|key| key.expr.is_some_and(|expr| expr.steps(&release.steps).iter().any(is_read)))
        {
            let (secret, namespace) = (withheld.secret, release.namespace_of(withheld.secret));
            let error = Error::new(format!(
                "the key {} of {secret} would copy a Secret into the namespace {namespace}",
                key.name
            ));
            let error = error.at(&secret.origin.path, secret.line(&key.pointer));
            refusals.push(
                error.note("--set-secret stays within the release's namespace; give the value with --seal"),
            );
        }
    }
    refusals
}

fn objection(subject: &Subject<'_>, from: &KeyName) -> Option<&'static str> {
    let release = subject.release;
    if from.secret.contains("-trueup-") {
        return Some("it is one of trueup's own, which holds other Secrets' content");
    }
    if from.secret.starts_with("sh.helm.release.") {
        return Some("it is Helm's record of a release, which holds other Secrets' content");
    }
    if let Some((index, secret)) = release.find("Secret", &release.namespace, &from.secret) {
        if secret.body["type"] == "kubernetes.io/service-account-token" {
            return Some("it is the token of a service account");
        }
        let delivery = subject.withholds(index).map_or(Delivery::Printed, |withheld| withheld.delivery);
        if !matches!(delivery, Delivery::Printed | Delivery::Sealed | Delivery::Elsewhere(_)) {
            return Some("bootstrap makes that Secret itself; name one that the chart does not render");
        }
    }
    let is_used =
        |expr: &Expr| expr.steps(&release.steps).iter().any(|step| release.steps[*step] == from.read());
    // What a chart does with it may be past following, which has a refusal of its own.
    let mut made = release.objects.iter().flat_map(|object| &object.generated).map(|(_, expr)| expr);
    if release.is_templated
        && release.refusals.is_empty()
        && !made.any(|expr| is_used(expr) || !expr.is_known())
    {
        return Some("nothing in the release uses that value; check its path");
    }
    let mut makers = makers(release, &from.secret);
    makers.any(|index| release.definition_of(&release.objects[index]).is_some()).then_some(
        "the release also installs the controller that fills it, which would start only after the Job",
    )
}

fn makers<'a>(release: &'a Release, secret: &'a str) -> impl Iterator<Item = usize> {
    release
        .makers_of(secret)
        .filter(|index| release.namespace_of(&release.objects[*index]) == release.namespace)
}

/// The objects of the release that produce the borrowed Secrets, with the stores and accounts that those name.
pub fn producers(subject: &Subject<'_>) -> BTreeSet<usize> {
    let (release, mut pending, mut found) = (subject.release, Vec::new(), BTreeSet::new());
    for value in &subject.policy.routes.borrowed {
        pending.extend(makers(release, &value.from.secret));
        pending
            .extend(release.find("Secret", &release.namespace, &value.from.secret).map(|(index, _)| index));
    }
    while let Some(index) = pending.pop() {
        if found.insert(index) {
            pending.extend(named_by(release, &release.objects[index]));
        }
    }
    found
}

fn named_by(release: &Release, object: &Object) -> Vec<usize> {
    let (spec, mut named) = (&object.body["spec"], Vec::new());
    for pointer in leaves(spec, &Json::is_string) {
        let (name, field) = (spec.pointer(&pointer).map_or("", Json::text), pointer.to_lowercase());
        // A `remoteRef` names an entry of an outside store, and no object.
        let is_reference = field.contains("ref") && !field.contains("remoteref");
        let is_meant = |other: &Object| match other.kind() {
            "ServiceAccount" => field.contains("serviceaccount"),
            "Secret" | "ConfigMap" => is_reference && !field.contains("storeref"),
            _ => is_reference && !other.is_built_in() && other.group().ends_with(object.group()),
        };
        named.extend(release.named(name).filter(|(_, other)| is_meant(other)).map(|(index, _)| index));
    }
    named
}
