//! Rolls the workloads whose Secrets change, and tells when they have rolled.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::keys::Keys;
use super::slot::{Footing, Slot};
use crate::cluster::state::{History, Roll, Succession};
use crate::manifest::{Fields, Pod};
use crate::pki;
use crate::secrets::recipe::{ObjectName, SecretRecipe};

/// On a pod template. No applier has it in its manifests or owns it, so none reverts it or shows it as drift.
const ROLLED_AT: &str = "trueup/rolled-at";

pub fn patch(token: &str) -> Json {
    json!({ "spec": { "template": { "metadata": { "annotations": { ROLLED_AT: token } } } } })
}

fn token_of(workload: &Json) -> &str {
    workload["spec"]["template"]["metadata"]["annotations"][ROLLED_AT].text()
}

fn reads(workload: &Json, secret: &str) -> bool {
    let pod = Pod { labels: &Json::Null, spec: &workload["spec"]["template"]["spec"], pointer: "" };
    pod.references().iter().any(|reference| reference.kind == "Secret" && reference.name == secret)
}

/// Whether every pod of a workload has the newest template.
fn has_rolled(workload: &Json) -> bool {
    let (status, count) = (&workload["status"], |value: &Json| value.as_u64().unwrap_or_default());
    let (wanted, counts) = match workload["kind"].text() {
        "DaemonSet" => {
            (&status["desiredNumberScheduled"], ["currentNumberScheduled", "updatedNumberScheduled"])
        }
        _ => (&workload["spec"]["replicas"], ["replicas", "updatedReplicas"]),
    };
    count(&status["observedGeneration"]) >= count(&workload["metadata"]["generation"])
        && counts.iter().all(|field| count(&status[field]) == count(wanted))
}

/// For each Secret that changes, by `namespace/name`: its rolls, if they reach all of its pods.
type CompleteRolls = BTreeMap<String, Option<Vec<Roll>>>;

#[derive(Default)]
pub struct Rollout {
    /// The rolls of this round, and those that an earlier run has left undone.
    pub rolls: BTreeSet<Roll>,
    /// About the workloads that keep an old value.
    pub remarks: Vec<String>,
    /// The CAs that no pod needs any more, as PEM.
    pub retired: Vec<String>,
}

