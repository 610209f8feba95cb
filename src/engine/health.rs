//! What an object's health waits for. Argo CD starts no later wave until it is healthy.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use crate::manifest::{Fields, Object, Phase, Release};

#[derive(Clone, Default)]
pub enum Health {
    #[default]
    OwnDoing,
    /// A claim or an autoscaler waits for the first of these workloads.
    Workloads(BTreeSet<usize>),
    /// It waits for something outside the release, such as a load balancer, which may never come.
    Outside,
    /// It waits for the outside, and a webhook calls it.
    OutsideButCalled,
    /// It waits for the outside, and a pod may need it in order to start.
    OutsideButNeeded,
}

/// Tells the health of a release's objects. Each table is made when the first object needs it.
pub struct Survey<'a> {
    release: &'a Release,
    /// The name of each Service that the API server calls, and whether an APIService is among the callers.
    called: OnceCell<HashMap<&'a str, bool>>,
    /// The words of the pods' arguments and variables, and of the ConfigMaps.
    told_to_pods: OnceCell<HashSet<&'a str>>,
}

impl<'a> Survey<'a> {
    pub fn new(release: &'a Release) -> Self {
        Self { release, called: OnceCell::new(), told_to_pods: OnceCell::new() }
    }

    pub fn health(&self, object: &Object) -> Health {
        match object.kind() {
            "PersistentVolumeClaim" => self.of_claim(object),
            "HorizontalPodAutoscaler" | "ScaledObject" => Health::Workloads(
                self.release.scaled_by(object).into_iter().map(|(index, _)| index).collect(),
            ),
            "Ingress" => Health::Outside,
            "Service" if object.body["spec"]["type"] == "LoadBalancer" => {
                self.of_load_balancer(object.name())
            }
            _ => Health::OwnDoing,
        }
    }

    fn of_claim(&self, claim: &Object) -> Health {
        let starts_in_time = |workload: &Object| !workload.is("CronJob") && workload.phase() <= Phase::Main;
        let users = self.release.mounting(claim).filter(|(_, workload)| starts_in_time(workload));
        let users: BTreeSet<usize> = users.map(|(index, _)| index).collect();
        if !users.is_empty() {
            Health::Workloads(users)
        } else if self.is_adopted(claim.name()) {
            Health::OwnDoing
        } else {
            Health::Outside
        }
    }

    /// A StatefulSet finds a claim of the form TEMPLATE-SET-0 by its name alone.
    fn is_adopted(&self, claim: &str) -> bool {
        let Some((stem, _ordinal)) = claim.rsplit_once('-') else { return false };
        let mut namesakes = stem.match_indices('-').flat_map(|(at, _)| self.release.named(&stem[at + 1..]));
        namesakes.any(|(_, set)| set.is("StatefulSet"))
    }

    fn of_load_balancer(&self, name: &str) -> Health {
        let is_told = self.told_to_pods.get_or_init(|| told_to_pods(self.release)).contains(name);
        match self.called.get_or_init(|| called_services(self.release)).get(name) {
            _ if is_told => Health::OutsideButNeeded,
            Some(true) => Health::OutsideButNeeded,
            Some(false) => Health::OutsideButCalled,
            None => Health::Outside,
        }
    }
}

fn called_services(release: &Release) -> HashMap<&str, bool> {
    let mut called = HashMap::default();
    for caller in &release.objects {
        for client in caller.clients() {
            *called.entry(client.config["service"]["name"].text()).or_default() |= caller.is("APIService");
        }
    }
    called
}

fn told_to_pods(release: &Release) -> HashSet<&str> {
    let mut words = HashSet::default();
    for object in &release.objects {
        for container in object.pod().into_iter().flat_map(|pod| pod.containers()) {
            ["command", "args", "env"].iter().for_each(|field| add_words(&container[field], &mut words));
        }
        if object.is("ConfigMap") {
            add_words(&object.body["data"], &mut words);
        }
    }
    words
}

fn add_words<'a>(tree: &'a Json, words: &mut HashSet<&'a str>) {
    tree.items().iter().for_each(|item| add_words(item, words));
    tree.entries().for_each(|(_, value)| add_words(value, words));
    let text = tree.text();
    // Charts give one name to objects of many kinds, as in `--admin-secret-name=app`.
    let is_about_secret =
        text.starts_with('-') && text.split('=').next().is_some_and(|flag| flag.contains("secret"));
    if !is_about_secret {
        words.extend(text.split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '-'));
    }
}
