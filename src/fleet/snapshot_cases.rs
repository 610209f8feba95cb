//! The renders that a fleet's snapshots cover.

use std::path::Path;

use super::ids::{folder_name, id_as_folder};
use super::{About, Fleet, Member, Shape};
use crate::secrets::delivery::Destination;
use crate::settings::ReleaseSpec;
use crate::source::Layer;

impl Fleet {
    /// Each release, and one more for each of its chart's files of values for CI.
    pub fn snapshot_cases(self) -> Self {
        let (count, mut members) = (self.members.len(), Vec::new());
        for Member { id, mut spec, about } in self.members {
            let id = id_as_folder(&id);
            let mut variants = Vec::new();
            if let Ok(spec) = &mut spec {
                spec.id.clone_from(&id);
                // Snapshots are for Git, whatever the release's own output is for.
                spec.policy.routes.destination = Destination::Git;
                variants = ci_variants(spec);
            }
            members.push(Member { id, spec, about });
            let variant = |spec: ReleaseSpec| Member {
                id: spec.id.clone(),
                spec: Ok(Box::new(spec)),
                about: About::default(),
            };
            members.extend(variants.into_iter().map(variant));
        }
        Self { shape: if members.len() > count { Shape::List } else { self.shape }, members, ..self }
    }
}

fn ci_variants(spec: &ReleaseSpec) -> Vec<ReleaseSpec> {
    let (chart, mut variants) = (&spec.request.source, Vec::new());
    if !spec.has_ci_snapshots || !chart.join("Chart.yaml").exists() {
        return variants;
    }
    for file in names_in(&chart.join("ci")) {
        let Some(name) = file.strip_suffix("-values.yaml") else { continue };
        let mut variant = ReleaseSpec { id: format!("{}@{}", spec.id, folder_name(name)), ..spec.clone() };
        variant.request.values.insert(0, Layer::File(chart.join("ci").join(&file)));
        variants.push(variant);
    }
    variants
}

/// The sorted names in a folder, which may be missing.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
