//! Folders of manifests, and snapshots.

mod folder;
mod layout;
mod snapshot;
mod write;

pub use folder::{Folder, InTheWay};
pub use layout::{Files, add_file, file_name, object_files};
pub use snapshot::{WithheldSecret, snapshot_files, stored_snapshot, withheld_files, write_snapshot};
pub use write::{stage_files, write_as_helm};
