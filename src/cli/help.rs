//! `trueup explain`, `trueup completions` and `trueup man`.

use std::path::Path;

use clap::CommandFactory;

use super::{Command, print};
use crate::error::{Doing, Result};
use crate::{report, rules};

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
