//! Spreads work over the cores, where there is enough of it to pay for starting threads.

use std::cell::Cell;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use rayon::prelude::*;

/// The bytes of text that a thread must have handed out before helpers start.
pub const WORTH_HELPERS: usize = 48 * 1024;
const WORTH_WATCHING: usize = 1 << 20;
const MOST_HELPERS: usize = 3;
const REQUESTS_AT_ONCE: usize = 16;
/// Room for `limits::NESTING` levels of a parser in a debug build.
const STACK_BYTES: usize = 32 << 20;

static HELPERS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let count = (std::thread::available_parallelism().ok()?.get() - 1).min(MOST_HELPERS);
    (count > 0)
        .then(|| rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).build().ok())?
});

thread_local! {
    /// The other cores are busy with other releases.
    static IS_ONE_OF_MANY: Cell<bool> = const { Cell::new(false) };
    static HANDED_OUT: Cell<usize> = const { Cell::new(0) };
}

/// Work that a helper may do in the meantime. Whoever needs the result first does it, so nobody waits for a turn.
pub struct Later<R>(Arc<Mutex<State<R>>>);

struct State<R> {
    work: Option<Box<dyn FnOnce() -> R + Send>>,
    result: Option<R>,
}

impl<R> State<R> {
    fn finish(&mut self) {
        if let Some(work) = self.work.take() {
            self.result = Some(work());
        }
    }
}

/// `bytes` is the size of the text that the work stands for.
pub fn later<R: Send + 'static>(bytes: usize, work: impl FnOnce() -> R + Send + 'static) -> Later<R> {
    let later = Later(Arc::new(Mutex::new(State { work: Some(Box::new(work)), result: None })));
    HANDED_OUT.set(HANDED_OUT.get().saturating_add(bytes));
    if HANDED_OUT.get() >= WORTH_WATCHING {
        crate::watchdog::wake();
    }
    if HANDED_OUT.get() >= WORTH_HELPERS
        && !IS_ONE_OF_MANY.get()
        && let Some(helpers) = &*HELPERS
    {
        // Work that nobody holds any more is not done.
        let shared = Arc::downgrade(&later.0);
        helpers.spawn_fifo(move || shared.upgrade().map(Later).iter().for_each(Later::help));
    }
    later
}

impl<R> Clone for Later<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R> Later<R> {
    /// Does the work, unless someone else is at it.
    pub fn help(&self) {
        if let Ok(mut state) = self.0.try_lock() {
            state.finish();
        }
    }

    fn finished(&self) -> MutexGuard<'_, State<R>> {
        let mut state = self.0.lock().expect("the work did not panic");
        state.finish();
        state
    }

    pub fn take(self) -> R {
        self.finished().result.take().expect("a result is taken once")
    }

    pub fn get(&self) -> R
    where
        R: Clone,
    {
        self.finished().result.clone().expect("a result that is shared is not taken")
    }
}

/// The results in order. Helpers work from the front, so this starts at the back.
pub fn all<R>(work: Vec<Later<R>>) -> impl Iterator<Item = R> {
    work.iter().rev().for_each(Later::help);
    work.into_iter().map(Later::take)
}

/// The results in order, for whole releases.
pub fn releases<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(crate::limits::STACK_BYTES)
        .start_handler(|_| IS_ONE_OF_MANY.set(true));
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
