//! Spreads work over the cores, where there is enough of it to pay for starting threads.

use std::sync::LazyLock;

use rayon::prelude::*;

const WORTH_THREADS: usize = 128 * 1024;
const MOST_THREADS: usize = 4;
/// Room for `limits::NESTING` levels of a parser in a debug build.
const STACK_BYTES: usize = 32 << 20;

static POOL: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().ok()?.get().min(MOST_THREADS);
    (threads > 1)
        .then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().ok())?
});

/// The results in order. `bytes` is the size of the text that an item stands for.
pub fn map<T: Send, R: Send>(
    items: Vec<T>,
    bytes: impl Fn(&T) -> usize,
    work: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    let pays = items.len() > 1 && items.iter().map(bytes).sum::<usize>() >= WORTH_THREADS;
    match pays.then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}
