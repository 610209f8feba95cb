//! The command line: one file a command, and the only code that prints or exits.

mod argocd;
mod as_helm;
mod bootstrap;
mod capabilities;
mod diff;
mod flux;
mod gate;
mod helm_flags;
mod help;
mod installed;
mod lint;
mod list;
mod post_render;
mod prune;
mod recipe;
mod release;
mod render;
mod repeat;
mod rotate;
mod snapshot;
mod status;
mod tie;

use std::io::Write;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::engine::Placed;
use crate::error::{Doing, Error, Failure, Result};
use crate::{limits, manifest, report};

const MAIN_STACK_BYTES: usize = if cfg!(windows) { 1 << 20 } else { 8 << 20 };

/// Renders Helm charts and Kubernetes manifests that are safe to commit and to apply again and again.
#[derive(Parser)]
#[command(
    version,
    defer = true,
    args_override_self = true,
    after_help = "Exit status: 0 fine, 1 findings, differences, refused as unsafe or timed out, 2 error."
)]
enum Command {
    /// Print safe manifests
    #[command(after_help = render::EXAMPLES)]
    Render(render::Arguments),
    /// Find what would wipe a Secret, race a webhook or be rejected by the cluster
    #[command(after_help = lint::EXAMPLES)]
    Lint(lint::Arguments),
    /// Show each release of a repository, and what was skipped
    #[command(after_help = list::EXAMPLES)]
    List(list::Arguments),
    /// Write the safe renders to snapshots/, or check them
    #[command(after_help = snapshot::EXAMPLES)]
    Snapshot(snapshot::Arguments),
    /// Show what a sync would change, and whether any of it is dangerous
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Arguments),
    /// Create a release's withheld Secrets in the cluster, and keep the live ones from being pruned
    #[command(after_help = bootstrap::EXAMPLES)]
    Bootstrap(bootstrap::Arguments),
    /// Wait until a release's webhooks answer
    #[command(after_help = gate::EXAMPLES)]
    Gate(recipe::RecipeArguments),
    /// Show a release's Secrets in the cluster, and what needs a person
    #[command(after_help = status::EXAMPLES)]
    Status(status::Arguments),
    /// Give a generated key a new value, and roll the pods
    #[command(after_help = rotate::ROTATE_EXAMPLES)]
    Rotate(rotate::RotateArguments),
    /// Put back an earlier value of a key, and roll the pods
    #[command(after_help = rotate::RESTORE_EXAMPLES)]
    Restore(rotate::RestoreArguments),
    /// Drop the old copies of a key whose value has leaked
    #[command(after_help = rotate::FORGET_EXAMPLES)]
    Forget(rotate::KeyArguments),
    /// Renew the generated certificates that are about to expire
    #[command(after_help = rotate::RENEW_EXAMPLES)]
    Renew(rotate::RenewArguments),
    /// Delete the Secrets that a release has dropped, or left behind when it was uninstalled
    #[command(after_help = prune::EXAMPLES)]
    Prune(prune::Arguments),
    /// Have a Job deleted along with another object
    #[command(hide = true)]
    Tie(tie::Arguments),
    /// Print a cluster's Kubernetes and API versions, for --capabilities
    #[command(after_help = capabilities::EXAMPLES)]
    Capabilities(crate::cluster::Connection),
    /// Make Helm's or Kustomize's output safe, as a post-renderer or a function
    #[command(after_help = post_render::EXAMPLES)]
    PostRender(release::ReleaseArguments),
    /// Serve as an Argo CD plugin
    #[command(subcommand)]
    Argocd(argocd::Command),
    /// Help a Flux HelmRelease
    #[command(subcommand)]
    Flux(flux::Command),
    /// Explain a rule, or list them all
    #[command(after_help = "Example:\n  trueup explain ca-bundle")]
    Explain { rule: Option<String> },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(trueup completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  trueup man /usr/local/share/man/man1")]
    Man { folder: std::path::PathBuf },
}

pub fn main() -> ! {
    // A panic's message may quote the text that was being read, which could be a Secret.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        stop(Error::new(format!("this is a fault in trueup, at {place}; please report it")))
    }));
    limits::check_factor().unwrap_or_else(|message| stop(message.into()));
    let finish = || std::process::exit(run().map_or_else(explain, |()| 0).into());
    if limits::stack_bytes() > MAIN_STACK_BYTES {
        stacker::grow(limits::stack_bytes(), finish)
    } else {
        finish()
    }
}

