//! The threads that help with one release.
//!
//! A render is over in a few milliseconds. Starting a general pool, or waking a thread that sleeps, takes longer than
//! most of its jobs, so a helper starts on demand, polls for work, and ends once there has been none for a moment.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::cores;

/// The bytes of text that a thread must have handed out before a helper starts.
pub const WORTH_HELPERS: usize = 24 * 1024;
/// The same before the watchdog does.
pub const WORTH_WATCHING: usize = 1 << 20;
const MOST_HELPERS: usize = 3;
/// The jobs that may wait for each helper before another starts.
const BACKLOG: usize = 64;
const PATIENCE: Duration = Duration::from_millis(2);

pub trait Job: Send + Sync {
    fn run(&self);
}

#[derive(Clone, Copy)]
pub enum Turn {
    First,
    Last,
}

struct Queue {
    /// Work that nobody holds any more is not done.
    jobs: [VecDeque<Weak<dyn Job>>; 2],
    helpers: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: [VecDeque::new(), VecDeque::new()], helpers: 0 });
static SPARE_CORES: LazyLock<usize> = LazyLock::new(|| cores::count().saturating_sub(1).min(MOST_HELPERS));

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    static HANDED_OUT: Cell<usize> = const { Cell::new(0) };
}

/// For a thread beside which the other cores are busy already.
pub fn do_without() {
    IS_ALONE.set(true);
}

fn queue() -> MutexGuard<'static, Queue> {
    poll(|| QUEUE.try_lock().ok()).unwrap_or_else(|| QUEUE.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn offer(bytes: usize, job: Weak<dyn Job>, turn: Turn) {
    HANDED_OUT.set(HANDED_OUT.get().saturating_add(bytes));
    if HANDED_OUT.get() >= WORTH_WATCHING {
        crate::watchdog::wake();
    }
    if IS_ALONE.get() || *SPARE_CORES == 0 {
        return;
    }
    let mut queue = queue();
    queue.jobs[turn as usize].push_back(job);
    let is_wanted = HANDED_OUT.get() >= WORTH_HELPERS
        && queue.jobs.iter().map(VecDeque::len).sum::<usize>() > queue.helpers * BACKLOG;
    if is_wanted && queue.helpers < *SPARE_CORES {
        queue.helpers += 1;
        drop(queue);
        let builder = std::thread::Builder::new().stack_size(super::STACK_BYTES);
        let leave = cores::leaving_this_one();
        // Where no thread can start, each job is still done by whoever needs it.
        drop(builder.spawn(move || {
            leave();
            help();
        }));
        // The new thread may stand in line on this core, and must run in order to leave it.
        std::thread::yield_now();
    }
}

fn help() {
    do_without();
    super::make_room();
    while let Some(job) = poll(|| QUEUE.try_lock().ok()?.jobs.iter_mut().find_map(VecDeque::pop_front)) {
        job.upgrade().inspect(|job| job.run());
    }
    queue().helpers -= 1;
}

/// Tries again and again for a moment, without sleeping.
pub fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    attempt().or_else(|| {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            std::thread::yield_now();
            if let Some(result) = attempt() {
                return Some(result);
            }
        }
        None
    })
}
