//! Repeats the flags that name a release and its cluster, for a command that the user is told to run next.

use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::release::ReleaseArguments;
use crate::fleet::Shape;
use crate::pipeline::Words;
use crate::settings::ReleaseSpec;
use crate::source::text;

/// Flags that mean nothing to the next command. Every other one is repeated, so a new flag cannot be forgotten.
const DROPPED: [&str; 5] = ["ids", "quiet", "bootstrap", "job_image", "job"];
/// Flags whose value is a credential.
const HIDDEN: [&str; 2] = ["password", "kube_token"];
/// A `--set` may hold a password too.
const SETS: &str = "<the same --set flags>";

/// The command line as it was read.
#[derive(Default)]
pub struct Typed(ArgMatches);

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl Typed {
    /// The words for a flag, if the user gave it or set its variable.
    fn words_of(&self, flag: &Arg) -> Vec<String> {
        let id = flag.get_id().as_str();
        let Ok(Some(values)) = self.0.try_get_raw(id) else { return Vec::new() };
        if DROPPED.contains(&id) || self.0.value_source(id) == Some(ValueSource::DefaultValue) {
            return Vec::new();
        }
        let name = match (flag.get_short(), flag.get_long()) {
            (Some(short), _) => Some(format!("-{short}")),
            (None, long) => long.map(|long| format!("--{long}")),
        };
        if let Ok(Some(is_on)) = self.0.try_get_one::<bool>(id) {
            return name.into_iter().filter(|_| *is_on).collect();
        }
        if ["set", "set_string", "set_file", "set_json", "set_literal"].contains(&id) {
            return vec![SETS.to_owned()];
        }
        let mut words = Vec::new();
        for value in values.filter(|value| !value.is_empty()) {
            words.extend(name.clone());
            words.push(match HIDDEN.contains(&id) {
                true => "<the same>".to_owned(),
                false => text::display(Path::new(value)).replace("<stdin>", "-"),
            });
        }
        words
    }
}

impl Words for ReleaseArguments {
    fn naming(&self, spec: &ReleaseSpec, shape: Shape) -> Vec<String> {
        let command = ReleaseArguments::augment_args(Command::new("trueup"));
        let mut words = Vec::new();
        for flag in command.get_arguments() {
            words.extend(self.typed.words_of(flag));
            if flag.get_id() == "ids" && shape == Shape::List {
                words.extend(["--release".to_owned(), spec.id.clone()]);
            }
            // A command that connects would take the context's namespace.
            if flag.get_id() == "namespace" && spec.namespace.is_none() {
                words.extend(["-n".to_owned(), spec.request.namespace.clone()]);
            }
        }
        words.dedup_by(|a, b| a == SETS && b == SETS);
        words
    }
}
