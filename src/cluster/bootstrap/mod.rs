//! Writes a release's Secrets and caBundles, by following a recipe.
//!
//! Each round reads the cluster, plans every write, and makes them in order. New values and copies of the old ones go
//! into the state Secret first, and every write is conditional. So a run that loses a race, or follows one that was
//! killed, starts a new round and finds the same values.

mod aim;
mod caller_write;
mod certificates;
mod decide;
mod definitions;
mod keys;
mod known;
mod one_key;
mod plan;
mod record;
mod rollout;
mod secret_write;
mod slot;
mod snapshot;
mod sources;
mod tell;
mod verdict;

use std::time::{Duration, Instant};

pub use aim::{Aim, Consent, KeyAddress, Rotation, could_name};
use http::Method;
pub use known::{foresee, known_bundles, live_bundles};
pub use plan::{Manner, Round, Write, plan};
use serde_json::{Value as Json, json};
pub use snapshot::{Snapshot, address_of};

use super::api::{Address, Api, MANAGER, Request};
use super::state::Stored;
use super::{Progress, ownership};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::secrets::recipe::Recipe;

const SOURCE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Options {
    pub dry_run: bool,
    pub timeout: Duration,
}

/// Returns the last round's plan, for its notices and problems.
pub fn run(api: &Api, recipe: &Recipe, aim: &Aim, options: Options, report: Progress<'_>) -> Result<Round> {
    let outcome = run_rounds(api, recipe, aim, options, report);
    if matches!(aim, Aim::Job | Aim::Renew) && !options.dry_run {
        tell::outcome(api, recipe, aim, &outcome);
    }
    outcome
}

fn run_rounds(
    api: &Api,
    recipe: &Recipe,
    aim: &Aim,
    options: Options,
    report: Progress<'_>,
) -> Result<Round> {
    let deadline = Instant::now() + options.timeout;
    let mut snapshot = Snapshot::read(api, recipe, aim)?;
    let problems = plan::idle_overwrites(recipe, &snapshot, aim);
    if !problems.is_empty() {
        return Ok(Round { problems, ..Round::default() });
    }
    let (mut awaited, mut remarks) = (Vec::new(), Vec::new());
    loop {
        let mut round = plan(recipe, &snapshot, aim);
        let mut pause = Duration::from_millis(rand::random_range(10..200));
        let is_late = Instant::now() > deadline;
        if !round.problems.is_empty() {
            // A run that finished between our reads makes its values look like someone else's.
            if is_late || !has_moved_on(api, recipe, &snapshot)? {
                return Ok(round);
            }
        } else if !round.awaited.is_empty() {
            if is_late || options.dry_run {
                round.problems =
                    round.awaited.iter().map(|source| format!("{source} is missing or empty")).collect();
                return Ok(round);
            }
            if awaited != round.awaited {
                round.awaited.iter().for_each(|source| report(&format!("waiting for {source}")));
            }
            (awaited, pause) = (round.awaited, SOURCE_PAUSE);
        } else {
            round.writes.iter().try_for_each(|write| rehearse(api, write))?;
            if options.dry_run {
                round.writes.iter().for_each(|write| report(&format!("would {}", write.description)));
                return Ok(round);
            }
            round.remarks.retain(|remark| !remarks.contains(remark));
            remarks.append(&mut round.remarks);
            if carry_out(api, &round.writes, &mut remarks, report)? {
                return Ok(Round { remarks, ..round });
            }
            if Instant::now() > deadline {
                return Err(Error::new("timed out: something else keeps changing the same objects"));
            }
        }
        std::thread::sleep(pause);
        snapshot = Snapshot::read(api, recipe, aim)?;
    }
}

/// Whether the release's own state has been written since the snapshot was taken.
fn has_moved_on(api: &Api, recipe: &Recipe, snapshot: &Snapshot) -> Result<bool> {
    let Some(Stored { address, secret, .. }) = snapshot.states.get(&recipe.namespace) else {
        return Ok(false);
    };
    Ok(api.get(address)? != *secret)
}

/// Has the server check a write, so that a missing permission or an invalid Secret stops everything before it starts.
fn rehearse(api: &Api, write: &Write) -> Result<()> {
    // A roll may meet the very webhook whose certificate is about to be renewed.
    if write.manner == Manner::Roll {
        return Ok(());
    }
    let request = Request::try_store(&write.address, &write.body);
    let reply = api.send(&request)?;
    // Its namespace is not there yet, or a race has begun.
    if !matches!(reply.status, 404 | 409) {
        reply.or_error("write", &write.address)?;
    }
    // The same round updates what it creates.
    if write.manner != Manner::Plain && request.method == Method::POST {
        let path = format!("{}?dryRun=All", write.address.path());
        let reply = api.send(&Request { method: Method::PUT, path, ..request })?;
        if reply.status == 403 {
            reply.or_error("write", &write.address)?;
        }
    }
    Ok(())
}

/// Makes the writes in order. Returns false at the first object that someone else has changed since it was read.
fn carry_out(api: &Api, writes: &[Write], remarks: &mut Vec<String>, report: Progress<'_>) -> Result<bool> {
    let (mut states, mut has_rolled_all) = (Vec::<(String, Json)>::new(), true);
    for write in writes {
        let is_stored = match write.manner {
            Manner::Plain => api.store(&write.address, &write.body)?.is_some(),
            Manner::Shared => ownership::store(api, &write.address, &write.body)?,
            // The state keeps the rolls that failed, for the next run.
            Manner::State if !has_rolled_all => continue,
            Manner::State => {
                let (path, mut body) = (write.address.path(), write.body.clone());
                if let Some((_, version)) = states.iter().find(|(written, _)| *written == path) {
                    body["metadata"]["resourceVersion"] = version.clone();
                }
                let Some(stored) = api.store(&write.address, &body)? else { return Ok(false) };
                states.push((path, stored["metadata"]["resourceVersion"].clone()));
                true
            }
            Manner::Roll => match roll(api, write) {
                Ok(()) => true,
                Err(error) => {
                    remarks
                        .push(format!("{error}; its pods keep the old values until a later run rolls them"));
                    has_rolled_all = false;
                    continue;
                }
            },
        };
        if !is_stored {
            return Ok(false);
        }
        report(&write.description);
    }
    Ok(true)
}

fn roll(api: &Api, write: &Write) -> Result<()> {
    let reply = api.send(&Request {
        method: Method::PATCH,
        body: Some(&write.body),
        content_type: "application/merge-patch+json",
        ..Request::get(format!("{}?fieldManager={MANAGER}", write.address.path()))
    })?;
    if reply.status == 404 { Ok(()) } else { reply.or_error("roll", &write.address).map(drop) }
}

/// The namespace of the service account that a Job runs as, for a recipe whose render could not know the release's.
pub fn own_namespace(api: &Api) -> Result<String> {
    let address = Address::new("authentication.k8s.io/v1", "selfsubjectreviews", "", "");
    let review = json!({ "apiVersion": address.api_version, "kind": "SelfSubjectReview" });
    let reply = api.send(&Request::store(&address, &review))?;
    let account = reply.body["status"]["userInfo"]["username"].text().strip_prefix("system:serviceaccount:");
    match account.and_then(|account| account.split_once(':')) {
        Some((namespace, _)) => Ok(namespace.to_owned()),
        // Before Kubernetes 1.28 there is no such review, and a pod's connection knows its namespace.
        None if reply.status == 404 => Ok(api.namespace.clone()),
        None => Err(Error::new("this recipe names no namespace, so only its Job can follow it; pass -n")),
    }
}
