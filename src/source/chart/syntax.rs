//! Reads and parses a chart's templates while the rest of it is still being loaded.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::Helm;
use crate::gotemplate::{self, Bytes, Str};
use crate::parallel::{Later, WORTH_WATCHING, later, soon};
use crate::watchdog;

pub type Parsed = Result<Arc<gotemplate::File>, gotemplate::Error>;

#[derive(Clone)]
pub struct Parsing {
    /// Whether the file may define templates. Evaluation has to wait for those that do, and only for those.
    pub defines: Later<bool>,
    pub parsed: Later<Parsed>,
}

#[derive(Default)]
pub struct Syntax {
    /// Each text is parsed once, as subcharts often carry the same library.
    by_text: Arc<Mutex<HashMap<Str, Arc<OnceLock<Parsed>>>>>,
    /// It holds each file, so that its address stays taken.
    by_address: HashMap<usize, (Bytes, Parsing)>,
    bytes_read: Arc<AtomicUsize>,
    /// Values files, which a helper fetches ahead.
    reading: Vec<Later<()>>,
}

impl Syntax {
    pub fn start(&mut self, file: &Bytes, helm: Helm) -> Parsing {
        let start = || {
            let (source, by_text, read) = (file.clone(), self.by_text.clone(), self.bytes_read.clone());
            let parse = move || {
                let text = source.read()?;
                if read.fetch_add(text.len(), Ordering::Relaxed) + text.len() > WORTH_WATCHING {
                    watchdog::wake();
                }
                let shared = Arc::clone(
                    by_text.lock().unwrap_or_else(PoisonError::into_inner).entry(text.clone()).or_default(),
                );
                shared
                    .get_or_init(|| gotemplate::parse(text.clone(), helm.lacks_functions).map(Arc::new))
                    .clone()
            };
            let (source, parsed) = (file.clone(), later(0, parse));
            let urgent = parsed.clone();
            let scan = move || {
                let defines = source.read().is_ok_and(|text| gotemplate::may_define(text));
                if defines {
                    urgent.help();
                }
                defines
            };
            (file.clone(), Parsing { defines: soon(file.size(), scan), parsed })
        };
        self.by_address.entry(file.address()).or_insert_with(start).1.clone()
    }

    /// Hears of each file as it is found.
    pub fn listener(&mut self, helm: Helm) -> impl FnMut(&str, &Bytes) {
        move |name, file| {
            if super::unpack::is_template(name) {
                self.start(file, helm);
            } else if name.rsplit('/').next() == Some("values.yaml") {
                let file = file.clone();
                self.reading.push(soon(file.size(), move || drop(file.read())));
            }
        }
    }
}
