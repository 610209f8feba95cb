//! A diff as text, a summary, JSON or Markdown.

use std::collections::BTreeSet;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::{Value as Json, json};

use super::plain;
use super::review::{Review, Reviewed, name, verb};
use crate::diff::{Action, Change};
use crate::output::Files;
use crate::yaml::write_json;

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
pub fn diff(review: &Review, format: DiffFormat, context: usize) -> String {
    match format {
        DiffFormat::Json => format!("{:#}\n", json_report(review)),
        DiffFormat::Markdown => super::comment::comment(review, context),
        _ if !review.has_differences() => String::new(),
        _ => text(review, (format == DiffFormat::Text).then_some(context)),
    }
}

fn json_report(review: &Review) -> Json {
    let tagged = |release: &Reviewed, mut entry: Json| {
        if review.is_list {
            (entry["release"], entry["cluster"]) = (json!(release.id), json!(release.cluster));
        }
        entry
    };
    let (mut dangers, mut changes) = (Vec::new(), Vec::new());
    for release in &review.releases {
        dangers.extend(release.report.dangers.iter().map(|danger| tagged(release, json!(danger))));
        changes.extend(release.report.changes.iter().map(|change| tagged(release, json!(change))));
    }
    let mut document = json!({
        "version": 1, "dangers": dangers, "changes": changes, "unchanged": review.unchanged_objects(), "notes": review.all_notes(),
    });
    if review.is_list {
        let release = |release: &Reviewed| json!({ "id": release.id, "cluster": release.cluster, "status": release.status.word(), "reason": release.status.reason() });
        document["releases"] = review.shown().map(release).collect();
        document["unchangedReleases"] = review.unchanged_releases().into();
    }
    document
}

pub(super) fn hunks(change: &Change, context: usize) -> String {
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

pub(super) fn one_line(text: &str) -> String {
    plain(text).replace('\n', " ")
}

/// With no `context`, only a line for each object.
fn text(review: &Review, context: Option<usize>) -> String {
    let (mut out, bold, red) = (String::new(), Style::new().bold(), AnsiColor::Red.on_default().bold());
    let gap = |out: &str| if out.is_empty() { "" } else { "\n" };
    for (release, danger) in review.dangers() {
        let place = if review.is_list { format!("{}: ", release.title()) } else { String::new() };
        let words = one_line(&format!("{place}{}: {}", name(&danger.object), danger.message));
        let _ = writeln!(out, "{red}danger:{red:#} {words} [{}]", danger.id);
    }
    let mut cluster = None;
    for release in review.shown() {
        if review.is_list {
            if let Some(name) =
                release.cluster.as_deref().filter(|name| cluster.replace(*name) != Some(*name))
            {
                let _ = writeln!(out, "{}{bold}# cluster {}{bold:#}", gap(&out), one_line(name));
            }
            let _ = writeln!(
                out,
                "{}{bold}## release {} ({}){bold:#}",
                gap(&out),
                release.id,
                release.status.word()
            );
        }
        if let Some(reason) = release.status.reason() {
            let _ = writeln!(out, "{}", one_line(reason));
        }
        for change in release.report.changes.iter().filter(|change| change.action != Action::Relabelled) {
            let (name, verb) = (one_line(&name(&change.object)), verb(change.action));
            let Some(context) = context else {
                let _ = writeln!(out, "{verb:10} {name}");
                continue;
            };
            let _ = writeln!(out, "{}{bold}--- {name}\n+++ {name} ({verb}){bold:#}", gap(&out));
            out += &coloured(&hunks(change, context));
        }
    }
    format!("{out}{}{}\n", gap(&out), review.totals())
}

fn coloured(hunks: &str) -> String {
    let mut out = String::new();
    for line in hunks.lines() {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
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
