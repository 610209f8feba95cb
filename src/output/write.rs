//! A render as the files of a folder.

use std::path::Path;

use super::{Files, Folder, InTheWay};
use crate::engine::{FluxOptions, Staged, flux_files};
use crate::error::Result;
use crate::source::Printed;

pub fn stage_files(staged: &Staged<'_>, folder: &Folder, flux: &FluxOptions) -> Result<Files> {
    let Some(within) = flux.flux_path.clone().or_else(|| folder.path_in_repository()) else {
        let message =
            "the output folder is in no Git repository, so give its path in the Flux source with --flux-path";
        return Err(message.into());
    };
    flux_files(staged, &folder.previous, flux, within.trim_end_matches('/'))
}

/// Writes one file a template, and returns what Helm says when it does that.
pub fn write_as_helm(printed: &Printed, path: &Path, release: &str, home: &str) -> Result<String> {
    let (mut files, mut log) = (Files::new(), String::new());
    for manifest in &printed.manifests {
        files.entry(manifest.file.clone()).or_default().push_str(&manifest.text);
        log += &format!("wrote {}/{}\n", path.display(), manifest.file);
    }
    Folder::open(path, home, release)?.replace(files, InTheWay::Overwrite)?;
    Ok(log + "\n")
}
