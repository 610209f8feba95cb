//! `-h`, `trueup explain`, `trueup completions` and `trueup man`.

use std::path::Path;

use clap::CommandFactory;

use super::{Command, print};
use crate::error::{Doing, Result};
use crate::{report, rules};

const MOST_FLAGS_IN_SHORT_HELP: usize = 12;

/// The flags that `-h` shows of a command that has more, in this order. Any other is only in `--help`.
fn essential_flags(command: &str) -> &'static [&'static str] {
    match command {
        "lint" => &[
            "namespace",
            "values",
            "set",
            "repo",
            "version",
            "release",
            "target",
            "kube-version",
            "crds",
            "against",
            "format",
            "strict",
        ],
        "diff" => &[
            "namespace",
            "values",
            "set",
            "repo",
            "version",
            "release",
            "target",
            "kube-context",
            "against",
            "format",
            "fail-on",
            "ignore",
        ],
        "snapshot" => {
            &["namespace", "values", "set", "repo", "version", "release", "target", "check", "output-dir"]
        }
        "list" => &["config", "release", "flux", "application", "helm-release", "var", "clusters", "format"],
        "bootstrap" => &[
            "namespace",
            "values",
            "set",
            "repo",
            "version",
            "release",
            "target",
            "kube-context",
            "dry-run",
            "overwrite",
            "protect-only",
            "yes",
        ],
        "gate" => &["namespace", "values", "set", "repo", "version", "release", "kube-context", "timeout"],
        "post-render" => {
            &["namespace", "target", "render-sensitive", "job-image", "bootstrap", "keep", "config"]
        }
        "patches" => &[
            "helm-release",
            "namespace",
            "values",
            "release",
            "job-image",
            "output-dir",
            "controller-version",
            "check",
        ],
        "render" => &[
            "namespace",
            "values",
            "set",
            "repo",
            "version",
            "target",
            "job-image",
            "seal",
            "render-sensitive",
            "output-dir",
            "release",
            "raw",
        ],
        "status" => &["namespace", "all-namespaces", "format", "config", "kube-context"],
        "rotate" => &["namespace", "ca", "dry-run", "yes", "kube-context"],
        "restore" => &["namespace", "to", "dry-run", "yes", "kube-context"],
        "forget" | "renew" => &["namespace", "dry-run", "config", "kube-context", "timeout"],
        "prune" => &["namespace", "all", "delete-state", "dry-run", "yes", "kube-context"],
        _ => &["namespace", "values", "set", "repo", "version", "release", "kube-context"],
    }
}

/// A command that is built, and those below it, as `-h` shows them.
pub fn shortened(command: clap::Command) -> clap::Command {
    let command = command.mut_subcommands(shortened);
    let is_optional =
        |flag: &clap::Arg| flag.get_long().is_some_and(|name| name != "help") && !flag.is_required_set();
    if command.get_arguments().filter(|flag| is_optional(flag) && !flag.is_hide_set()).count()
        <= MOST_FLAGS_IN_SHORT_HELP
    {
        return command;
    }
    let essential = essential_flags(command.get_name());
    let examples = command.get_after_help().map(|examples| format!("{examples}\n\n")).unwrap_or_default();
    command.after_help(format!("{examples}These are the usual flags. --help shows all of them.")).mut_args(
        |flag| match essential.iter().position(|name| flag.get_long() == Some(name)) {
            Some(place) => flag.display_order(place).help_heading(None).hide_env(true),
            None if is_optional(&flag) => flag.hide(true),
            None => flag,
        },
    )
}

pub fn explain(id: Option<&str>) -> Result<()> {
    print(&id.map(rules::find).transpose()?.map_or_else(report::rule_list, report::rule_page))
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "trueup", &mut script);
    print(&String::from_utf8_lossy(&script))
}

pub fn man(folder: &Path) -> Result<()> {
    let written =
        std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Command::command(), folder));
    written.doing(format_args!("cannot write to {}", folder.display()))
}
