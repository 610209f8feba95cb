//! Finds the fields that differ from run to run, without making any real key or password.
//!
//! Generators return fixed stand-ins. If one ran, the files that it touched are evaluated again with other
//! stand-ins. What differs is generated, and the calls seen in both runs tell how it was made.

mod compare;
mod explain;
mod sampler;
mod stand_in;

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

pub use sampler::Sampler;
use sampler::{Reach, Salt, Trace};

use super::{Request, World};
use crate::error::Result;
use crate::gotemplate::Str;
use crate::manifest::{Object, Patch, Release};
use crate::secrets::recipe::Step;

/// Two runs can agree by chance once a value has been cut down to a character or a branch.
const SAMPLES_WHEN_NARROWED: u32 = 32;

/// Templates that can be evaluated more than once.
pub trait Program {
    fn file_count(&self) -> usize;

    /// The objects of each of these files, evaluated in order from the release's first state.
    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>>;
}

pub struct Analysis {
    /// The objects of each file, with stand-ins, and with their generated fields marked.
    pub files: Vec<Vec<Object>>,
    pub steps: Vec<Step>,
    pub digests: Vec<(String, Str)>,
    /// For each step, the call that it came from.
    sites: Vec<u64>,
    /// For each of the user's patches, whether it changed a template's object.
    has_matched: Vec<bool>,
}

impl Analysis {
    /// `definitions` go before the objects of the templates.
    pub fn into_release(
        self,
        mut definitions: Vec<Object>,
        request: &Request,
        world: &World,
    ) -> Result<Release> {
        definitions.extend(super::chart::arrange_objects(self.files, request)?);
        let mut release = Release::new(&request.name, &request.namespace, definitions);
        (release.steps, release.digests, release.looked_up) = (self.steps, self.digests, world.looked_up());
        release.is_templated = true;
        release.matched_patches = self.has_matched;
        Ok(release)
    }
}

/// The user's patches are part of each evaluation, so that a generated value is found wherever they put it.
struct Patched<'a, P> {
    program: &'a mut P,
    patches: &'a [Patch],
    has_matched: Vec<bool>,
}

impl<P: Program> Program for Patched<'_, P> {
    fn file_count(&self) -> usize {
        self.program.file_count()
    }

    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>> {
        let mut objects = self.program.evaluate(files, sampler)?;
        for (patch, has_matched) in self.patches.iter().zip(&mut self.has_matched) {
            *has_matched |= patch.apply(&mut objects)?;
        }
        Ok(objects)
    }
}

pub fn analyse(program: &mut impl Program, patches: &[Patch], world: &mut World) -> Result<Analysis> {
    let program = &mut Patched { program, patches, has_matched: vec![false; patches.len()] };
    let mut analysis = sample(program, world, &Salt::default(), Reach::Readers)?;
    // A Job cannot be updated, so a chart gives it a random name to have it run again. That name must follow the inputs.
    let names = analysis
        .files
        .iter()
        .flatten()
        .filter(|object| object.runs_once())
        .filter_map(|job| job.expr_at("/metadata/name"));
    let sites: BTreeSet<u64> =
        names.flat_map(|name| name.steps(&analysis.steps)).map(|step| analysis.sites[step]).collect();
    let mut salt = Salt::default();
    if !sites.is_empty() {
        salt = Salt { sites, digest: public_digest(&analysis) };
        analysis = sample(program, world, &salt, Reach::Readers)?;
    }
    if !world.looked_up().is_empty() {
        world.alters_secrets = true;
        let altered = program.evaluate(
            &Vec::from_iter(0..program.file_count()),
            &mut Sampler::new(world, 0, &salt, Reach::Readers),
        );
        world.alters_secrets = false;
        // A chart that parses what it looked up may choke on the altered content. The search for that content remains.
        for (objects, others) in analysis.files.iter_mut().zip(altered.unwrap_or_default()) {
            compare::mark_looked_up(objects, &others)?;
        }
    }
    Ok(Analysis { has_matched: std::mem::take(&mut program.has_matched), ..analysis })
}

fn sample(program: &mut impl Program, world: &mut World, salt: &Salt, reach: Reach) -> Result<Analysis> {
    let all = Vec::from_iter(0..program.file_count());
    let mut run = |files: &[usize], number: u32| -> Result<_> {
        let mut sampler = Sampler::new(world, number, salt, reach);
        let objects = program.evaluate(files, &mut sampler)?;
        Ok((objects, sampler.traces, sampler.digests))
    };
    let (mut files, traces, digests) = run(&all, 0)?;
    let mut explainer = explain::Explainer::default();
    if let Some(last) = traces.iter().rposition(Trace::may_vary) {
        let again: Vec<usize> = (0..=last)
            .filter(|file| traces[*file].may_vary() || traces[*file].changed_shared_values)
            .collect();
        let (others, other_traces, _) = run(&again, 1)?;
        for (file, other) in again.iter().zip(&other_traces) {
            explainer.learn(&traces[*file].events, &other.events);
        }
        let has_spread = traces.iter().any(|trace| trace.may_vary() && trace.changed_shared_values);
        if reach == Reach::Readers && has_spread && explainer.may_branch() {
            return sample(program, world, salt, Reach::Everywhere);
        }
        for (file, other) in again.iter().zip(&others) {
            compare::mark(&mut files[*file], other, Some(&explainer))?;
        }
        let may_pick = explainer.saw_short_value && traces.iter().any(|trace| trace.picked_by_short_key);
        for number in (2..SAMPLES_WHEN_NARROWED).filter(|_| explainer.saw_narrowing || may_pick) {
            for (file, other) in again.iter().zip(run(&again, number)?.0) {
                compare::mark(&mut files[*file], &other, None)?;
            }
        }
    }
    Ok(Analysis { files, steps: explainer.steps, digests, sites: explainer.sites, has_matched: Vec::new() })
}

/// A digest of all that is printed, less the lines that hold a hash, which may be one of a Secret.
fn public_digest(analysis: &Analysis) -> [u8; 32] {
    let holds_hash = |line: &str| {
        !line.contains("@sha256:")
            && line.split(|character: char| !character.is_ascii_hexdigit()).any(|run| run.len() >= 32)
    };
    let hashes: Vec<&str> = analysis.digests.iter().map(|(hash, _)| hash.get(..8).unwrap_or(hash)).collect();
    let public = analysis.files.iter().flatten().filter(|object| !object.is_secret());
    let lines = public.flat_map(|object| object.text.split_inclusive('\n'));
    let lines = lines.filter(|line| !holds_hash(line) && !hashes.iter().any(|hash| line.contains(hash)));
    lines.fold(Sha256::new(), Sha256::chain_update).finalize().into()
}
