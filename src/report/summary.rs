//! The few lines that say what a render withheld or changed.

use super::{plain, shell_word};
use crate::engine::Placed;
use crate::error::Error;
use crate::manifest::Release;
use crate::rules::{Finding, Fix, RULES, Role, Rule};

const MOST_NAMED: usize = 4;

/// Each finding as it will be told, taken down before the release is changed.
pub struct Summary {
    entries: Vec<Entry>,
}

struct Entry {
    rule: &'static str,
    object: usize,
    text: String,
    /// It is told only if the target really moved the object.
    is_move: bool,
}

impl Summary {
    pub fn new(release: &Release, findings: &[(&'static Rule, Finding)]) -> Self {
        let told = findings.iter().filter(|(_, finding)| finding.brief.is_some());
        let entry = |(rule, finding): &(&'static Rule, Finding)| {
            let object = &release.objects[finding.object];
            let is_move = matches!(finding.fix, Fix::Move(_));
            let brief = finding.brief.as_ref().filter(|brief| !brief.is_empty());
            let text = brief.map_or_else(|| object.to_string(), |brief| format!("{object} ({brief})"));
            Entry { rule: rule.id, object: finding.object, text, is_move }
        };
        Self { entries: told.map(entry).collect() }
    }

    /// A line for each rule that did something.
    pub fn lines(&self, placed: &[Placed]) -> Vec<String> {
        let moved: foldhash::HashSet<usize> =
            placed.iter().filter(|placed| placed.moved).filter_map(|placed| placed.index).collect();
        let line = |rule: &Rule| {
            let Role::Render(action) = rule.role else { return None };
            let entries = self
                .entries
                .iter()
                .filter(|entry| entry.rule == rule.id && (!entry.is_move || moved.contains(&entry.object)));
            let mut texts: Vec<&str> = entries.map(|entry| entry.text.as_str()).collect();
            texts.dedup();
            let more = if texts.len() > MOST_NAMED {
                format!(" and {} more", texts.len() - MOST_NAMED)
            } else {
                String::new()
            };
            texts.truncate(MOST_NAMED);
            (!texts.is_empty()).then(|| plain(&format!("{action} {}{more}", texts.join(", "))))
        };
        RULES.iter().filter_map(line).collect()
    }
}

/// Why nothing can be printed, if that is so.
pub fn refusals(release: &Release, findings: &[(&'static Rule, Finding)]) -> Vec<Error> {
    let refusal = |(rule, finding): &(&'static Rule, Finding)| {
        let (object, pointer) = (&release.objects[finding.object], &finding.pointer);
        let field = if pointer.is_empty() { object.to_string() } else { format!("{object}:{pointer}") };
        let error = Error::new(format!("{field} {} [{}]", finding.message, rule.id))
            .at(&object.origin.path, object.line(pointer));
        let error = finding.notes.iter().fold(error, Error::note);
        if finding.may_be_harmless && !pointer.is_empty() {
            return error.note(format!("if the field is no secret: --harmless {}", shell_word(&field)));
        }
        error
    };
    let of_objects = findings.iter().filter(|(_, finding)| matches!(finding.fix, Fix::Refuse)).map(refusal);
    release.refusals.iter().cloned().chain(of_objects).collect()
}
