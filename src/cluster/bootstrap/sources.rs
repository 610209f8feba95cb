//! The Secrets that a recipe takes values from.

use super::{Round, Snapshot};
use crate::cluster::state::content;
use crate::secrets::recipe::{Recipe, STATE_SUFFIX};

/// Adds each source that is not there yet, and each that may not be copied, to a round.
pub fn check(recipe: &Recipe, snapshot: &Snapshot, round: &mut Round) {
    for (step, name, key) in recipe.reads() {
        let mut users = recipe.keys().filter(|(.., key)| key.value.steps(&recipe.steps).contains(&step));
        if let Some((secret, ..)) = users.find(|(secret, ..)| secret.namespace != recipe.namespace) {
            round
                .problems
                .push(format!("{name}/{key} may not be copied into the namespace {}", secret.namespace));
        }
        let source = snapshot.secret_named(&recipe.namespace, name);
        if name.ends_with(STATE_SUFFIX) {
            round.problems.push(format!("Secret/{name} is a state Secret, from which no value may be taken"));
        } else if source.is_some_and(|source| source["type"] == "kubernetes.io/service-account-token") {
            round
                .problems
                .push(format!("Secret/{name} is a service account's token, which may not be copied"));
        } else if source.and_then(|source| content(source, key)).is_none_or(|value| value.is_empty()) {
            round.awaited.push(format!("the key {key} of Secret/{name} in {}", recipe.namespace));
        }
    }
}
