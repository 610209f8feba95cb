//! `trueup rotate`, `restore`, `forget` and `renew`.

use super::installed::{Reached, Whereabouts, ask, follow, refusal, report};
use super::{Failure, note};
use crate::cluster::bootstrap::{Aim, Options, Rotation};
use crate::cluster::installed::{Chosen, Holding, Installed};
use crate::error::Error;

pub const ROTATE_EXAMPLES: &str = "Examples:
  trueup rotate redis redis/redis-password -n cache --dry-run
  trueup rotate operator operator-tls/tls.crt -n system --ca";
pub const RESTORE_EXAMPLES: &str = "Examples:
  trueup restore redis redis/redis-password -n cache
  trueup restore redis redis/redis-password -n cache --to 2";
pub const FORGET_EXAMPLES: &str = "Examples:
  trueup forget redis redis/redis-password -n cache";
pub const RENEW_EXAMPLES: &str = "Examples:
  trueup renew operator -n system --dry-run";

#[derive(clap::Args)]
#[group(skip)]
pub struct KeyArguments {
    /// The release's name
    name: String,
    /// The key, with NAMESPACE/ before it if several Secrets have that name
    #[arg(value_name = "SECRET/KEY")]
    key: String,
    /// List each write, and make none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct RotateArguments {
    /// Replace the CA that signs the certificate too
    #[arg(long)]
    ca: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    key: KeyArguments,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct RestoreArguments {
    /// Go back this many values, as status numbers them
    #[arg(long, value_name = "NUMBER", default_value = "1")]
    to: std::num::NonZeroUsize,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    key: KeyArguments,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct RenewArguments {
    /// The release's name
    name: String,
    /// Of a release with several sources, renew only the one that has this Secret
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,
    /// List each write, and make none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

impl KeyArguments {
    fn open(&self) -> Result<(Reached, Installed), Failure> {
        let reached = self.whereabouts.reach(Some(&self.name))?;
        let installed = Installed::open(&reached.api, &reached.name, &reached.namespace)?;
        Ok((reached, installed))
    }

    fn options(&self) -> Options {
        Options { dry_run: self.dry_run, timeout: self.whereabouts.connection.timeout() }
    }
}

#[derive(clap::Args)]
#[group(skip)]
struct Consent {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    /// Data outside the Secrets may depend on anything but a certificate.
    fn warn_and_ask(&self, key: &Chosen<'_>, arguments: &KeyArguments) -> Result<(), Failure> {
        if key.holding() == Holding::Certificate || key.live.is_empty() {
            return Ok(());
        }
        note(&format!(
            "warning: a database or encrypted data may still need the present value of {}, and trueup changes only the Secrets; restore brings that value back",
            key.name
        ));
        if !self.yes && !arguments.dry_run && ask("Go on?")? == Some(false) {
            return Err(refusal("nothing was written"));
        }
        Ok(())
    }
}

pub fn rotate(arguments: &RotateArguments) -> Result<(), Failure> {
    let (Reached { api, .. }, installed) = arguments.key.open()?;
    let key = installed.choose(&api, &arguments.key.key)?;
    match key.holding() {
        Holding::Given => {
            return Err(refusal(format!(
                "the chart does not generate {}; change it in the values",
                key.name
            )));
        }
        Holding::Drawn if arguments.ca => {
            return Err(Error::new(format!("--ca is for a certificate, and {} holds none", key.name)).into());
        }
        _ if key.live.is_empty() => {
            return Err(refusal(format!(
                "{} is missing; bring it back with restore or bootstrap first",
                key.name
            )));
        }
        _ => {}
    }
    arguments.consent.warn_and_ask(&key, &arguments.key)?;
    let aim = Aim::Rotate(Rotation { key: key.name, from: key.live, includes_authority: arguments.ca });
    follow(&api, &key.recipe, &aim, arguments.key.options(), "").map(drop)
}

pub fn restore(arguments: &RestoreArguments) -> Result<(), Failure> {
    let (Reached { api, .. }, installed) = arguments.key.open()?;
    let key = installed.choose(&api, &arguments.key.key)?;
    let earlier = key.history.map(|history| history.earlier(&key.live)).unwrap_or_default();
    let Some(version) = earlier.get(arguments.to.get() - 1) else {
        return Err(refusal(match earlier.len() {
            0 => format!("there is no earlier value of {}", key.name),
            count => format!("the earlier values of {} go up to number {count}", key.name),
        }));
    };
    arguments.consent.warn_and_ask(&key, &arguments.key)?;
    let aim = Aim::Restore(key.name.clone(), (*version).clone());
    follow(&api, &key.recipe, &aim, arguments.key.options(), "")?;
    if key.holding() == Holding::Given && !key.live.is_empty() {
        note(&format!(
            "the values give {}, so change them too, or the next bootstrap or Job follows them again",
            key.name
        ));
    }
    Ok(())
}

pub fn forget(arguments: &KeyArguments) -> Result<(), Failure> {
    let (Reached { api, .. }, installed) = arguments.open()?;
    let key = installed.choose(&api, &arguments.key)?;
    let forgetting = installed.forgetting(&api, &key)?;
    if !arguments.dry_run {
        installed.forget(&api, &forgetting)?;
    }
    for line in &forgetting.lines {
        report(&format!("{}{line}", if arguments.dry_run { "would " } else { "" }));
    }
    if forgetting.retires_authority && !arguments.dry_run {
        follow(&api, &key.recipe, &Aim::Finish, arguments.options(), "")?;
    }
    if forgetting.lines.is_empty() {
        note(&format!("there is no old value of {}; if the live one has leaked, replace it first", key.name));
    }
    for label in &forgetting.still_live {
        note(&format!("the present value of {label} still holds an old value of {}", key.name));
    }
    Ok(())
}

pub fn renew(arguments: &RenewArguments) -> Result<(), Failure> {
    let Reached { api, name, namespace } = arguments.whereabouts.reach(Some(&arguments.name))?;
    let mut recipes = Installed::open(&api, &name, &namespace)?.certificate_recipes();
    if let Some(wanted) = &arguments.secret {
        recipes.retain(|recipe| recipe.secrets.iter().any(|secret| secret.name == *wanted));
    }
    let options = Options { dry_run: arguments.dry_run, timeout: arguments.whereabouts.connection.timeout() };
    let mut has_written = false;
    for recipe in &recipes {
        has_written |= follow(&api, recipe, &Aim::Renew, options, "")?;
    }
    if !has_written {
        note("nothing to renew");
    }
    Ok(())
}
