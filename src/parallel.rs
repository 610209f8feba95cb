//! Spreads releases and requests over threads. One release has too little work to pay for starting any.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

const REQUESTS_AT_ONCE: usize = 16;

/// The results in order, for whole releases.
pub fn releases<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    map_on(ThreadPoolBuilder::new(), items.iter().collect(), work)
}

/// The results in order, for work that waits for the network.
pub fn requests<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    map_on(ThreadPoolBuilder::new().num_threads(items.len().min(REQUESTS_AT_ONCE)), items, work)
}

/// Where no thread can start, this one does all the work.
fn map_on<T: Send, R: Send>(
    pool: ThreadPoolBuilder,
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    if items.len() > 1
        && let Ok(pool) = pool.stack_size(crate::limits::stack_bytes()).build()
    {
        return pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect());
    }
    items.into_iter().map(work).collect()
}
