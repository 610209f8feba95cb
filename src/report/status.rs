//! What `status` prints.

use jiff::Timestamp;
use serde_json::json;

use super::plain;
use crate::cluster::installed::{KeyStatus, Standing, Status};
use crate::cluster::state::Author;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum StatusFormat {
    Text,
    Json,
}

type Row = [String; 6];

pub fn status(releases: &[Status], format: StatusFormat, now: Timestamp) -> String {
    match format {
        StatusFormat::Json => format!("{:#}\n", json!({ "version": 1, "releases": releases })),
        StatusFormat::Text => {
            plain(&releases.iter().map(|release| text(release, now)).collect::<Vec<_>>().join("\n"))
        }
    }
}

fn text(release: &Status, now: Timestamp) -> String {
    let mut rows: Vec<Row> =
        vec![["KEY", "CLASS", "WRITTEN BY", "AGE", "EXPIRES", "EARLIER VALUES"].map(str::to_owned)];
    for secret in &release.secrets {
        let elsewhere = if secret.namespace == release.namespace {
            String::new()
        } else {
            format!("{}/", secret.namespace)
        };
        for key in &secret.keys {
            rows.push(row(format!("{elsewhere}{}/{}", secret.name, key.name), key, secret.standing, now));
        }
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: Vec<usize> = (0..6).map(width).collect();
    let mut text = format!("{} in {}\n", release.release, release.namespace);
    for row in &rows {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        text += &format!("{}\n", cells.trim_end());
    }
    for notice in &release.notices {
        text += &format!("  {}: {}\n", if notice.needs_person { "to do" } else { "note" }, notice.text);
    }
    text
}

fn row(label: String, key: &KeyStatus, standing: Standing, now: Timestamp) -> Row {
    let class = match (key.class, standing) {
        (_, Standing::HandedOver) => "handed over",
        (Some(class), _) => class.name(),
        (None, _) if key.writer == Some(Author::EarlierTrueup) => "-",
        (None, _) => "dropped",
    };
    let earlier =
        key.earlier.iter().map(|value| format!("{}: {}", value.number, age(value.since.as_deref(), now)));
    [
        label,
        class.to_owned(),
        key.writer.map_or("-", writer).to_owned(),
        age(key.since.as_deref(), now),
        key.expires.as_deref().and_then(|time| time.split('T').next()).unwrap_or("-").to_owned(),
        earlier.collect::<Vec<_>>().join(", "),
    ]
}

fn writer(writer: Author) -> &'static str {
    match writer {
        Author::Job => "the Job",
        Author::Bootstrap => "bootstrap",
        Author::Renew => "renew",
        Author::Rotate => "rotate",
        Author::Restore => "restore",
        Author::Adopted => "adopted",
        Author::EarlierTrueup => "an earlier trueup",
        Author::Other => "someone else",
    }
}

fn age(since: Option<&str>, now: Timestamp) -> String {
    let Some(since) = since.and_then(|since| since.parse::<Timestamp>().ok()) else { return "-".to_owned() };
    match (now.as_second() - since.as_second()).max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
