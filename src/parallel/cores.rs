//! The cores that the process may use.

#[cfg(target_os = "linux")]
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The standard library also reads the control group's files, which takes longer than starting a thread.
#[cfg(target_os = "linux")]
pub fn count() -> usize {
    sched_getaffinity(None).map_or(1, |allowed| allowed.count() as usize)
}

/// Linux may leave a new thread waiting on its parent's core for longer than a render takes.
#[cfg(target_os = "linux")]
pub fn leaving_this_one() -> impl FnOnce() + Send {
    let busy = sched_getcpu();
    move || {
        if let Ok(mut others) = sched_getaffinity(None) {
            others.unset(busy);
            let _ = sched_setaffinity(None, &others);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[cfg(not(target_os = "linux"))]
pub fn leaving_this_one() -> impl FnOnce() + Send {
    || ()
}
