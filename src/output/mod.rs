//! Folders of manifests, and snapshots.

mod folder;
mod layout;
mod snapshot;

pub use folder::Folder;
pub use layout::{Files, add_file, file_name, object_files};
pub use snapshot::{snapshot_files, withheld_files};
