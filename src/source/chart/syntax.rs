//! Parses a chart's templates while the rest of it is still being loaded.

use std::sync::Arc;

use foldhash::HashMap;

use super::Helm;
use crate::gotemplate::{self, Str};
use crate::parallel::{Later, later};

pub type Parsed = Later<Result<Arc<gotemplate::File>, gotemplate::Error>>;

/// Each text is parsed once, as subcharts often carry the same library.
#[derive(Default)]
pub struct Syntax(HashMap<Str, Parsed>);

impl Syntax {
    pub fn start(&mut self, source: &Str, helm: Helm) -> Parsed {
        let parse = |source: &Str| {
            let source = source.clone();
            later(source.len(), move || gotemplate::parse(source, helm.lacks_functions).map(Arc::new))
        };
        self.0.entry(source.clone()).or_insert_with_key(parse).clone()
    }
}
