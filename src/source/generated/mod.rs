//! Finds the fields that differ from run to run, without making any real key or password.
//!
//! Generators return fixed stand-ins. If one ran, the files that it touched are evaluated again with other
//! stand-ins. What differs is generated, and the calls seen in all runs tell how it was made. Two runs mostly settle
//! that. Where they leave a doubt, more follow, until each generator has drawn its whole alphabet.

mod compare;
mod explain;
mod pieces;
mod sampler;
mod stand_in;
mod transparent;

pub use compare::differences;
use explain::Explainer;
pub use sampler::Sampler;
use sampler::{Reach, Trace};

use super::World;
use super::given::{MadeValue, Swaps};
use crate::error::{Error, Result};
use crate::gotemplate::{Map, Str};
use crate::manifest::Object;
use crate::secrets::recipe::Step;

/// How many runs it takes to settle a doubt.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Runs {
    #[default]
    Pair = 2,
    /// A short text or a number could be taken for another.
    Few = 8,
    /// Runs can agree by chance once a value has been cut down to a character or a branch.
    Many = 32,
    /// A call has changed nothing so far, but might for some character.
    WholeAlphabet = 32 + 95,
}

/// Templates that can be evaluated more than once.
pub trait Program {
    fn file_count(&self) -> usize;

    /// A file as the user can find it.
    fn path(&self, file: usize) -> &str;

    /// The objects of each of these files, evaluated in order from the release's first state.
    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>>;

    /// Changes the values that the following evaluations start from.
    fn change_values(&mut self, change: &mut dyn FnMut(&Map)) -> Result<()>;

    /// Whether it may filter a text by calls that the sampler does not see.
    fn hides_calls(&self) -> bool {
        false
    }
}

/// A program, and all that its evaluations have in common.
pub struct Evaluator<'a> {
    program: &'a mut dyn Program,
    pub world: &'a mut World,
    made: &'a [MadeValue],
    made_swaps: Swaps,
}

/// One evaluation of some files.
pub struct Run {
    pub files: Vec<Vec<Object>>,
    traces: Vec<Trace>,
    /// Each hash that the templates took, with its input.
    pub digests: Vec<(String, Str)>,
}

/// What becomes of a call that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Faults {
    Stop,
    /// The values hold stand-ins for credentials, which a chart's own checks would reject.
    Forgive,
}

