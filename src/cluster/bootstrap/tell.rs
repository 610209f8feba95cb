//! A Job's log goes with the Job, so what it kept or could not do is left in the state and as Events.

use serde_json::json;

use super::{Aim, Round};
use crate::cluster::api::{Address, Api};
use crate::cluster::state::{Notice, Stored};
use crate::error::Result;
use crate::secrets::recipe::Recipe;

/// The API server's limit for an Event's message.
const LONGEST_MESSAGE: usize = 1024;

/// Records how a run ended. A failure to record it is ignored, as the run's own outcome is what counts.
pub fn outcome(api: &Api, recipe: &Recipe, aim: &Aim, outcome: &Result<Round>) {
    let failures = match outcome {
        Ok(round) => round.problems.clone(),
        Err(error) => vec![error.message.clone()],
    };
    if !failures.is_empty() && recipe.has_state() {
        let _ = record_failures(api, recipe, failure_lead(aim), &failures);
    }
    // The CronJob may create nothing.
    if !matches!(aim, Aim::Job) {
        return;
    }
    for failure in &failures {
        event(api, recipe, "Warning", "BootstrapFailed", failure);
    }
    if let Ok(round) = outcome
        && failures.is_empty()
    {
        for notice in &round.notices {
            event(api, recipe, if notice.needs_person { "Warning" } else { "Normal" }, "Kept", &notice.text);
        }
        for remark in &round.remarks {
            event(api, recipe, "Normal", "Bootstrapped", remark);
        }
    }
}

/// How the notice of a failure starts. A run that succeeds takes away those of its own kind.
pub fn failure_lead(aim: &Aim) -> &'static str {
    match aim {
        Aim::Renew => "the last renewal failed",
        Aim::Job => "the last Job failed",
        _ => "the last command failed",
    }
}

fn record_failures(api: &Api, recipe: &Recipe, lead: &str, failures: &[String]) -> Result<()> {
    let stored = Stored::read(api, &recipe.release, &recipe.namespace, &recipe.namespace)?;
    let mut state = stored.state.clone();
    let notices = &mut state.ledger_mut(recipe).notices;
    notices.retain(|notice| !notice.text.starts_with(lead));
    notices.extend(failures.iter().map(|failure| Notice::general(format!("{lead}: {failure}"))));
    api.store(&stored.address, &stored.with(&state)).map(drop)
}

fn event(api: &Api, recipe: &Recipe, kind: &str, reason: &str, message: &str) {
    let (namespace, state) = (&recipe.namespace, recipe.state_name(&recipe.namespace));
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let body = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": { "generateName": format!("{state}-") },
        "involvedObject": { "apiVersion": "v1", "kind": "Secret", "namespace": namespace, "name": state },
        "type": kind,
        "reason": reason,
        "message": message[..message.floor_char_boundary(LONGEST_MESSAGE)],
        "source": { "component": "trueup" },
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let _ = api.store(&Address::new("v1", "events", namespace, ""), &body);
}
