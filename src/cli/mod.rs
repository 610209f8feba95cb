//! The command line: one file a command, and the only code that prints or exits.

mod bootstrap;
mod capabilities;
mod delivery;
mod diff;
mod gate;
mod helm_flags;
mod inputs;
mod recipe;
mod release;
mod render;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::{Doing, Error, Result};
use crate::{limits, report};

/// Renders Helm charts and Kubernetes manifests that are safe to commit and to apply again and again.
#[derive(Parser)]
#[command(
    version,
    defer = true,
    args_override_self = true,
    after_help = "Exit status: 0 fine, 1 differences, refused as unsafe or timed out, 2 error."
)]
enum Command {
    /// Print safe manifests
    #[command(after_help = render::EXAMPLES)]
    Render(render::Arguments),
    /// Show what a sync would change, and whether any of it is dangerous
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Arguments),
    /// Create a release's withheld Secrets in the cluster, and keep the live ones from being pruned
    #[command(after_help = bootstrap::EXAMPLES)]
    Bootstrap(bootstrap::Arguments),
    /// Wait until a release's webhooks answer
    #[command(after_help = gate::EXAMPLES)]
    Gate(recipe::RecipeArguments),
    /// Print a cluster's Kubernetes and API versions, for --capabilities
    #[command(after_help = capabilities::EXAMPLES)]
    Capabilities(crate::cluster::Connection),
}

/// Why a command did not succeed.
enum Failure {
    /// The input is sound, but printing it would be unsafe.
    Refused(Vec<Error>),
    /// The differences have been printed.
    Differs,
    TimedOut(Error),
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Error(error)
    }
}

pub fn main() -> ExitCode {
    // Templates may nest deeper than the main thread's stack allows. The worker ends the process, which
    // saves winding its heap down.
    let worker = std::thread::Builder::new()
        .stack_size(limits::STACK_BYTES)
        .spawn(|| std::process::exit(run().map_or_else(explain, |()| 0).into()));
    let error = match worker.doing("cannot start a thread").map(std::thread::JoinHandle::<()>::join) {
        Ok(_) => Error::new("this is a fault in trueup; please report it"),
        Err(error) => error,
    };
    ExitCode::from(explain(error.into()))
}

fn run() -> Result<(), Failure> {
    let command = Command::try_parse().unwrap_or_else(|_| {
        let mut whole = Command::command();
        whole.build();
        Command::parse_from(helm_flags::plain_switches(&whole, std::env::args_os()))
    });
    match &command {
        Command::Render(arguments) => render::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Bootstrap(arguments) => bootstrap::run(arguments),
        Command::Capabilities(connection) => capabilities::run(connection),
        Command::Gate(arguments) => gate::run(arguments),
    }
}

/// Tells the user, and gives the exit status.
fn explain(failure: Failure) -> u8 {
    let (label, errors, status) = match failure {
        Failure::Refused(reasons) => ("refused", reasons, 1),
        Failure::Differs => return 1,
        Failure::TimedOut(error) => ("error", vec![error], 1),
        Failure::Error(error) => ("error", vec![error], 2),
    };
    errors.iter().for_each(|error| tell(&report::diagnostic(label, error)));
    status
}

fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).doing("cannot write the output")
}

/// A line for the user. If standard error is closed, there is nobody to tell.
fn tell(text: &str) {
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

fn note(text: &str) {
    tell(&format!("trueup: {}", report::plain(text)));
}
