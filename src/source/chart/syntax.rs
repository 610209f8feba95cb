//! Parses a chart's templates while the rest of it is still being loaded.

use std::sync::Arc;

use foldhash::HashMap;

use super::Helm;
use crate::gotemplate::{self, Str};
use crate::parallel::{Later, later};

pub type Parsed = Later<Result<Arc<gotemplate::File>, gotemplate::Error>>;

#[derive(Default)]
pub struct Syntax {
    /// Each text is parsed once, as subcharts often carry the same library.
    by_text: HashMap<Str, Parsed>,
    /// Spares hashing a text again. It holds the text, so that the address stays taken.
    by_address: HashMap<*const u8, (Str, Parsed)>,
}

impl Syntax {
    pub fn start(&mut self, source: &Str, helm: Helm) -> Parsed {
        let parse = |source: &Str| {
            let source = source.clone();
            later(source.len(), move || gotemplate::parse(source, helm.lacks_functions).map(Arc::new))
        };
        let find = || (source.clone(), self.by_text.entry(source.clone()).or_insert_with_key(parse).clone());
        self.by_address.entry(source.as_ptr()).or_insert_with(find).1.clone()
    }

    /// Hears of each file as it is read.
    pub fn listener(&mut self, helm: Helm) -> impl FnMut(&str, &Str) {
        move |name, content| {
            if name.starts_with("templates/") || (name.starts_with("charts/") && name.contains("/templates/"))
            {
                self.start(content, helm);
            }
        }
    }
}
