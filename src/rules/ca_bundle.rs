use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::encoding::decode_base64;
use crate::manifest::{Client, Fields, Object, add, remove};
use crate::pki::{self, Certificate};

pub const RULE: Rule = Rule {
    id: "ca-bundle",
    level: Level::Error,
    role: Role::Render("left to the cluster the caBundle of"),
    summary: "A caBundle is generated, a placeholder, or set by an injector",
    risk: "Each sync overwrites the live CA, and the webhook fails until something restores it. A render \
        strips the field. In plain manifests it also strips the signer of a withheld certificate.",
    remedy: "Leave the field out, and have cert-manager or the backend set it.",
    before: "kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig:
      caBundle: Cg==
      service: {name: operator}",
    after: "kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig:
      service: {name: operator}",
    check,
};

/// Where a client's CA comes from.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum BundleSource {
    /// cert-manager or OpenShift fills it in.
    Injector,
    /// The templates make it, or it signed a withheld certificate.
    Secret,
    /// The source has a real certificate, which stays.
    Printed,
    /// The source has none, or a placeholder, so a pod or a Job is meant to set it.
    Runtime,
}

pub fn bundle_source(subject: &Subject<'_>, object: &Object, client: &Client<'_>) -> BundleSource {
    if object.has_injector() {
        return BundleSource::Injector;
    }
    if let Some(expr) = object.expr_at(&client.bundle_pointer()) {
        let is_left = !expr.steps(&subject.release.steps).is_disjoint(&subject.steps_left_to_helm);
        return if is_left { BundleSource::Printed } else { BundleSource::Secret };
    }
    let authorities =
        pki::certificates(&decode_base64(client.config["caBundle"].text().as_bytes()).unwrap_or_default());
    match &authorities[..] {
        [] => BundleSource::Runtime,
        // In a stream, a CA that signed a withheld certificate was probably made with it, on that run of Helm.
        _ if !subject.release.is_templated && signed_withheld(subject, &authorities) => BundleSource::Secret,
        _ => BundleSource::Printed,
    }
}

fn signed_withheld(subject: &Subject<'_>, authorities: &[Certificate]) -> bool {
    let keys = subject.withheld.iter().flat_map(|withheld| &withheld.keys);
    let mut certificates = keys.flat_map(|key| pki::certificates(&key.content));
    certificates.any(|certificate| {
        authorities.iter().any(|authority| certificate == *authority || certificate.is_signed_by(authority))
    })
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, object) in subject.printed().filter(|(_, object)| !subject.policy.defers(object)) {
        for client in &object.clients() {
            let pointer = client.bundle_pointer();
            let (reason, operation) = match bundle_source(subject, object, client) {
                BundleSource::Printed => continue,
                _ if let Some(live) = subject.policy.live_bundle(object, client) => {
                    ("printed as it is live", add(&pointer, live.as_str()))
                }
                _ if client.config.get("caBundle").is_none() => continue,
                BundleSource::Injector => ("an injector sets it", remove(&pointer)),
                BundleSource::Secret => ("generated", remove(&pointer)),
                BundleSource::Runtime => ("not a certificate", remove(&pointer)),
            };
            let finding =
                Finding::new(index, pointer, format!("overwrites the live caBundle at each sync ({reason})"));
            findings.push(finding.briefly(reason).fixed_by(Fix::Patch(vec![operation])));
        }
    }
    findings
}
