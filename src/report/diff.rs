//! A diff as text, a summary, JSON or Markdown.

use std::collections::BTreeSet;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::{Value as Json, json};

use super::plain;
use crate::diff::{Action, Change, Report};
use crate::manifest::Identity;
use crate::output::Files;
use crate::yaml::write_json;

/// GitHub takes a comment of up to 65,536 characters.
const LONGEST_COMMENT: usize = 60_000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DiffFormat {
    /// A unified diff
    Text,
    /// A line for each object
    Summary,
    Json,
    /// For a comment on a pull request
    Markdown,
}

/// With colour codes, for the terminal's stream to keep or strip.
pub fn diff(report: &Report, format: DiffFormat, context: usize) -> String {
    match format {
        DiffFormat::Json => {
            let mut document = json!({ "version": 1 });
            json_patch::merge(&mut document, &json!(report));
            format!("{document:#}\n")
        }
        DiffFormat::Markdown => markdown(report, context),
        _ if report.changes.is_empty() && report.dangers.is_empty() => String::new(),
        _ => text(report, (format == DiffFormat::Text).then_some(context)),
    }
}

fn name(object: &Identity) -> String {
    let name = if object.namespace.is_empty() {
        object.to_string()
    } else {
        format!("{object} in {}", object.namespace)
    };
    plain(&name).replace('\n', " ")
}

fn verb(action: Action) -> &'static str {
    ["created", "configured", "relabelled", "deleted"][action as usize]
}

fn totals(report: &Report) -> String {
    let count = |action: Action| {
        let count = report.changes.iter().filter(|change| change.action == action).count();
        (count > 0).then(|| {
            format!(
                "{count} {}",
                if action == Action::Relabelled { "with only a new version label" } else { verb(action) }
            )
        })
    };
    let counts = [Action::Created, Action::Configured, Action::Relabelled, Action::Deleted]
        .into_iter()
        .filter_map(count);
    counts.chain([format!("{} unchanged", report.unchanged)]).collect::<Vec<_>>().join(", ")
}

fn shown(report: &Report) -> impl Iterator<Item = &Change> {
    report.changes.iter().filter(|change| change.action != Action::Relabelled)
}

fn hunks(change: &Change, context: usize) -> String {
    let yaml = |side: &Option<Json>| {
        let sorted = side.clone().map(|mut body| {
            body.sort_all_objects();
            write_json(&body)
        });
        sorted.unwrap_or_default()
    };
    unified(&yaml(&change.before), &yaml(&change.after), context)
}

fn unified(before: &str, after: &str, context: usize) -> String {
    let lines =
        similar::TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(before, after);
    plain(&lines.unified_diff().context_radius(context).to_string())
}

fn text(report: &Report, context: Option<usize>) -> String {
    let (mut out, bold, red) = (String::new(), Style::new().bold(), AnsiColor::Red.on_default().bold());
    for danger in &report.dangers {
        let _ = writeln!(
            out,
            "{red}danger:{red:#} {}: {} [{}]",
            name(&danger.object),
            plain(&danger.message).replace('\n', " "),
            danger.id
        );
    }
    for change in shown(report) {
        let (name, verb) = (name(&change.object), verb(change.action));
        let Some(context) = context else {
            let _ = writeln!(out, "{verb:10} {name}");
            continue;
        };
        let _ = writeln!(
            out,
            "{}{bold}--- {name}\n+++ {name} ({verb}){bold:#}",
            if out.is_empty() { "" } else { "\n" }
        );
        out += &coloured(&hunks(change, context));
    }
    format!("{out}{}{}\n", if out.is_empty() { "" } else { "\n" }, totals(report))
}

/// Text that Markdown and HTML leave alone, and that mentions nobody.
fn inert(text: &str) -> String {
    let escape = |character: char| match character {
        '\n' => " ".to_owned(),
        '@' | '#' => format!("&#{};&#8203;", character as u32),
        _ if "\\`*_[]<>&|~!$".contains(character) => format!("&#{};", character as u32),
        _ => character.to_string(),
    };
    plain(text).chars().map(escape).collect()
}

fn markdown(report: &Report, context: usize) -> String {
    let dangers = report.dangers.iter().map(|danger| {
        format!("- **Danger:** {}: {}\n", inert(&name(&danger.object)), inert(&danger.message))
    });
    let notes = report.notes.iter().map(|note| format!("- Note: {}\n", inert(note)));
    let changes = shown(report).map(|change| {
        let (hunks, summary) =
            (hunks(change, context), format!("{} {}", verb(change.action), inert(&name(&change.object))));
        let fence =
            "`".repeat(hunks.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        match hunks.len() > LONGEST_COMMENT / 3 {
            true => format!("\n{summary} (too long to show)\n"),
            false => format!(
                "\n<details><summary>{summary}</summary>\n\n{fence}diff\n{hunks}{fence}\n\n</details>\n"
            ),
        }
    });
    let (mut out, mut left_out) = (format!("### trueup diff: {}\n\n", totals(report)), 0);
    for part in dangers.chain(notes).chain(changes) {
        if out.len() + part.len() <= LONGEST_COMMENT { out += &part } else { left_out += 1 }
    }
    if left_out > 0 { format!("{out}\n{left_out} more did not fit in a comment.\n") } else { out }
}

fn coloured(hunks: &str) -> String {
    let mut out = String::new();
    for line in hunks.lines() {
        let colour = [('+', AnsiColor::Green), ('-', AnsiColor::Red), ('@', AnsiColor::Cyan)]
            .into_iter()
            .find(|(mark, _)| line.starts_with(*mark));
        let style = colour.map_or(Style::new(), |(_, colour)| colour.on_default());
        let _ = writeln!(out, "{style}{line}{style:#}");
    }
    out
}

/// How the files in a folder differ from what they should be.
pub fn files_diff(folder: &str, stored: &Files, wanted: &Files) -> String {
    let (bold, names) = (Style::new().bold(), BTreeSet::from_iter(stored.keys().chain(wanted.keys())));
    let show = |name: &String| {
        let [before, after] = [stored, wanted].map(|files| files.get(name).map(String::as_str));
        let [old, new] = [before, after]
            .map(|side| side.map_or("/dev/null".to_owned(), |_| plain(&format!("{folder}/{name}"))));
        format!(
            "{bold}--- {old}\n+++ {new}{bold:#}\n{}",
            coloured(&unified(before.unwrap_or_default(), after.unwrap_or_default(), 3))
        )
    };
    names.into_iter().filter(|name| stored.get(*name) != wanted.get(*name)).map(show).collect()
}
