//! Spreads work over the cores, where there is enough of it to pay for starting threads.

use std::cell::Cell;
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
    match (pays && !IS_ONE_OF_MANY.get()).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}

thread_local! {
    /// The other cores are busy with other releases.
    static IS_ONE_OF_MANY: Cell<bool> = const { Cell::new(false) };
}

/// The same for whole releases.
pub fn releases<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(crate::limits::STACK_BYTES)
        .start_handler(|_| IS_ONE_OF_MANY.set(true));
    match (items.len() > 1).then(|| pool.build().ok()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(work).collect()),
        None => items.iter().map(work).collect(),
    }
}

const REQUESTS_AT_ONCE: usize = 16;

/// The same for work that waits for the network.
pub fn requests<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(items.len().min(REQUESTS_AT_ONCE))
        .stack_size(STACK_BYTES);
    match (items.len() > 1).then(|| pool.build().ok()).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}

/// Runs `other`, if there is one, on a thread of its own while `main` runs on this one.
pub fn beside<A: Send, B>(other: Option<impl Fn() -> A + Sync>, main: impl FnOnce() -> B) -> (Option<A>, B) {
    let Some(other) = &other else { return (None, main()) };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, other);
        let result = main();
        (
            Some(thread.map_or_else(
                |_| other(),
                |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )),
            result,
        )
    })
}
