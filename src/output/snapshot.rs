//! The files of a snapshot.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::layout::{Files, add_file, file_name};
use super::{Folder, InTheWay};
use crate::engine::{Extent, FluxOptions, Placed, Staged, Target, flux_files};
use crate::error::Result;
use crate::manifest::{Identity, Release};
use crate::rules::Withheld;
use crate::secrets::delivery::Delivery;
use crate::yaml::write_json;

// These name the index of each folder, as a release's own name and namespace may change.
const INDEX_NAMESPACE: &str = "snapshot";
const INDEX_RELEASE: &str = "files";

/// What may be shown of a withheld Secret.
pub struct WithheldSecret {
    pub identity: Identity,
    pub delivery: Delivery,
    secret_type: String,
    /// The class of each key, by its name.
    keys: Json,
}

impl WithheldSecret {
    pub fn new(release: &Release, withheld: &Withheld<'_>) -> Self {
        Self {
            identity: release.identity(withheld.secret),
            delivery: withheld.delivery,
            secret_type: withheld.secret.body["type"].as_str().unwrap_or("Opaque").to_owned(),
            keys: withheld.keys.iter().map(|key| (key.name, key.class.name())).collect(),
        }
    }
}

/// A file for each withheld Secret. It is no manifest, so that nobody can apply it by mistake.
pub fn withheld_files(withheld: &[WithheldSecret], home: &str) -> Files {
    let mut files = Files::new();
    for WithheldSecret { identity, secret_type, keys, .. } in withheld {
        let about = json!({ "withheld": identity.to_string(), "namespace": identity.namespace, "type": secret_type, "keys": keys });
        let name = file_name(identity, home);
        files.insert(format!("{}.withheld", name.trim_end_matches(".yaml")), write_json(&about));
    }
    files
}

pub fn stored_snapshot(path: &Path) -> Result<Files> {
    Ok(Folder::look_at(path, INDEX_NAMESPACE, INDEX_RELEASE)?.stored())
}

/// With no files, the snapshot is removed.
pub fn write_snapshot(path: &Path, files: Files) -> Result<()> {
    let folder = Folder::open(path, INDEX_NAMESPACE, INDEX_RELEASE)?;
    if files.is_empty() { folder.remove() } else { folder.replace(files, InTheWay::Refuse) }
}

pub fn snapshot_files(placed: &[Placed], target: Target, release: &str, home: &str) -> Result<Files> {
    let mut files = Files::new();
    match target {
        Target::Flux => {
            let staged = Staged { name: release, home, placed, extent: Extent::StagesOnly };
            files = flux_files(&staged, &Default::default(), &FluxOptions::default(), ".")?;
        }
        _ => placed.iter().for_each(|placed| add_file(&mut files, file_name(&placed.identity, home), placed)),
    }
    files.values_mut().filter(|text| text.contains('\r')).for_each(|text| *text = text.replace("\r\n", "\n"));
    Ok(files)
}
