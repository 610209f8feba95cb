//! The recipe for a command that is connected to the cluster, and so can answer a chart's `lookup`.

use std::mem::replace;
use std::rc::Rc;

use super::{ClusterUse, Invocation, Plan, Purpose, plan};
use crate::cluster::Api;
use crate::error::{Error, Failure};
use crate::secrets::delivery::Destination;
use crate::secrets::recipe::Recipe;
use crate::settings::{AnswerSource, ReleaseSpec};
use crate::source::text;

/// The chart is evaluated twice: without answers, which shows its generators, and with them.
pub fn recipe(mut spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<(Api, Recipe), Failure> {
    let invocation = Invocation { cluster_use: ClusterUse::Connection, ..*invocation };
    text::keep_standard_input();
    let answers = spec.lookup.take();
    let is_rendered_blind = answers.is_none();
    let mut answered = ReleaseSpec { lookup: answers.or(Some(AnswerSource::Cluster)), ..spec.clone() };
    // A chart that cannot do without its answers has only that evaluation.
    let Ok(blind) = plan(spec, &invocation, Purpose::Bootstrap) else {
        return into_parts(plan(answered, &invocation, Purpose::Bootstrap)?);
    };
    // With its answers a generated Secret looks given, and output for the cluster alone would print it.
    let prints_given =
        replace(&mut answered.policy.routes.destination, Destination::Git) == Destination::Cluster;
    let (api, mut found) = into_parts(plan(answered, &invocation, Purpose::Bootstrap)?)?;
    // A Secret that the render does not withhold is nobody's to deliver.
    if prints_given || is_rendered_blind {
        found
            .secrets
            .retain(|secret| blind.recipe.secrets.iter().any(|withheld| withheld.id() == secret.id()));
    }
    Ok((api, blind.recipe.with_lookups(found)))
}

fn into_parts(plan: Plan) -> Result<(Api, Recipe), Failure> {
    let (api, recipe) = (plan.api()?, plan.recipe.clone());
    drop(plan);
    Ok((Rc::into_inner(api).ok_or(Error::new("the connection is still in use"))?, recipe))
}
