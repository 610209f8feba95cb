//! Follows how far a generated value reaches in a file. An action that only prints one, as for a checksum, leaves
//! nothing behind, so the rest of the file is the same for every draw.

use super::map::Birth;
use super::{Context, Value};

/// What a file printed after the last action that met a generated value.
pub struct Ending {
    /// How many of the file's own actions had printed by then.
    prints: usize,
    text: Vec<u8>,
}

/// Of the file being rendered. Only its own actions count, and not those of the templates that it includes.
#[derive(Default)]
pub(super) struct FileReach<'a> {
    prints: usize,
    pub assignments: usize,
    /// The number of prints and the length of the output when a generated value last went out of reach.
    left: Option<(usize, usize)>,
    /// From an earlier run.
    known: Option<&'a Ending>,
}

/// How things stood before an action.
pub(super) struct Before {
    assignments: usize,
    changes: usize,
    maps: Birth,
}

impl<'a> FileReach<'a> {
    pub fn up_to(known: Option<&'a Ending>) -> Self {
        Self { known, ..Self::default() }
    }

    /// `None` where a generated value is within reach already.
    pub fn before_print(&mut self, context: &mut Context<'_>) -> Option<Before> {
        self.prints += 1;
        context.report_reads();
        let (assignments, changes) = (self.assignments, context.journal.mark());
        (!context.host.is_observing()).then(|| Before { assignments, changes, maps: Birth::next() })
    }

    /// Returns the rest of the file's output, if that is known from here on.
    pub fn after_print(
        &mut self,
        context: &mut Context<'_>,
        before: Before,
        printed: &Value,
        output_length: usize,
    ) -> Option<&'a [u8]> {
        context.report_reads();
        if !context.host.is_observing()
            || self.assignments != before.assignments
            || context.journal.oldest_changed(before.changes).is_some_and(|birth| birth < before.maps)
        {
            return None;
        }
        context.host.stop_observing(printed);
        self.left = Some((self.prints, output_length));
        self.known.filter(|known| known.prints == self.prints).map(|known| &known.text[..])
    }

    /// For a file at whose end no generated value is within reach.
    pub fn ending(&self, output: &[u8]) -> Option<Ending> {
        self.left.map(|(prints, length)| Ending { prints, text: output[length..].to_vec() })
    }
}
