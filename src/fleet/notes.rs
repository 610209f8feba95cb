//! What a command says beside its result: what it assumed, and what it did not check.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::tree::Tree;
use super::versions::paths_of;
use super::{Fleet, Member};

/// One missing variable or repository may stop a thousand releases.
const MOST_OF_ONE_CAUSE: usize = 3;

/// Each note once.
pub fn assumptions<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<String> {
    let mut seen = HashSet::default();
    let notes = members.into_iter().flat_map(|member| &member.about.notes);
    notes.filter(|note| seen.insert(note.as_str())).cloned().collect()
}

/// A line for each member that has an error, but only a few for those with the same way out.
pub fn by_cause(members: &[Member], line: impl Fn(&Member) -> String) -> Vec<String> {
    let (mut groups, mut places) = (Vec::<Vec<&Member>>::new(), HashMap::default());
    for member in members {
        let cause = member.spec.as_ref().err().map(|error| error.notes.first().unwrap_or(&error.message));
        let place = *places.entry(cause).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(member);
    }
    let mut lines = Vec::new();
    for group in groups {
        lines.extend(group.iter().take(MOST_OF_ONE_CAUSE).map(|member| line(member)));
        if let more @ 1.. = group.len().saturating_sub(MOST_OF_ONE_CAUSE) {
            lines.push(format!("the same goes for {more} more, which `trueup list` names"));
        }
    }
    lines
}

/// A chart that has changed, and that nothing reads at either revision, may have releases that were not found.
pub fn unread_charts(fleets: [&mut Fleet; 2], past: &Tree, now: &Tree) -> Vec<String> {
    let (memory, mut charts) = (fleets[0].memory.clone(), Vec::new());
    for scan in memory.scans.values() {
        charts.extend(scan.charts.iter().filter(|chart| past.differs(chart)).cloned());
    }
    if charts.is_empty() {
        return Vec::new();
    }
    let mut sources = HashSet::from_iter(memory.originals.values());
    for fleet in fleets {
        sources.extend(fleet.covered.iter().cloned());
        for Member { spec, about, .. } in fleet.members.iter_mut().chain(&mut fleet.skipped) {
            sources.extend(about.inputs.paths.iter().cloned());
            sources.extend(spec.iter_mut().flat_map(|spec| paths_of(spec)));
            sources.extend(Some(about.declaration.entry.clone()).filter(|entry| entry != Path::new("")));
        }
    }
    let real = |path: &PathBuf| now.find(path).map(|(real, _)| real);
    let reached = [past.reach(sources.iter().cloned()), now.reach(sources)];
    let read: HashSet<PathBuf> = reached.iter().flatten().filter_map(real).collect();
    let is_read = |chart: PathBuf| {
        chart.ancestors().any(|folder| read.contains(folder)) || read.contains(&chart.join("Chart.yaml"))
    };
    charts.retain(|chart| !real(chart).is_none_or(is_read));
    charts.sort();
    charts.dedup();
    let note = |chart: &PathBuf| {
        format!("the chart {} has changed, and no release was found for it", chart.display())
    };
    charts.iter().map(note).collect()
}
