//! A fleet's releases, and what was skipped, as a table or as JSON.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use super::diff::one_line;
use crate::error::Error;
use crate::fleet::{Declaration, Fleet, Member};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ListFormat {
    /// A table
    Text,
    Json,
}

pub fn list(fleet: &Fleet, format: ListFormat) -> String {
    match format {
        ListFormat::Text => table(fleet) + &skipped(fleet),
        ListFormat::Json => {
            let releases = Vec::from_iter(fleet.members.iter().map(|member| entry(member, "error")));
            let skipped =
                Vec::from_iter(fleet.skipped.iter().chain(&fleet.idle).map(|member| entry(member, "reason")));
            format!("{:#}\n", json!({ "version": 1, "releases": releases, "skipped": skipped }))
        }
    }
}

/// `problem` is the key for why it cannot be rendered.
fn entry(member: &Member, problem: &str) -> Json {
    let Declaration { kind, name, namespace, cluster, file, line, source, .. } = &member.about.declaration;
    let given = |text: &str| if text.is_empty() { Json::Null } else { text.into() };
    let mut entry = json!({
        "id": member.id, "kind": given(kind), "name": name, "namespace": given(namespace), "cluster": cluster,
        "file": given(file), "line": (!file.is_empty()).then(|| line.number()), "source": given(source),
    });
    if let Err(error) = &member.spec {
        (entry[problem], entry["help"]) = (json!(error.message), json!(error.notes));
    }
    entry
}

fn table(fleet: &Fleet) -> String {
    if fleet.members.is_empty() {
        return String::new();
    }
    let row = |member: &Member| {
        let Declaration { kind, cluster, file, source, .. } = &member.about.declaration;
        let id = if member.spec.is_ok() { member.id.clone() } else { format!("{} (fails)", member.id) };
        let cells: [&str; 5] = [&id, cluster.as_deref().unwrap_or_default(), kind, file, source];
        cells.map(|cell| if cell.is_empty() { "-".to_owned() } else { one_line(cell) })
    };
    let mut rows = vec![["ID", "CLUSTER", "KIND", "FILE", "SOURCE"].map(str::to_owned)];
    rows.extend(fleet.members.iter().map(row));
    let widths: [usize; 4] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let mut out = String::new();
    for row in &rows {
        out.extend(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")));
        let _ = writeln!(out, "{}", row[4]);
    }
    out
}

fn skipped(fleet: &Fleet) -> String {
    let mut out = String::new();
    for member in fleet.skipped.iter().chain(&fleet.idle) {
        let Err(Error { message, notes, .. }) = &member.spec else { continue };
        let Declaration { kind, name, file, cluster, .. } = &member.about.declaration;
        let place = [file.as_str(), cluster.as_deref().unwrap_or_default()]
            .into_iter()
            .filter(|part| !part.is_empty());
        let place = Vec::from_iter(place).join(", ");
        let _ = writeln!(out, "{}", one_line(&format!("skipped {kind}/{name} ({place}): {message}")));
        out.extend(notes.iter().map(|note| format!("  {}\n", one_line(note))));
    }
    if out.is_empty() || fleet.members.is_empty() { out } else { format!("\n{out}") }
}
