//! A diff as a comment on a pull request.

use super::diff::hunks;
use super::plain;
use super::review::{Review, Reviewed, Status, name, verb};
use crate::diff::{Action, Change};

/// GitHub takes a comment of up to 65,536 characters.
const LONGEST_COMMENT: usize = 60_000;
/// A list of skipped things that is longer would push the changes out of sight.
const MOST_NOTES: usize = 20;

/// A piece of the comment. Where not all fit, those of a lower rank go in first.
struct Part {
    rank: Rank,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Danger,
    Gap,
    Heading,
    Note,
    Change,
}

pub fn comment(review: &Review, context: usize) -> String {
    let mut parts = Vec::new();
    let mut add = |rank, text| parts.push(Part { rank, text });
    let place = |release: &Reviewed| {
        if review.is_list { format!("{}: ", inert(&release.title())) } else { String::new() }
    };
    for (release, danger) in review.dangers() {
        let (object, message) = (inert(&name(&danger.object)), inert(&danger.message));
        add(Rank::Danger, format!("- **Danger:** {}{object}: {message}\n", place(release)));
    }
    for (release, reason) in review.shown().filter_map(|release| Some((release, release.status.reason()?))) {
        let word =
            if matches!(release.status, Status::Failed(_)) { "Failed" } else { "Changed, but not checked" };
        add(Rank::Gap, format!("- **{word}:** {}{}\n", place(release), inert(reason)));
    }
    let notes = review.all_notes();
    notes.iter().take(MOST_NOTES).for_each(|note| add(Rank::Note, format!("- Note: {}\n", inert(note))));
    if notes.len() > MOST_NOTES {
        add(Rank::Note, format!("- {} more notes are in the log.\n", notes.len() - MOST_NOTES));
    }
    let mut cluster = None;
    for release in review.shown().filter(|release| release.status.reason().is_none()) {
        if review.is_list {
            if let Some(name) =
                release.cluster.as_deref().filter(|name| cluster.replace(*name) != Some(*name))
            {
                add(Rank::Heading, format!("\n#### Cluster {}\n", inert(name)));
            }
            add(Rank::Heading, format!("\n**{}** ({})\n", inert(&release.id), release.status.word()));
        }
        for change in release.report.changes.iter().filter(|change| change.action != Action::Relabelled) {
            add(Rank::Change, folded(change, context));
        }
    }
    joined_within_limit(format!("### trueup diff: {}\n\n", review.totals()), parts)
}

fn folded(change: &Change, context: usize) -> String {
    let (hunks, summary) =
        (hunks(change, context), format!("{} {}", verb(change.action), inert(&name(&change.object))));
    if hunks.len() > LONGEST_COMMENT / 3 {
        return format!("\n{summary} (too long to show)\n");
    }
    let fence =
        "`".repeat(hunks.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("\n<details><summary>{summary}</summary>\n\n{fence}diff\n{hunks}{fence}\n\n</details>\n")
}

fn joined_within_limit(mut out: String, mut parts: Vec<Part>) -> String {
    let (mut by_rank, mut length, mut left_out) = (Vec::from_iter(&mut parts), out.len(), 0);
    by_rank.sort_by_key(|part| part.rank);
    for part in by_rank {
        if length + part.text.len() <= LONGEST_COMMENT {
            length += part.text.len();
        } else {
            part.text.clear();
            left_out += 1;
        }
    }
    out.extend(parts.iter().map(|part| part.text.as_str()));
    if left_out > 0 { format!("{out}\n{left_out} more did not fit in a comment.\n") } else { out }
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
