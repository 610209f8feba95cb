//! Work that a helper may do in the meantime. Whoever needs the result first does it, so nobody waits for a turn.

use std::sync::{Arc, Mutex, MutexGuard};

use super::helpers::{self, Job, Turn};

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

impl<R: Send> Job for Mutex<State<R>> {
    fn run(&self) {
        if let Ok(mut state) = self.try_lock() {
            state.finish();
        }
    }
}

/// `bytes` is the size of the text that the work stands for.
pub fn later<R: Send + 'static>(bytes: usize, work: impl FnOnce() -> R + Send + 'static) -> Later<R> {
    offered(bytes, work, Turn::Last)
}

/// The same for work that a helper should do before all else.
pub fn soon<R: Send + 'static>(bytes: usize, work: impl FnOnce() -> R + Send + 'static) -> Later<R> {
    offered(bytes, work, Turn::First)
}

fn offered<R: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> R + Send + 'static,
    turn: Turn,
) -> Later<R> {
    let state = Arc::new(Mutex::new(State { work: Some(Box::new(work)), result: None }));
    helpers::offer(bytes, Arc::downgrade(&state) as _, turn);
    Later(state)
}

impl<R> Clone for Later<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R: Send> Later<R> {
    /// Does the work, unless someone else is at it.
    pub fn help(&self) {
        self.0.run();
    }

    fn finished(&self) -> MutexGuard<'_, State<R>> {
        let mut state = helpers::poll(|| self.0.try_lock().ok())
            .unwrap_or_else(|| self.0.lock().expect("the work did not panic"));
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
pub fn all<R: Send>(work: Vec<Later<R>>) -> impl Iterator<Item = R> {
    work.iter().rev().for_each(Later::help);
    work.into_iter().map(Later::take)
}

/// The same for groups of work, such as the documents of each file.
pub fn all_grouped<R: Send>(groups: Vec<Vec<Later<R>>>) -> impl Iterator<Item = impl Iterator<Item = R>> {
    groups.iter().flatten().rev().for_each(Later::help);
    groups.into_iter().map(|group| group.into_iter().map(Later::take))
}
