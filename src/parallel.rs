//! Spreads releases and requests over threads. One release has too little work to pay for starting any.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const REQUESTS_AT_ONCE: usize = 16;

/// The results in order, for whole releases.
pub fn releases<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| start(ThreadPoolBuilder::new()));
    let items = Vec::from_iter(items);
    map_on(if items.len() > 1 { POOL.as_ref() } else { None }, items, work)
}

/// The results in order, for work that waits for the network.
pub fn requests<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let threads = items.len().min(REQUESTS_AT_ONCE);
    let Some(pool) = (threads > 1).then(|| start(ThreadPoolBuilder::new().num_threads(threads))).flatten()
    else {
        return map_on(None, items, work);
    };
    // A pool's thread that waits for another pool starts more releases meanwhile, each of which would wait in turn.
    let outcome = std::thread::scope(|scope| scope.spawn(|| map_on(Some(&pool), items, work)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Where no thread can start, the caller's does all the work.
fn start(pool: ThreadPoolBuilder) -> Option<ThreadPool> {
    pool.stack_size(crate::limits::stack_bytes()).build().ok()
}

fn map_on<T: Send, R: Send>(
    pool: Option<&ThreadPool>,
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    match pool {
        Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}
