//! The faults of a release.

use super::{Inputs, Invocation, Plan, Purpose};
use crate::error::{Failure, Result};
use crate::manifest::Release;
use crate::rules::{Judge, Subject};
use crate::settings::ReleaseSpec;
use crate::source;

pub fn add_faults(
    plan: &mut Plan,
    subject: Subject<'_>,
    spec: &ReleaseSpec,
    previous: Option<&Result<ReleaseSpec>>,
    invocation: &Invocation<'_>,
) -> Result<()> {
    let previous = match previous.map(|old| load(old.clone()?, invocation)).transpose() {
        Ok(previous) => previous,
        // A change that mends a broken chart must be able to pass.
        Err(error) => {
            plan.notes
                .push(format!("{}: nothing to compare with, as the old version fails: {error}", spec.id));
            None
        }
    };
    plan.notes.append(&mut plan.caveats);
    let mut definitions = Vec::new();
    for path in &spec.lint.crds {
        definitions.extend(source::read_rendered(path)?);
    }
    let subject = Subject { previous: previous.as_ref(), definitions: &definitions, ..subject };
    plan.faults = Judge { levels: &spec.lint.levels, exceptions: &spec.lint.exceptions }.faults(&subject);
    Ok(())
}

fn load(mut spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<Release> {
    let purpose = Purpose::Lint { previous: None };
    Inputs::gather(&mut spec, invocation, purpose)?.load(&mut spec, purpose).map_err(Failure::into_error)
}