fn stop(error: Error) -> ! {
    std::process::exit(explain(error.into()).into())
}

fn run() -> Result<(), Failure> {
    let mut words = std::env::args_os();
    if words
        .next()
        .is_some_and(|program| std::path::Path::new(&program).file_stem().is_some_and(|name| name == "helm"))
    {
        return as_helm::run(words.collect());
    }
    match &Command::try_parse().unwrap_or_else(|_| parse_whole()) {
        Command::Render(arguments) => render::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Bootstrap(arguments) => bootstrap::run(arguments),
        Command::Capabilities(connection) => capabilities::run(connection),
        Command::Gate(arguments) => gate::run(arguments),
        Command::Status(arguments) => status::run(arguments),
        Command::Rotate(arguments) => rotate::rotate(arguments),
        Command::Restore(arguments) => rotate::restore(arguments),
        Command::Forget(arguments) => rotate::forget(arguments),
        Command::Renew(arguments) => rotate::renew(arguments),
        Command::Prune(arguments) => prune::run(arguments),
        Command::Tie(arguments) => tie::run(arguments),
        Command::Lint(arguments) => lint::run(arguments),
        Command::List(arguments) => list::run(arguments),
        Command::Snapshot(arguments) => snapshot::run(arguments),
        Command::PostRender(arguments) => post_render::run(arguments),
        Command::Argocd(command) => argocd::run(command),
        Command::Flux(command) => flux::run(command),
        Command::Explain { rule } => Ok(help::explain(rule.as_deref())?),
        Command::Completions { shell } => Ok(help::completions(*shell)?),
        Command::Man { folder } => Ok(help::man(folder)?),
    }
}

/// With Helm's idle flags and its rarer spellings.
#[cold]
fn parse_whole() -> Command {
    let mut whole =
        Command::command().mut_subcommand("render", |render| render.args(helm_flags::idle_flags()));
    whole.build();
    let words = helm_flags::plain_switches(&whole, std::env::args_os());
    if words.iter().any(|word| word == "-h") {
        whole = help::shortened(whole);
    }
    Command::from_arg_matches(&whole.get_matches_from(words)).unwrap_or_else(|error| error.exit())
}

/// Tells the user, and gives the exit status.
fn explain(failure: Failure) -> u8 {
    let (label, errors, status) = match failure {
        Failure::Refused(reasons) => ("refused", reasons, 1),
        Failure::Reported => return 1,
        Failure::Several(failures) => return failures.into_iter().map(explain).max().unwrap_or(2),
        Failure::Unmet(error) => ("error", vec![error], 1),
        Failure::Error(error) => ("error", vec![error], 2),
    };
    errors.iter().for_each(|error| tell(&report::diagnostic(label, error)));
    status
}

fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).doing("cannot write the output")
}

fn print_objects(placed: &[Placed]) -> Result<()> {
    let mut out = std::io::BufWriter::with_capacity(32 << 10, std::io::stdout().lock());
    let pieces = manifest::print(placed.iter().map(|placed| &placed.object));
    pieces
        .iter()
        .try_for_each(|piece| out.write_all(piece.as_bytes()))
        .and_then(|()| out.flush())
        .doing("cannot write the output")
}

fn print_coloured(text: &str, when: clap::ColorChoice) -> Result<()> {
    let choice = match when {
        clap::ColorChoice::Auto => anstream::AutoStream::choice(&std::io::stdout()),
        clap::ColorChoice::Always => anstream::ColorChoice::Always,
        clap::ColorChoice::Never => anstream::ColorChoice::Never,
    };
    // The stream would strip the colours too, but with a system call for each line.
    if choice == anstream::ColorChoice::Never {
        return print(&anstream::adapter::strip_str(text).to_string());
    }
    let mut out = anstream::AutoStream::new(std::io::stdout().lock(), choice);
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).doing("cannot write the output")
}

/// A line for the user. If standard error is closed, there is nobody to tell.
fn tell(text: &str) {
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

fn note(text: &str) {
    tell(&format!("trueup: {}", report::plain(text)));
}
