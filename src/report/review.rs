//! What a diff found in each release, in the order in which every format shows it.

use crate::diff::{Action, Danger, Report};
use crate::manifest::Identity;

pub struct Review {
    /// Whether the releases have to be told apart.
    pub is_list: bool,
    /// By cluster, and within each with the dangerous ones first.
    pub releases: Vec<Reviewed>,
    /// How many were not rendered, as none of their inputs changed.
    pub untouched: usize,
    pub notes: Vec<String>,
}

pub struct Reviewed {
    pub id: String,
    pub cluster: Option<String>,
    pub status: Status,
    pub report: Report,
}

pub enum Status {
    /// Both sides have it.
    Compared,
    Added,
    Removed,
    /// Something of it changed, and it cannot be rendered from the repository.
    Unchecked(String),
    Failed(String),
}

impl Status {
    pub fn word(&self) -> &'static str {
        match self {
            Status::Compared => "changed",
            Status::Added => "added",
            Status::Removed => "removed",
            Status::Unchecked(_) => "unchecked",
            Status::Failed(_) => "failed",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        if let Status::Unchecked(reason) | Status::Failed(reason) = self { Some(reason) } else { None }
    }
}

impl Reviewed {
    pub fn title(&self) -> String {
        self.cluster.as_ref().map_or(self.id.clone(), |cluster| format!("{} on {cluster}", self.id))
    }

    fn differs(&self) -> bool {
        !matches!(self.status, Status::Compared)
            || !self.report.changes.is_empty()
            || !self.report.dangers.is_empty()
    }
}

impl Review {
    pub fn sort(&mut self) {
        self.releases
            .sort_by_cached_key(|release| (release.cluster.clone(), release.report.dangers.is_empty()));
    }

    /// The releases that there is anything to say of.
    pub fn shown(&self) -> impl Iterator<Item = &Reviewed> {
        self.releases.iter().filter(|release| release.differs())
    }

    pub fn has_differences(&self) -> bool {
        self.shown().next().is_some()
    }

    pub fn dangers(&self) -> impl Iterator<Item = (&Reviewed, &Danger)> {
        self.releases
            .iter()
            .flat_map(|release| release.report.dangers.iter().map(move |danger| (release, danger)))
    }

    pub fn all_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        for release in &self.releases {
            let own = release.report.notes.iter();
            notes.extend(
                own.map(|note| if self.is_list { format!("{}: {note}", release.id) } else { note.clone() }),
            );
        }
        notes
    }

    pub fn unchanged_objects(&self) -> usize {
        self.releases.iter().map(|release| release.report.unchanged).sum()
    }

    pub fn unchanged_releases(&self) -> usize {
        self.untouched + self.releases.len() - self.shown().count()
    }

    pub fn totals(&self) -> String {
        let mut objects = Vec::new();
        for action in [Action::Created, Action::Configured, Action::Relabelled, Action::Deleted] {
            let changes = self.releases.iter().flat_map(|release| &release.report.changes);
            let count = changes.filter(|change| change.action == action).count();
            let words =
                if action == Action::Relabelled { "with only a new version label" } else { verb(action) };
            objects.extend((count > 0).then(|| format!("{count} {words}")));
        }
        if !self.is_list {
            let is_untouched = self.untouched > 0;
            objects.push(if is_untouched {
                "no input changed".to_owned()
            } else {
                format!("{} unchanged", self.unchanged_objects())
            });
            return objects.join(", ");
        }
        let mut releases = Vec::new();
        for word in ["added", "changed", "removed", "unchecked", "failed"] {
            let count = self.shown().filter(|release| release.status.word() == word).count();
            releases.extend((count > 0).then(|| format!("{count} {word}")));
        }
        releases.push(format!("{} unchanged", self.unchanged_releases()));
        let objects =
            if objects.is_empty() { String::new() } else { format!("; objects: {}", objects.join(", ")) };
        format!("releases: {}{objects}", releases.join(", "))
    }
}

pub fn name(object: &Identity) -> String {
    if object.namespace.is_empty() { object.to_string() } else { format!("{object} in {}", object.namespace) }
}

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Created => "created",
        Action::Configured => "configured",
        Action::Relabelled => "relabelled",
        Action::Deleted => "deleted",
    }
}