impl Keys<'_> {
    /// Whether a key gets a value that running pods do not have.
    fn is_news(&self, slot: &Slot<'_>) -> bool {
        let pending = self.snapshot.ledger(self.recipe).and_then(|ledger| ledger.pending.get(&slot.id()));
        let is_announced = pending.is_some_and(|pending| pending.version.content == slot.held_content());
        if !slot.changes() || (slot.footing == Footing::Pending && is_announced) {
            return false;
        }
        if slot.live.is_some() {
            return true;
        }
        match slot.history.and_then(History::newest) {
            Some(last) => last.content != slot.held_content(),
            None => self.snapshot.secret(slot.secret).is_some(),
        }
    }

    /// A workload that exists and may be rolled. The state may name any, so without the chart it must read the Secret.
    fn rollable(&self, workload: &ObjectName, secret: &str) -> Option<&Json> {
        let live = self.snapshot.workloads.get(workload)?.as_ref()?;
        let is_tied = |known: &SecretRecipe| known.name == secret && known.tied.contains(workload);
        let is_marked = |known: &SecretRecipe| {
            let is_there = known.name == secret && known.namespace == workload.namespace;
            is_there && self.slots.iter().any(|slot| slot.is_in(known) && slot.lock.is_none())
        };
        let secrets = &self.recipe.secrets;
        let is_vouched_for = self.aim.has_chart() && secrets.iter().any(is_tied);
        (is_vouched_for || (secrets.iter().any(is_marked) && reads(live, secret))).then_some(live)
    }

    pub(super) fn rollout(&mut self) -> Rollout {
        let left = self.snapshot.ledger(self.recipe).map(|ledger| ledger.rolls.clone()).unwrap_or_default();
        let mut rollout = Rollout { rolls: left, ..Rollout::default() };
        let token = jiff::Timestamp::now().strftime("%FT%T%.6fZ").to_string();
        let mut complete = CompleteRolls::new();
        for secret in &self.recipe.secrets {
            if !self.slots.iter().any(|slot| slot.is_in(secret) && self.is_news(slot)) {
                continue;
            }
            let (mut rolls, mut unrolled) = (Vec::new(), Vec::new());
            for workload in secret.tied.union(&secret.readers) {
                let is_due = secret.tied.contains(workload) || self.aim.is_for_one_key();
                if is_due && self.rollable(workload, &secret.name).is_some() {
                    rolls.push(Roll {
                        workload: workload.clone(),
                        secret: secret.name.clone(),
                        token: token.clone(),
                    });
                } else if self.snapshot.workloads.get(workload) != Some(&None) {
                    unrolled.push(workload.to_string());
                }
            }
            if !unrolled.is_empty() {
                let (name, unrolled) = (&secret.name, unrolled.join(", "));
                rollout
                    .remarks
                    .push(format!("Secret/{name} changes; restart {unrolled} unless the pods reload it"));
            }
            rollout.rolls.extend(rolls.iter().cloned());
            complete.insert(secret.id(), (unrolled.is_empty() && !rolls.is_empty()).then_some(rolls));
        }
        self.retire_authorities(&mut rollout, &complete);
        rollout
    }

    /// Ends each succession whose old CA no pod needs any more, and notes which rolls the others wait for.
    fn retire_authorities(&mut self, rollout: &mut Rollout, complete: &CompleteRolls) {
        let mut successions = std::mem::take(&mut self.successions);
        let is_quiet = rollout.rolls.is_empty() && !self.slots.iter().any(Slot::changes);
        for succession in &mut successions {
            if is_expired(succession) || (is_quiet && self.is_over(succession)) {
                rollout.retired.push(succession.old.clone());
            } else if succession.awaits.is_none() {
                succession.awaits = self.awaited_by(succession, complete);
            }
        }
        successions.retain(|succession| !rollout.retired.contains(&succession.old));
        self.successions = successions;
    }

    /// The rolls after which no pod has a certificate of a replaced CA, if this round rolls them all.
    fn awaited_by(&self, succession: &Succession, rolls: &CompleteRolls) -> Option<BTreeSet<Roll>> {
        let (step, mut awaited) = (self.successor(succession)?, BTreeSet::new());
        let is_served = |slot: &Slot<'_>| {
            let shown = slot.key.value.direct_steps();
            slot.steps.contains(&step)
                && shown.iter().any(|shown| !self.recipe.steps[*shown].generator.makes_authority())
        };
        for slot in self.slots.iter().filter(|slot| is_served(slot)) {
            let rolls = rolls.get(&slot.secret.id())?.as_ref().filter(|_| slot.changes())?;
            awaited.extend(rolls.iter().cloned());
        }
        (!awaited.is_empty()).then_some(awaited)
    }

    fn is_over(&self, succession: &Succession) -> bool {
        let is_done = |roll: &Roll| match self.snapshot.workloads.get(&roll.workload) {
            Some(Some(live)) => token_of(live) >= roll.token.as_str() && has_rolled(live),
            Some(None) => true,
            None => false,
        };
        self.successor(succession).is_some()
            && succession.awaits.as_ref().is_some_and(|rolls| rolls.iter().all(is_done))
    }

    /// Each workload that is still to be patched, with its token, and the rolls that this run cannot make.
    pub(super) fn due<'r>(
        &self,
        rolls: &'r BTreeSet<Roll>,
    ) -> (BTreeMap<&'r ObjectName, &'r str>, BTreeSet<Roll>) {
        let (mut due, mut left) = (BTreeMap::<&ObjectName, &str>::new(), BTreeSet::new());
        for roll in rolls {
            if self.rollable(&roll.workload, &roll.secret).is_some() {
                let token = due.entry(&roll.workload).or_default();
                *token = (*token).max(&roll.token);
            } else if !self.snapshot.workloads.contains_key(&roll.workload) {
                left.insert(roll.clone());
            }
        }
        let is_patched = |workload: &ObjectName, token: &str| {
            self.snapshot.workloads[workload].as_ref().is_some_and(|live| token_of(live) == token)
        };
        due.retain(|workload, token| !is_patched(workload, token));
        (due, left)
    }
}

fn is_expired(succession: &Succession) -> bool {
    let now = jiff::Timestamp::now().as_second();
    pki::certificates(succession.old.as_bytes()).iter().all(|old| old.not_after < now)
}
