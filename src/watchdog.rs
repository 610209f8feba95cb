//! Stops an evaluation that takes too much processor time or memory, in whichever library it is stuck.
//!
//! Its thread starts only once something gives cause, as that would slow down a small render.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use crate::error::Error;
use crate::limits;

const TICK: Duration = Duration::from_millis(5);

/// Ends the process. Without it nothing is watched.
static STOP: OnceLock<fn(Error) -> !> = OnceLock::new();
static WATCHED: Mutex<Vec<Weak<Account>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: RefCell<Weak<Account>> = const { RefCell::new(Weak::new()) };
}

struct Account {
    source: String,
    shares: u32,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    time: Duration,
    memory_at_start: Option<usize>,
    is_excused: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn stop_with(stop: fn(Error) -> !) {
    STOP.get_or_init(|| stop);
}

pub fn watch<T>(source: &str, work: impl FnOnce() -> T) -> T {
    watch_text(source, 0, work)
}

/// The same, with more room the longer the text is.
pub fn watch_text<T>(source: &str, bytes: usize, work: impl FnOnce() -> T) -> T {
    let shares = 1 + (bytes / limits::STREAM_BYTES_PER_SHARE) as u32;
    let account = Arc::new(Account { source: source.to_owned(), shares, usage: Mutex::default() });
    OWN.set(Arc::downgrade(&account));
    lock(&WATCHED).push(Arc::downgrade(&account));
    work()
}

/// For work that is slow by nature or waits for the network, and is limited otherwise.
pub fn excuse<T>(work: impl FnOnce() -> T) -> T {
    let set = |is_excused| {
        OWN.with_borrow(Weak::upgrade).inspect(|account| lock(&account.usage).is_excused = is_excused)
    };
    set(true);
    let result = work();
    set(false);
    result
}

/// To be called before work that has no limit of its own, or once there has been much.
pub fn wake() {
    static STARTED: Once = Once::new();
    if let Some(stop) = STOP.get() {
        STARTED.call_once(|| drop(std::thread::Builder::new().spawn(|| stop(first_excess()))));
    }
}

fn first_excess() -> Error {
    let factor = std::env::var("TRUEUP_LIMIT_FACTOR")
        .ok()
        .and_then(|factor| factor.parse::<u16>().ok())
        .unwrap_or(1)
        .max(1);

    let mut last = (Instant::now(), ProcessTime::now());
    loop {
        std::thread::sleep(TICK);
        let accounts: Vec<Arc<Account>> = {
            let mut watched = lock(&WATCHED);
            watched.retain(|account| account.strong_count() > 0);
            watched.iter().filter_map(Weak::upgrade).collect()
        };
        // Time that the process spent waiting, or off the processor, does not count.
        let busy = last.1.elapsed().min(last.0.elapsed());
        last = (Instant::now(), ProcessTime::now());
        let memory = memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem);
        for account in &accounts {
            let (mut usage, shares) = (lock(&account.usage), account.shares * u32::from(factor));
            let (most_time, most_memory) =
                (limits::EVALUATION_TIME * shares, limits::EVALUATION_BYTES.saturating_mul(shares as usize));
            if !usage.is_excused {
                usage.time += busy;
            }
            let grown = memory.saturating_sub(*usage.memory_at_start.get_or_insert(memory));
            let limit = match () {
                () if usage.time > most_time => format!("{:.1} s of processor time", most_time.as_secs_f32()),
                () if grown > most_memory.saturating_mul(accounts.len()) => {
                    format!("{} MiB of memory", most_memory >> 20)
                }
                () => continue,
            };
            return Error::new(format!("{} ran past the limit of {limit}", account.source))
                .note("for a chart that really needs more, set TRUEUP_LIMIT_FACTOR");
        }
    }
}
