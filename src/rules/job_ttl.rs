use super::{Finding, Fix, Level, Mark, Role, Rule, Subject};
use crate::engine::Target;
use crate::manifest::{Phase, remove};

pub const RULE: Rule = Rule {
    id: "job-ttl",
    level: Level::Warning,
    role: Role::Render("dropped the TTL of"),
    summary: "A Job deletes itself under an engine that watches it",
    risk: "Argo CD and Flux make a Job again each time its TTL removes it, so it runs for ever. A hook with a \
        short TTL can be gone before Argo CD has seen it end. A render for them drops the TTL.",
    remedy: "Leave `ttlSecondsAfterFinished` out, or make the Job a hook with a delete policy.",
    before: r#"kind: Job
spec: {ttlSecondsAfterFinished: 60}"#,
    after: r#"kind: Job
spec: {}"#,
    check,
};

const TTL: &str = "/spec/ttlSecondsAfterFinished";
/// Seconds in which Argo CD is sure to look at a hook.
const LONG_ENOUGH: i64 = 60;

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (applier, mut findings) = (subject.policy.applier, Vec::new());
    if !matches!(applier, Target::Argocd | Target::Flux) {
        return findings;
    }
    for (index, job) in subject.release.of_kind("Job").filter(|(_, job)| job.phase() != Phase::Never) {
        let Some(seconds) = job.body["spec"]["ttlSecondsAfterFinished"].as_i64() else { continue };
        let dropped =
            |message: &str| Finding::new(index, TTL, message).fixed_by(Fix::Patch(vec![remove(TTL)]));
        if !job.is_hook() {
            findings.push(dropped("runs again each time its TTL removes it"));
            // With the TTL, an upgrade would have found it gone and made it anew.
            let replaced = Finding::new(index, TTL, "cannot be changed once it stays");
            findings.push(replaced.at_level(Level::Off).untold().fixed_by(Fix::Mark(Mark::Replace)));
        } else if applier == Target::Flux {
            findings
                .push(dropped("is a hook, which Flux would run again after its TTL").at_level(Level::Off));
        } else if seconds < LONG_ENOUGH {
            findings.push(dropped("may be gone before Argo CD has seen it end"));
        }
    }
    findings
}
