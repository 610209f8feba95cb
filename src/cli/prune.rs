//! `trueup prune`.

use super::installed::{Reached, Whereabouts, ask, refusal, report};
use super::{Failure, note};
use crate::cluster::Api;
use crate::cluster::installed::{Installed, Reach};

pub const EXAMPLES: &str = "Examples:
  trueup prune redis -n cache --dry-run
  trueup prune redis -n cache --delete-state    # after an uninstall, to leave nothing";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The release's name
    name: String,
    /// Delete all that bootstrap made, where trueup cannot see that the release is uninstalled
    #[arg(long)]
    all: bool,
    /// Delete the state too, and with it every copy and CA
    #[arg(long)]
    delete_state: bool,
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Reached { api, name, namespace } = arguments.whereabouts.reach(Some(&arguments.name))?;
    let installed = Installed::open(&api, &name, &namespace)?;
    let reach = if arguments.all || installed.is_uninstalled(&api)? { Reach::All } else { Reach::Dropped };
    if arguments.delete_state {
        check_state_may_go(&api, &installed, reach)?;
    }
    let pruning = installed.pruning(&api, reach)?;
    pruning.remarks.iter().for_each(|remark| note(remark));
    let mut doomed: Vec<String> = pruning.doomed.iter().map(|(address, _)| address.to_string()).collect();
    if arguments.delete_state {
        doomed.extend(installed.state_addresses().iter().map(ToString::to_string));
    }
    if doomed.is_empty() {
        note("nothing to delete");
        return Ok(());
    }
    if arguments.dry_run || !arguments.yes {
        if reach == Reach::All && !arguments.all {
            note(&format!("the objects of the release {name} are gone, so all of its Secrets count"));
        }
        doomed.iter().for_each(|address| report(&format!("would delete {address}")));
        if arguments.dry_run {
            return Ok(());
        }
        if ask("Delete these?")? != Some(true) {
            return Err(refusal("nothing was deleted; answer yes on a terminal, or add --yes"));
        }
    }
    installed.prune(&api, &pruning, &report)?;
    if arguments.delete_state {
        Installed::open(&api, &name, &namespace)?.delete_states(&api, &report)?;
    }
    Ok(())
}

fn check_state_may_go(api: &Api, installed: &Installed, reach: Reach) -> Result<(), Failure> {
    let claims: Vec<String> = installed.remaining_claims(api)?.iter().map(ToString::to_string).collect();
    if !claims.is_empty() {
        let claims = claims.join(", ");
        return Err(refusal(format!(
            "the data in {claims} may need the values in the state; delete the claims first"
        )));
    }
    if reach == Reach::Dropped {
        return Err(refusal(
            "the release still seems to be installed, and needs its state; if it is not, add --all",
        ));
    }
    Ok(())
}
