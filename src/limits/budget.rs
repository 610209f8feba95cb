//! The steps and the memory that the work on this thread has left.
//!
//! A release is evaluated on one thread, so any code can charge its budget without being handed it. Once a budget has
//! run out, every later check fails too: code that cannot fail may just tally, and a swallowed error comes up again.

use std::cell::Cell;

use super::{MEMORY, STEPS};

/// Filling fresh memory is work too.
const BYTES_PER_STEP: usize = 32;
/// What is left while no budget is open.
const PLENTY: i64 = i64::MAX / 2;
/// Steps at or below this say that it was memory that ran out.
const OUT_OF_MEMORY: i64 = i64::MIN / 2;
/// The most memory that one byte of YAML takes once it is read: `1,` is a whole node.
const BYTES_PER_INPUT_BYTE: usize = 96;

thread_local! {
    static STEPS_LEFT: Cell<i64> = const { Cell::new(PLENTY) };
    static BYTES_LEFT: Cell<i64> = const { Cell::new(PLENTY) };
}

/// A fresh budget, which is in force until this is dropped. The one before it then goes on where it stood.
#[must_use]
pub struct Budget {
    outer_steps: i64,
    outer_bytes: i64,
}

impl Budget {
    pub fn open() -> Self {
        Self::for_input(0)
    }

    /// For reading a file of the user's, which may be as large as its own limit allows, but must not swell.
    pub fn for_input(bytes: usize) -> Self {
        Self {
            outer_steps: STEPS_LEFT.replace(signed(STEPS.get() + 8 * bytes)),
            outer_bytes: BYTES_LEFT.replace(signed(MEMORY.get() + BYTES_PER_INPUT_BYTE * bytes)),
        }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        STEPS_LEFT.set(self.outer_steps);
        BYTES_LEFT.set(self.outer_bytes);
    }
}

#[inline]
fn signed(amount: usize) -> i64 {
    (amount as u64).min(PLENTY as u64 / 2) as i64
}

#[inline]
pub fn spend(steps: usize) -> Result<(), String> {
    STEPS_LEFT.set(STEPS_LEFT.get().saturating_sub(signed(steps)));
    check()
}

/// Counts memory that stays in use, until it is released or the budget ends.
#[inline]
pub fn hold(bytes: usize) -> Result<(), String> {
    tally(bytes);
    check()
}

/// Counts memory as [`hold`] does, for code that cannot fail. If it was too much, the next check fails.
#[inline]
pub fn tally(bytes: usize) {
    let left = BYTES_LEFT.get().saturating_sub(signed(bytes));
    BYTES_LEFT.set(left);
    let steps = STEPS_LEFT.get().saturating_sub(signed(bytes / BYTES_PER_STEP));
    STEPS_LEFT.set(if left < 0 { OUT_OF_MEMORY } else { steps });
}

#[inline]
pub fn release(bytes: usize) {
    BYTES_LEFT.set(BYTES_LEFT.get().saturating_add(signed(bytes)));
}

/// The bytes that may still be held.
#[inline]
pub fn room() -> usize {
    BYTES_LEFT.get().try_into().unwrap_or(0)
}

pub fn steps_left() -> usize {
    STEPS_LEFT.get().try_into().unwrap_or(0)
}

#[inline]
pub fn check() -> Result<(), String> {
    if STEPS_LEFT.get() < 0 { Err(refusal()) } else { Ok(()) }
}

#[cold]
fn refusal() -> String {
    if STEPS_LEFT.get() <= OUT_OF_MEMORY {
        MEMORY.refusal(&"the memory that this takes")
    } else {
        STEPS.refusal(&"the work that this takes")
    }
}
