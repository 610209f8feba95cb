//! The recipe for a command that is connected to the cluster, and so can answer a chart's `lookup`.

use std::rc::Rc;

use super::{ClusterUse, Invocation, Purpose, plan};
use crate::cluster::Api;
use crate::error::{Error, Failure};
use crate::secrets::recipe::Recipe;
use crate::settings::{AnswerSource, ReleaseSpec};
use crate::source::text;

/// The chart is evaluated twice: without answers, which shows its generators, and with them.
pub fn recipe(mut spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<(Api, Recipe), Failure> {
    let invocation = Invocation { cluster_use: ClusterUse::Connection, ..*invocation };
    text::keep_standard_input();
    let answers = spec.lookup.take();
    let answered = ReleaseSpec { lookup: answers.or(Some(AnswerSource::Cluster)), ..spec.clone() };
    let planned = plan(answered, &invocation, Purpose::Bootstrap)?;
    let (api, mut recipe) = (planned.api()?, planned.recipe.clone());
    // A chart that cannot do without its answers has no other evaluation.
    if let Ok(blind) = plan(spec, &invocation, Purpose::Bootstrap) {
        recipe = blind.recipe.with_lookups(recipe);
    }
    drop(planned);
    Ok((Rc::into_inner(api).ok_or(Error::new("the connection is still in use"))?, recipe))
}
