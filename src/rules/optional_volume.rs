use super::{Finding, Fix, Level, OptionalVolumes, Role, Rule, Subject, Withheld};
use crate::manifest::{FILLED_BY, SecretKey, add};
use crate::secrets::credential::mentions_credential;
use crate::secrets::delivery::{Delivery, Writer};
use crate::secrets::recipe::Class;

pub const RULE: Rule = Rule {
    id: "optional-volume",
    level: Level::Note,
    role: Role::Render("made a Secret volume optional in"),
    summary: "A pod needs a withheld Secret that it may be the one to fill",
    risk: "The pod cannot start until the Secret exists. A render makes the volume optional if the Secret \
        is empty or holds certificates.",
    remedy: "Mark the volume optional where the program makes its own certificates.",
    before: r#"kind: Secret
metadata: {name: tls}
data: {tls.crt: ""}
---
kind: Pod
spec:
  containers: []
  volumes:
    - secret: {secretName: tls}"#,
    after: r#"kind: Secret
metadata: {name: tls}
data: {tls.crt: ""}
---
kind: Pod
spec:
  containers: []
  volumes:
    - secret: {secretName: tls, optional: true}"#,
    check,
};

/// A program may take a missing password for an empty one, so such a pod has to wait.
fn can_start_without(withheld: &Withheld<'_>) -> bool {
    let keys = &withheld.keys;
    withheld.secret.annotations()[FILLED_BY] == "operator"
        || withheld.delivery == Delivery::Elsewhere(Writer::Operator)
        || withheld.secret.moved_from.is_none()
            && !keys.iter().any(|key| mentions_credential(key.name))
            && (keys.iter().all(|key| key.class == Class::Empty)
                || keys.iter().any(SecretKey::is_certificate_part))
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (release, choice) = (subject.release, subject.policy.optional_volumes);
    if choice == OptionalVolumes::None || subject.withheld.is_empty() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (index, object, pod) in release.workloads() {
        for volume in pod.secret_volumes().into_iter().filter(|volume| !volume.is_optional) {
            let secret = release.find("Secret", release.namespace_of(object), volume.secret);
            let Some(withheld) = secret.and_then(|(at, _)| subject.withholds(at)) else { continue };
            if withheld.delivery == Delivery::Sealed {
                continue;
            }
            // A file that is missing from a subPath mount becomes a folder, and stays one.
            if choice == OptionalVolumes::All
                || (can_start_without(withheld) && !pod.mounts_by_sub_path(volume.volume))
            {
                let patch = vec![add(&format!("{}/optional", volume.pointer), true)];
                let finding =
                    Finding::new(index, volume.pointer, format!("cannot start without {}", withheld.secret));
                findings.push(finding.briefly(volume.volume).fixed_by(Fix::Patch(patch)));
            }
        }
    }
    findings
}
