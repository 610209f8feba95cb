//! Groups of flags that few runs use. Setting up a flag takes as long as rendering a few lines, so a command line is
//! first read without them.

use std::cell::Cell;

use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

thread_local! {
    static IS_LEFT_OUT: Cell<bool> = const { Cell::new(false) };
}

/// Its default must be what it is with none of its flags given, and its variables must start with `HELM_`.
pub struct Rare<T>(T);

/// `None` where the command line has to be read whole: for a rare flag, for help, or to tell a mistake.
pub fn without_them<T>(parse: impl FnOnce() -> Result<T, Error>) -> Option<T> {
    IS_LEFT_OUT.set(!std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_")));
    let parsed = parse().ok();
    IS_LEFT_OUT.set(false);
    parsed
}

impl<T> std::ops::Deref for Rare<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: FromArgMatches + Default> FromArgMatches for Rare<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        if IS_LEFT_OUT.get() { Ok(T::default()) } else { T::from_arg_matches(matches) }.map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl<T: Args + Default> Args for Rare<T> {
    fn augment_args(command: Command) -> Command {
        if IS_LEFT_OUT.get() { command } else { T::augment_args(command) }
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}
