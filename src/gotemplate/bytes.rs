//! A Go `[]byte`, which in a chart is always the content of a file.

use std::sync::{Arc, OnceLock};

use super::Str;

type Loaded = Result<Str, String>;

/// It is read when it is first needed, which most of a chart's READMEs and unused subcharts never are.
#[derive(Clone)]
pub struct Bytes(Arc<Lazy<dyn Fn() -> Loaded + Send + Sync>>);

struct Lazy<F: ?Sized> {
    content: OnceLock<Loaded>,
    load: F,
}

impl Bytes {
    pub fn unread(load: impl Fn() -> Loaded + Send + Sync + 'static) -> Self {
        Self(Arc::new(Lazy { content: OnceLock::new(), load }))
    }

    pub fn read(&self) -> Result<&Str, String> {
        self.0.content.get_or_init(&self.0.load).as_ref().map_err(String::clone)
    }

    /// For content that is needed once, so that its memory can serve for the next file.
    pub fn read_unkept(&self) -> Loaded {
        self.0.content.get().cloned().unwrap_or_else(&self.0.load)
    }
}

impl From<Str> for Bytes {
    fn from(content: Str) -> Self {
        Self::unread(move || Ok(content.clone()))
    }
}
