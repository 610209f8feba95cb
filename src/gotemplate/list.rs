//! The items of a Go slice.

use super::Value;
use crate::limits;

/// They count towards the evaluation's memory for as long as they live.
pub struct Items(Vec<Value>);

impl Items {
    /// The memory of the items, and the stack that dropping one level of a nested value takes.
    fn weight(&self) -> usize {
        256 + size_of_val(&self.0[..])
    }
}

impl FromIterator<Value> for Items {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        let items = Self(Vec::from_iter(items));
        limits::tally(items.weight());
        items
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        limits::release(self.weight());
        super::value::drop_nested(std::mem::take(&mut self.0));
    }
}

impl std::ops::Deref for Items {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}