pub struct Analysis {
    /// The objects of each file, with stand-ins, and with their generated fields marked.
    pub files: Vec<Vec<Object>>,
    pub steps: Vec<Step>,
    pub digests: Vec<(String, Str)>,
    pub refusals: Vec<Error>,
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a mut dyn Program, world: &'a mut World, made: &'a [MadeValue]) -> Self {
        Self { program, world, made, made_swaps: Swaps::default() }
    }

    pub fn change_values(&mut self, change: &mut dyn FnMut(&Map)) -> Result<()> {
        self.program.change_values(&mut |values| {
            self.made_swaps.undo();
            change(values);
        })
    }

    /// All files once more, with the stand-ins of the first run.
    pub fn repeat(&mut self, faults: Faults) -> Result<Run> {
        self.run(&Vec::from_iter(0..self.program.file_count()), 0, Reach::Readers, faults)
    }

    fn run(&mut self, files: &[usize], number: u32, reach: Reach, faults: Faults) -> Result<Run> {
        let mut sampler = Sampler::new(self.world, number, reach, faults);
        if !self.made.is_empty() {
            let draws = self.made.iter().map(|made| sampler.draw_value(made));
            let draws = draws.collect::<Result<Vec<_>, _>>()?;
            self.program.change_values(&mut |values| self.made_swaps.fill_made(values, &draws))?;
        }
        let objects = self.program.evaluate(files, &mut sampler)?;
        Ok(Run { files: objects, traces: sampler.traces, digests: sampler.digests })
    }

    pub fn analyse(&mut self) -> Result<Analysis> {
        if let Some(analysis) = self.sample(Reach::Readers)? {
            return Ok(analysis);
        }
        Ok(self.sample(Reach::Everywhere)?.expect("no file lies beyond this reach"))
    }

    /// `None` where a generated value may have reached further than `reach` follows it.
    fn sample(&mut self, reach: Reach) -> Result<Option<Analysis>> {
        let all = Vec::from_iter(0..self.program.file_count());
        let Run { files, traces, digests } = self.run(&all, 0, reach, Faults::Stop)?;
        let mut analysis = Analysis { files, steps: Vec::new(), digests, refusals: Vec::new() };
        let varying: Vec<usize> = all.into_iter().filter(|file| traces[*file].may_vary()).collect();
        if varying.is_empty() {
            return Ok(Some(analysis));
        }
        let second = self.run(&varying, 1, reach, Faults::Stop)?;
        let mut second = second.files.into_iter().zip(second.traces);
        let is_everywhere = reach == Reach::Everywhere || !self.made.is_empty();
        let has_spread = is_everywhere || varying.iter().any(|file| traces[*file].has_spread);
        // Files that hand nothing on are settled one by one, so that a doubt in one costs the others nothing.
        for group in varying.chunks(if has_spread { varying.len() } else { 1 }) {
            let (files, traces_of_second) = second.by_ref().take(group.len()).unzip();
            let later = Run { files, traces: traces_of_second, digests: Vec::new() };
            let first = Vec::from_iter(group.iter().map(|file| &traces[*file]));
            let may_reach_further = self.settle(group, &first, later, reach, &mut analysis)?;
            if may_reach_further && !is_everywhere {
                return Ok(None);
            }
        }
        Ok(Some(analysis))
    }

    /// Marks the generated fields of some files. Returns whether a generated value may have decided what they
    /// hand on to later files.
    fn settle(
        &mut self,
        group: &[usize],
        first: &[&Trace],
        second: Run,
        reach: Reach,
        analysis: &mut Analysis,
    ) -> Result<bool> {
        let (mut later, mut tried, known_steps) = (vec![second], Runs::Pair, analysis.steps.len());
        loop {
            analysis.steps.truncate(known_steps);
            let (mut explainer, mut refusals) = (Explainer::new(&mut analysis.steps), Vec::new());
            for (at, file) in group.iter().enumerate() {
                let traces = later.iter().map(|run| &run.traces[at]);
                let tested = explainer.learn(&Vec::from_iter([first[at]].into_iter().chain(traces)));
                let path = self.program.path(*file);
                refusals
                    .extend(tested.filter(|_| !path.ends_with("NOTES.txt")).map(|input| input.refusal(path)));
            }
            let mut needs = None;
            for (at, file) in group.iter().enumerate() {
                let others = Vec::from_iter(later.iter().map(|run| &run.files[at][..]));
                needs = needs.max(compare::mark(&mut analysis.files[*file], &others, &explainer)?);
            }
            let mut wanted = explainer.wanted().max(needs.unwrap_or_default());
            let is_checksums = needs.is_none()
                && first.iter().zip(&later[0].traces).all(|(one, two)| one.varies_in_hashes_alone(two));
            if wanted == Runs::Few && is_checksums {
                wanted = Runs::Pair;
            }
            if self.program.hides_calls() {
                wanted = Runs::WholeAlphabet;
            }
            if wanted <= tried || !refusals.is_empty() {
                analysis.refusals.extend(refusals);
                let mut traces = later.iter().flat_map(|run| &run.traces).chain(first.iter().copied());
                return Ok(explainer.may_branch() && traces.any(|trace| trace.has_spread));
            }
            let next = tried.next();
            for number in tried as u32..next as u32 {
                // Helm fails for such a draw too, so there is nothing to match.
                later.extend(self.run(group, number, reach, Faults::Stop).ok());
            }
            tried = next;
        }
    }

    /// Marks the fields that depend on what `lookup` returned from a Secret.
    pub fn mark_looked_up(&mut self, files: &mut [Vec<Object>]) -> Result<()> {
        if self.world.looked_up().is_empty() {
            return Ok(());
        }
        self.world.secrets = super::world::Secrets::Altered;
        let altered = self.repeat(Faults::Forgive);
        self.world.secrets = super::world::Secrets::AsTheyAre;
        // A chart that parses what it looked up may choke on the altered content. The search for that content remains.
        for (objects, others) in files.iter_mut().zip(altered.map(|run| run.files).unwrap_or_default()) {
            compare::mark_looked_up(objects, &others)?;
        }
        Ok(())
    }
}

impl Runs {
    fn next(self) -> Self {
        match self {
            Self::Pair => Self::Few,
            Self::Few => Self::Many,
            Self::Many | Self::WholeAlphabet => Self::WholeAlphabet,
        }
    }
}
