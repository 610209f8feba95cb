//! A Go string: shared bytes that need not be UTF-8.

use std::borrow::{Borrow, Cow};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bstr::ByteSlice;

use crate::limits;

const LONGEST_INLINE: usize = 22;

/// Most keys and values are short, and need no allocation. As a plain enum it leaves `Value` no larger than itself.
#[derive(Clone)]
pub struct Str(Storage);

#[derive(Clone)]
enum Storage {
    Inline { length: u8, bytes: [u8; LONGEST_INLINE] },
    Shared(Shared),
}

/// It counts towards the evaluation's memory for as long as it lives.
#[derive(Clone)]
struct Shared(Arc<[u8]>);

impl From<Arc<[u8]>> for Storage {
    fn from(bytes: Arc<[u8]>) -> Self {
        limits::tally(bytes.len());
        Self::Shared(Shared(bytes))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if Arc::strong_count(&self.0) == 1 {
            limits::release(self.0.len());
        }
    }
}

impl Str {
    pub fn filled<E>(length: usize, fill: impl FnOnce(&mut [u8]) -> Result<(), E>) -> Result<Self, E> {
        let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, length).collect();
        fill(Arc::make_mut(&mut bytes)).map(|()| Self(bytes.into()))
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.to_str_lossy()
    }

    /// Whether it has memory that nothing else holds.
    pub(super) fn is_new(&self) -> bool {
        matches!(&self.0, Storage::Shared(Shared(bytes)) if Arc::strong_count(bytes) == 1)
    }
}

impl std::ops::Deref for Str {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline { length, bytes } => &bytes[..usize::from(*length).min(LONGEST_INLINE)],
            Storage::Shared(Shared(bytes)) => bytes,
        }
    }
}

impl From<&[u8]> for Str {
    fn from(source: &[u8]) -> Self {
        let mut bytes = [0; LONGEST_INLINE];
        let Some(start) = bytes.get_mut(..source.len()) else {
            return Self(Arc::<[u8]>::from(source).into());
        };
        start.copy_from_slice(source);
        Self(Storage::Inline { length: source.len() as u8, bytes })
    }
}

macro_rules! strings_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Str {
            fn from(source: $source) -> Self {
                source.as_bytes().into()
            }
        }
    )*};
}

strings_from!(Vec<u8>, &str, String, Cow<'_, str>);

impl Default for Str {
    fn default() -> Self {
        "".into()
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (**self).hash(hasher);
    }
}

impl std::fmt::Debug for Str {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_bstr().fmt(formatter)
    }
}
