//! Prepares a cluster for a safe render, by following a recipe.
//!
//! Each round reads the cluster, plans every write, and makes them in order. New values go into the state Secret
//! first, and every write is conditional. So a copy that loses a race, or follows one that was killed, starts a new
//! round and finds the same values.

mod definitions;
mod keys;
mod plan;
pub mod protect;
mod snapshot;
mod state;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use http::Method;
use serde_json::Value as Json;

pub use plan::{Plan, Write};
use snapshot::Snapshot;

use super::api::{Api, Request};
use super::{Progress, callers};
use crate::error::{Error, Result};
use crate::secrets::recipe::{Expr, Recipe};

#[derive(Default)]
pub struct Options {
    pub dry_run: bool,
    pub protect_only: bool,
    /// Each is `SECRET/KEY`.
    pub overwrite: Vec<String>,
    pub timeout: Duration,
}

/// Returns the last round's plan, for its remarks and problems.
pub fn run(api: &Api, recipe: &Recipe, options: &Options, report: Progress<'_>) -> Result<Plan> {
    let deadline = Instant::now() + options.timeout;
    let names = || {
        recipe
            .secrets
            .iter()
            .flat_map(|secret| secret.keys.keys().map(|key| format!("{}/{key}", secret.name)))
    };
    if let Some(unknown) = options.overwrite.iter().find(|wanted| names().all(|name| name != **wanted)) {
        return Err(Error::new(format!("--overwrite {unknown}: the release has no such SECRET/KEY")));
    }
    loop {
        let plan = plan::plan(recipe, &Snapshot::read(api, recipe, recipe.secrets.iter(), true)?, options);
        if !plan.problems.is_empty() {
            return Ok(plan);
        }
        plan.writes.iter().try_for_each(|write| rehearse(api, write))?;
        if options.dry_run {
            plan.writes.iter().for_each(|write| report(&format!("would {}", write.description)));
            return Ok(plan);
        }
        if carry_out(api, &plan.writes, report)? {
            return Ok(plan);
        }
        if Instant::now() > deadline {
            return Err(Error::new("timed out: something else keeps changing the same objects"));
        }
        std::thread::sleep(Duration::from_millis(rand::random_range(10..200)));
    }
}

/// Has the server check a write, so that a missing permission or an invalid Secret stops everything before it starts.
fn rehearse(api: &Api, write: &Write) -> Result<()> {
    let reply = api.send(&Request::store(&write.address, &write.body, true))?;
    // Its namespace is not there yet, or a race has begun.
    if !matches!(reply.status, 404 | 409) {
        reply.or_error("write", &write.address)?;
    }
    if write.is_rewritten() {
        let request = Request::store(&write.address, &write.body, true);
        let reply = api.send(&Request {
            method: Method::PUT,
            path: format!("{}?dryRun=All", write.address.path()),
            ..request
        })?;
        if reply.status == 403 {
            reply.or_error("write", &write.address)?;
        }
    }
    Ok(())
}

/// Returns false at the first write that someone else came before.
fn carry_out(api: &Api, writes: &[Write], report: Progress<'_>) -> Result<bool> {
    let mut state_version = None;
    for write in writes {
        let is_stored = match write.role {
            plan::Role::Caller => callers::store(api, &write.address, &write.body)?,
            plan::Role::Other => api.store(&write.address, &write.body)?.is_some(),
            plan::Role::State => {
                let mut body = write.body.clone();
                state_version
                    .take()
                    .into_iter()
                    .for_each(|version: Json| body["metadata"]["resourceVersion"] = version);
                state_version = api
                    .store(&write.address, &body)?
                    .map(|stored| stored["metadata"]["resourceVersion"].clone());
                state_version.is_some()
            }
        };
        if !is_stored {
            return Ok(false);
        }
        report(&write.description);
    }
    Ok(true)
}

/// The PEM text of each caBundle whose CA the cluster already has. Nothing is made.
pub fn known_bundles<'a>(
    api: &Api,
    recipe: &'a Recipe,
) -> Result<impl Fn(&Expr) -> Option<Vec<u8>> + use<'a>> {
    let mut known = Vec::new();
    if recipe.calls().any(|(_, call)| call.made().is_some()) {
        let snapshot = Snapshot::read(api, recipe, recipe.secrets_behind_bundles(), false)?;
        let keys = keys::Keys::read(recipe, &snapshot, &[]);
        known.extend(recipe.calls().filter_map(|(_, call)| Some((call.made()?, keys.bundle(call.made()?)?))));
    }
    Ok(move |wanted: &Expr| known.iter().find(|(expr, _)| *expr == wanted).map(|(_, bundle)| bundle.clone()))
}

/// Each Secret of a recipe as the values describe it, given those that exist by namespace and name.
/// A key that would have to be made holds a placeholder.
pub fn foresee(recipe: &Recipe, existing: &BTreeMap<(String, String), Json>) -> Vec<Json> {
    let snapshot = Snapshot { secrets: existing.clone(), ..Snapshot::default() };
    let keys = keys::Keys::read(recipe, &snapshot, &[]);
    let foresee = |secret: &crate::secrets::recipe::SecretRecipe| {
        let live = snapshot.secret(secret);
        let mut body = live.or(secret.shell.as_ref()).cloned().unwrap_or_default();
        secret.keys.keys().filter(|_| live.is_none()).for_each(|name| body["data"][name] = "".into());
        for slot in keys.slots.iter().filter(|slot| std::ptr::eq(slot.secret, secret)) {
            body["data"][slot.name] =
                data_encoding::BASE64.encode(&keys.foresee(slot).unwrap_or(b"new".into())).into();
        }
        body
    };
    recipe.secrets.iter().map(foresee).collect()
}
