//! `trueup argocd`: a config management plugin.

use clap::{Args, FromArgMatches};

use super::release::ReleaseArguments;
use super::{print, print_objects};
use crate::error::{Error, Failure, Result};
use crate::fetch::confine::{Bounds, confine};
use crate::fleet::argocd::{announcement, plugin};
use crate::pipeline::{self, Invocation, Purpose};
use crate::settings::{Draft, Merge};

const WHERE_FLAGS_ARE: &str = "in Argo CD, --job-image is the server's TRUEUP_JOB_IMAGE; other flags, such as --bootstrap and \
    --set-secret, are parameters, named trueup.bootstrap and trueup.setSecret in a Helm source";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the safe manifests of the app in the current folder, as Argo CD's variables describe it
    Generate {
        /// Allow dependencies and value files from below this URL
        #[arg(long, value_name = "URL", env = "TRUEUP_ALLOWED_URLS", value_delimiter = ',')]
        allow_url: Vec<String>,
    },
    /// Announce the plugin's parameters
    Parameters,
}

pub fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Generate { allow_url } => generate(allow_url),
        Command::Parameters => Ok(print(&format!("{:#}\n", announcement()))?),
    }
}

fn generate(allowed_urls: &[String]) -> Result<(), Failure> {
    let root = plugin::repository_root()?;
    confine(Bounds { paths: vec![root.clone()], urls: allowed_urls.to_vec() });
    render(plugin::app(&root)?)
}

/// The flags that the server's variables stand for.
fn server_arguments() -> Result<ReleaseArguments> {
    let command = ReleaseArguments::augment_args(clap::Command::new("trueup"));
    let arguments =
        command.try_get_matches_from(["trueup"]).and_then(|given| ReleaseArguments::from_arg_matches(&given));
    arguments.map_err(|error| Error::new(error.to_string()))
}

/// Renders an app by the app's own options, then the server's variables, then the settings in the app's folder.
pub fn render(app: Draft) -> Result<(), Failure> {
    let server = server_arguments()?;
    let fleet =
        plugin::releases(app.over(server.overrides.clone().into()), &server.settings()?, &server.remote)?;
    let invocation = Invocation {
        words: &["--application", "<FILE of this Application>"],
        ..server.invocation(fleet.shape)
    };
    let (mut placed, mut notes) = (Vec::new(), fleet.notes());
    for member in &fleet.members {
        let mut plan =
            pipeline::plan(member.release()?, &invocation, Purpose::Apply).map_err(
                |failure| match failure {
                    Failure::Refused(_) => failure.noting(WHERE_FLAGS_ARE),
                    other => other,
                },
            )?;
        plan.join_stream(fleet.shape)?;
        placed.append(&mut plan.objects);
        notes.append(&mut plan.notes);
    }
    print_objects(&placed)?;
    server.tell(&notes);
    std::mem::forget(placed);
    Ok(())
}
