//! Why a release cannot be printed, or what the user has to do once it is.

use super::offers::offers;
use super::{Invocation, Purpose, borrowed};
use crate::engine::Target;
use crate::error::{Error, Failure};
use crate::manifest::Object;
use crate::report::{self, shell_word};
use crate::rules::{Finding, Rule, Subject, Withheld};
use crate::secrets::delivery::Delivery;
use crate::settings::ReleaseSpec;

pub fn check_safe(
    subject: &Subject<'_>,
    findings: &[(&'static Rule, Finding)],
    spec: &ReleaseSpec,
    invocation: &Invocation<'_>,
    purpose: Purpose<'_>,
) -> Result<(), Failure> {
    if spec.policy.defer_conversion && !spec.policy.routes.has_jobs() {
        let message =
            "--defer-conversion needs --job-image, as it is the gate Job that writes the conversion";
        return Err(Error::new(message).into());
    }
    let mut refusals = report::refusals(subject.release, findings);
    if !matches!(purpose, Purpose::Review) {
        refusals.extend(undeliverable(subject, spec, invocation));
    }
    refusals.extend(borrowed::refusals(subject));
    Failure::if_refused(refusals)
}

fn undeliverable(subject: &Subject<'_>, spec: &ReleaseSpec, invocation: &Invocation<'_>) -> Option<Error> {
    let routes = &subject.policy.routes;
    let unsettled: Vec<&Withheld<'_>> =
        subject.withheld.iter().filter(|withheld| withheld.delivery == Delivery::Unsettled).collect();
    if unsettled.is_empty() {
        return None;
    }
    let names: Vec<String> = unsettled.iter().map(|withheld| withheld.secret.to_string()).collect();
    let message =
        format!("{} would delete {}, which this render withholds", routes.pruned_by?, names.join(", "));
    let bootstrap = command("bootstrap", spec, invocation);
    let by_hand = format!("to deliver it yourself, run: {bootstrap}\nand then add: --bootstrap manual");
    let offers = offers(subject, &unsettled, spec.target).into_iter();
    Some(offers.fold(Error::new(message), Error::note).note(by_hand))
}

pub fn advice(subject: &Subject<'_>, spec: &ReleaseSpec, invocation: &Invocation<'_>) -> Vec<String> {
    let (has_jobs, mut lines) = (subject.policy.routes.has_jobs(), Vec::new());
    let needs_command = |withheld: &Withheld<'_>| match withheld.delivery {
        Delivery::Command | Delivery::Unsettled => true,
        // Something has to mark it against pruning.
        Delivery::Elsewhere(_) => !has_jobs,
        Delivery::Printed | Delivery::Sealed | Delivery::Job(_) => false,
    };
    if subject.withheld.iter().any(needs_command) {
        lines.push(format!("before you apply this, run: {}", command("bootstrap", spec, invocation)));
        lines.push(
            "if something else delivers the Secrets, add --protect-only to that, so that the live ones are not pruned"
                .to_owned(),
        );
    }
    if !has_jobs && subject.printed().any(|(_, object)| gets_bundle_later(subject, object, spec.target)) {
        let gate = command("gate", spec, invocation);
        lines.push(format!("after you apply this, set the remaining caBundles with: {gate}"));
    }
    lines
}

/// Bootstrap creates a webhook configuration ahead of the render, except under Helm. Other callers have to exist first.
fn gets_bundle_later(subject: &Subject<'_>, object: &Object, target: Target) -> bool {
    if object.is_webhook_configuration() && target != Target::Helm {
        return false;
    }
    object.clients().iter().any(|client| {
        object.expr_at(&client.bundle_pointer()).is_some()
            && subject.policy.live_bundle(object, client).is_none()
    })
}

/// A word in angle brackets is for the user to fill in.
pub fn command(verb: &str, spec: &ReleaseSpec, invocation: &Invocation<'_>) -> String {
    let mut line = format!("trueup {verb}");
    for word in invocation.words.naming(spec, invocation.shape) {
        line.push(' ');
        line += &if word.starts_with('<') { word } else { shell_word(&word) };
    }
    line
}
