//! The arguments of the commands that work from a release's state, and what they share.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::{note, print, tell};
use crate::cluster::bootstrap::{self, Aim, Options};
use crate::cluster::{Api, Connection};
use crate::error::{Doing, Error, Failure, Result};
use crate::pipeline::home_namespace;
use crate::report::plain;
use crate::secrets::recipe::Recipe;
use crate::settings::{FILE_NAME, Merge, Overrides, Settings};

#[derive(clap::Args)]
#[group(skip)]
pub struct Whereabouts {
    /// Look in this namespace [default: that of the settings, $HELM_NAMESPACE, or the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Take the release's namespace and context from these settings [default: trueup.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read no settings
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    #[command(flatten)]
    pub connection: Connection,
}

/// A connection to a release's cluster.
pub struct Reached {
    pub api: Api,
    pub name: String,
    pub namespace: String,
}

impl Whereabouts {
    /// `name` is a release's name, or its id in the settings.
    pub fn reach(&self, name: Option<&str>) -> Result<Reached, Failure> {
        let said = self.settings_for(name)?;
        let connection = self
            .connection
            .for_context(said.context.as_deref())
            .map_err(|error| Failure::Refused(vec![error]))?;
        let api = Api::connect(&connection)?;
        let given = self.namespace.clone().or(said.namespace).filter(|namespace| !namespace.is_empty());
        let namespace = given.or_else(home_namespace).unwrap_or_else(|| api.namespace.clone());
        Ok(Reached { api, name: said.name.or(name.map(str::to_owned)).unwrap_or_default(), namespace })
    }

    fn settings_for(&self, name: Option<&str>) -> Result<Overrides> {
        let usual = PathBuf::from(FILE_NAME);
        let file = self.config.clone().or_else(|| (!self.no_config && usual.exists()).then_some(usual));
        let (Some(file), Some(name)) = (file, name) else { return Ok(Overrides::default()) };
        let Settings { defaults, releases, .. } = Settings::read(&file)?;
        let mut meant: Vec<Overrides> =
            releases.into_iter().map(|release| release.over(defaults.clone()).overrides).collect();
        meant.retain(|release| release.id() == name || release.name.as_deref() == Some(name));
        meant.retain(|release| {
            self.namespace.is_none() || release.namespace.is_none() || release.namespace == self.namespace
        });
        if meant.len() > 1 {
            meant.retain(|release| self.connection.for_context(release.context.as_deref()).is_ok());
            if meant.len() != 1 {
                return Err(Error::new(format!(
                    "the settings have several releases named {name}; give the id of one in place of its name"
                )));
            }
        }
        Ok(meant.pop().unwrap_or(defaults.overrides))
    }
}

/// Prints a line of what is being done. A closed pipe must not stop the writes half-way.
pub fn report(line: &str) {
    drop(print(&format!("{}\n", plain(line))));
}

/// Follows a recipe, and tells what came of it with `lead` before each line. Returns whether there was anything to write.
pub fn follow(api: &Api, recipe: &Recipe, aim: &Aim, options: Options, lead: &str) -> Result<bool, Failure> {
    let plan = bootstrap::run(api, recipe, aim, options, &|line| report(&format!("{lead}{line}")))?;
    if !plan.problems.is_empty() {
        let refusal = |problem| Error::new(problem).note("nothing was written");
        return Err(Failure::Refused(plan.problems.iter().map(refusal).collect()));
    }
    for line in plan.remarks.iter().chain(plan.notices.iter().map(|notice| &notice.text)) {
        note(&format!("{lead}{line}"));
    }
    Ok(!plan.writes.is_empty())
}

/// The user's answer, or `None` where there is no terminal to ask on.
pub fn ask(question: &str) -> Result<Option<bool>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    tell(&format!("{} [y/N]", plain(question)));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).doing("cannot read the answer")?;
    Ok(Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}

pub fn refusal(message: impl Into<String>) -> Failure {
    Failure::Refused(vec![Error::new(message)])
}
