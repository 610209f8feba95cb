//! Parses a chart's templates.

use std::sync::Arc;

use foldhash::HashMap;

use super::Helm;
use crate::gotemplate::{self, Bytes, Error, File, Str};

/// Each text is parsed once, as subcharts often carry the same library.
#[derive(Default)]
pub struct Syntax(HashMap<Str, Arc<File>>);

impl Syntax {
    pub fn parse(&mut self, source: &Bytes, helm: Helm) -> Result<Arc<File>, Error> {
        let text = &source.read_unkept()?;
        if let Some(known) = self.0.get(text) {
            return Ok(known.clone());
        }
        let file = Arc::new(gotemplate::parse(text.clone(), helm.lacks_functions)?);
        self.0.insert(text.clone(), file.clone());
        Ok(file)
    }
}
