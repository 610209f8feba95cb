//! What the first release stored in a user's repository opens whole. `tests/formats/v1` holds what it wrote.

use crate::support::{Folder, find, project};

fn stored() -> Folder {
    let (root, folder) = (project("tests/formats/v1"), Folder::new());
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
            folder.write(name, std::fs::read(entry.path()).unwrap());
        }
    }
    folder
}

#[test]
fn the_settings_and_the_capabilities_mean_what_they_meant() {
    let config = find(&stored().trueup("render").ok(), "ConfigMap/app");
    let wanted = serde_json::json!({ "level": "info", "kubernetes": "v1.33.2", "monitored": "true", "patched": "yes" });
    assert_eq!(config["data"], wanted);
    assert_eq!(config["metadata"]["namespace"], "apps");
    stored().trueup("lint --strict").ok();
}

#[test]
fn the_snapshots_are_still_current() {
    assert_eq!(stored().trueup("snapshot --check").ok(), "");
}

#[test]
fn the_index_of_an_output_folder_still_tells_which_files_are_ours() {
    let folder = stored().with("rendered/app/notes.txt", "someone else's");
    let before = folder.files("rendered/app");
    folder.trueup("render --output-dir rendered --set extra=false").ok();
    let gone: Vec<_> = before.iter().filter(|file| !folder.files("rendered/app").contains(file)).collect();
    assert_eq!(gone, ["20_configmap_extra.yaml"]);
}
