//! The ways that a refusal offers for a Secret that nothing delivers, those that are safe for Git first.

use std::collections::BTreeSet;

use crate::engine::Target;
use crate::fetch::confine;
use crate::manifest::{Provenance, SecretKey};
use crate::report::shell_word;
use crate::rules::{Subject, Withheld};
use crate::secrets::delivery::{self, Destination, JobImage};

const MOST_NAMED: usize = 4;

/// Why a key may not stand in a recipe that goes to Git.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    DefaultPassword,
    Given,
    /// The key could stand in the recipe if the chart were known to be public.
    PrivateChart,
}

struct Stuck<'a> {
    withheld: &'a Withheld<'a>,
    key: &'a SecretKey<'a>,
    obstacle: Obstacle,
}

impl Stuck<'_> {
    fn name(&self) -> String {
        format!("{}/{}", self.withheld.secret.name(), self.key.name)
    }
}

fn listed(items: Vec<String>, separator: &str) -> String {
    let more = items.len().saturating_sub(MOST_NAMED);
    let named = items[..items.len() - more].join(separator);
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// A note for each thing that stands in the way, and for each way round it.
pub fn offers(subject: &Subject<'_>, unsettled: &[&Withheld<'_>], target: Target) -> Vec<String> {
    let routes = &subject.policy.routes;
    match routes.job_image {
        _ if routes.destination == Destination::HelmRelease => {
            return vec![
                "a Job can deliver the Secrets whose keys are all empty or generated: --job-image IMAGE --output-dir FOLDER".to_owned(),
            ];
        }
        JobImage::Useless(reason) => return vec![reason.to_owned()],
        JobImage::Missing | JobImage::Given(_) => {}
    }
    let stuck = stuck_keys(subject, unsettled);
    if stuck.is_empty() {
        return vec!["to have a Job deliver it, add: --job-image IMAGE".to_owned()];
    }
    let mut notes = Vec::new();
    let and_job = if routes.has_jobs() { "" } else { " --job-image IMAGE" };
    let of = |obstacle: Obstacle| Vec::from_iter(stuck.iter().filter(|key| key.obstacle == obstacle));
    let names = |keys: &[&Stuck<'_>]| listed(keys.iter().map(|key| key.name()).collect(), ", ");
    let (defaults, given, private) =
        (of(Obstacle::DefaultPassword), of(Obstacle::Given), of(Obstacle::PrivateChart));
    if !defaults.is_empty() {
        let flags = generate_flags(subject, &defaults);
        notes.push(format!(
            "the chart's published default password is in {}\nto have one made in the cluster, add: {flags}{and_job}",
            names(&defaults)
        ));
    }
    if !private.is_empty() {
        notes.push(format!(
            "fixed content from the chart alone is in {}\nif the chart is no secret, add: --public-chart{and_job}",
            names(&private)
        ));
    }
    if !given.is_empty() {
        let seal = if target == Target::Flux {
            "--seal sops --age RECIPIENT"
        } else {
            "--seal sealed-secrets --seal-cert FILE"
        };
        let is_whole = given.iter().all(|key| delivery::is_fixed(key.withheld.secret, &key.withheld.keys));
        notes.push(format!(
            "content that must stay out of Git is in {}\nto commit it encrypted, {}: {seal}{}",
            names(&given),
            if confine::is_confined() { "render it in CI with" } else { "add" },
            if is_whole { "" } else { and_job }
        ));
    }
    if subject.release.is_templated && private.len() < stuck.len() {
        notes.push(format!(
            "to take a value from a Secret in the cluster, add: --set-secret PATH=SECRET/KEY{and_job}"
        ));
    }
    // A pasted line must not put a password into Git.
    let keepable = if private.is_empty() && defaults.is_empty() {
        vec!["SECRET/KEY".to_owned()]
    } else {
        Vec::from_iter(private.iter().chain(&defaults).map(|key| shell_word(&key.name())))
    };
    notes.push(format!("if a key may stand in Git as it is, add: --keep {}", keepable.join(",")));
    notes.push(format!("if this output never goes to Git, add: --render-sensitive{and_job}"));
    notes
}

fn stuck_keys<'a>(subject: &Subject<'_>, unsettled: &[&'a Withheld<'a>]) -> Vec<Stuck<'a>> {
    let (routes, steps, mut stuck) = (&subject.policy.routes, &subject.release.steps, Vec::new());
    for withheld in unsettled
        .iter()
        .filter(|withheld| routes.carrier_for(withheld.secret, &withheld.keys, steps).is_none())
    {
        for key in withheld.keys.iter().filter(|key| !routes.is_public(withheld.secret, key, steps)) {
            let obstacle = match key.provenance {
                Provenance::DefaultPassword => Obstacle::DefaultPassword,
                _ if routes.seal.is_some() => continue,
                _ if delivery::is_plain_chart_content(key, steps) => Obstacle::PrivateChart,
                _ => Obstacle::Given,
            };
            stuck.push(Stuck { withheld, key, obstacle });
        }
    }
    stuck
}

/// A `--generate` flag for each value whose default stands in one of the keys. `PATH` stands for one that is not known.
fn generate_flags(subject: &Subject<'_>, keys: &[&Stuck<'_>]) -> String {
    let (defaults, mut paths) = (&subject.release.default_passwords, BTreeSet::new());
    for stuck in keys {
        let content = String::from_utf8_lossy(&stuck.key.content);
        let equal = Vec::from_iter(defaults.iter().filter(|(_, text)| content == *text));
        let held = if equal.is_empty() {
            Vec::from_iter(defaults.iter().filter(|(_, text)| content.contains(text)))
        } else {
            equal
        };
        paths.extend(held.iter().map(|(path, _)| shell_word(path)));
        if held.is_empty() {
            paths.insert("PATH".to_owned());
        }
    }
    Vec::from_iter(paths.iter().map(|path| format!("--generate {path}"))).join(" ")
}
