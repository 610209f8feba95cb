//! Spreads work over the cores, where there is enough of it to pay for starting threads.

mod cores;
mod heap;
mod helpers;
mod later;

use rayon::prelude::*;

pub use heap::make_room;
pub use helpers::{WORTH_HELPERS, WORTH_WATCHING};
pub use later::{Later, all, all_grouped, later, soon};

const REQUESTS_AT_ONCE: usize = 16;
/// Room for `limits::NESTING` levels of a parser in a debug build.
const STACK_BYTES: usize = 32 << 20;

/// The results in order, for whole releases.
pub fn releases<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(crate::limits::STACK_BYTES)
        .start_handler(|_| helpers::do_without());
    map_on(pool, items.iter().collect(), work)
}

/// The same for work that waits for the network.
pub fn requests<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    map_on(
        rayon::ThreadPoolBuilder::new()
            .num_threads(items.len().min(REQUESTS_AT_ONCE))
            .stack_size(STACK_BYTES),
        items,
        work,
    )
}

fn map_on<T: Send, R: Send>(
    pool: rayon::ThreadPoolBuilder,
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    match (items.len() > 1).then(|| pool.build().ok()).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}
