//! What functions share during an evaluation.

use super::functions::{Function, Patterns};
use super::{Journal, Map, Str, Value};
use crate::limits::{self, Budget};

/// Everything that a template can learn from outside its arguments.
pub trait Host {
    /// The result of a function that differs from run to run. `None` has it really made.
    fn generate(&mut self, _call: &Call<'_>) -> Result<Option<Value>, String> {
        Ok(None)
    }

    /// What a function or a field that has failed gives, if the template is to go on.
    fn excuse(&self, _function: &str, _arguments: &[Value]) -> Option<Value> {
        None
    }

    /// A template may have been handed what a generator made in an earlier file.
    fn recall(&mut self) {}

    /// Sees each call of a function that may transform a generated value beyond recognition.
    fn observe(&mut self, _function: &'static Function, _arguments: &[Value], _result: &Value) {}

    /// Whether it needs to see each such call from here on, repeated ones too.
    fn is_observing(&self) -> bool {
        false
    }

    /// An action has printed this, and has left no generated value for a later one to read.
    fn stop_observing(&mut self, _printed: &Value) {}

    /// A file is rendered. If it changed values that other files share, they may see what it generated.
    fn end_file(&mut self, _changed_shared_values: bool) {}

    fn lookup(
        &mut self,
        _api_version: &str,
        _kind: &str,
        _namespace: &str,
        _name: &str,
    ) -> Result<Value, String> {
        Ok(Map::default().into())
    }

    fn resolve_host(&mut self, _name: &str) -> Result<String, String> {
        Ok(String::new())
    }

    /// Hears of each API version that a template asked for in vain.
    fn missing_capability(&mut self, _name: &str) {}

    /// Hears that a template has read `IsUpgrade` or `IsInstall`.
    fn asked_if_upgrade(&mut self) {}
}

/// Real randomness, the real clock, and no cluster.
impl Host for () {}

/// A call of a generator.
pub struct Call<'a> {
    pub function: &'static Function,
    pub arguments: &'a [Value],
    /// The file being rendered, then each template that it went through.
    pub stack: &'a [Str],
}

/// Go's option `missingkey`.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingKey {
    /// `zero`, and no `<no value>` is left in the output.
    AsHelm,
    Zero,
    Default,
    Error,
}

/// One evaluation, with a budget of its own.
pub struct Context<'a> {
    pub missing_key: MissingKey,
    pub host: &'a mut dyn Host,
    pub journal: &'a mut Journal,
    pub(super) patterns: &'a mut Patterns,
    /// The templates being executed, outermost first.
    pub stack: Vec<Str>,
    /// How often a generator was called.
    pub(super) generated: usize,
    _budget: Budget,
}

impl<'a> Context<'a> {
    pub fn new(host: &'a mut dyn Host, journal: &'a mut Journal, patterns: &'a mut Patterns) -> Self {
        // What was looked at between two evaluations does not count.
        super::map::saw_tainted();
        Self {
            missing_key: MissingKey::AsHelm,
            host,
            journal,
            patterns,
            stack: Vec::new(),
            generated: 0,
            _budget: Budget::open(),
        }
    }

    /// Tells the host if a generated value has come within reach. Due before the host is asked or told anything else.
    pub(super) fn report_reads(&mut self) {
        if super::map::saw_tainted() {
            self.host.recall();
        }
    }
}

pub(super) fn check_size(bytes: usize) -> Result<(), String> {
    limits::TEXT_BYTES.check(bytes, "a text")
}
