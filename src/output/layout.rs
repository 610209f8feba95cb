//! One file an object.

use std::collections::BTreeMap;

use crate::engine::{Placed, fitted, short_digest};
use crate::manifest::{Identity, install_rank};
use crate::rules::Stage;

/// Contents by their path below the output folder.
pub type Files = BTreeMap<String, String>;

/// A name that is safe on any file system, and differs for any two objects.
pub fn file_name(identity: &Identity, home: &str) -> String {
    let namespace = if identity.namespace == home { "" } else { &identity.namespace };
    let group = if identity.group.contains('.') && !identity.group.ends_with(".k8s.io") {
        identity.group.as_str()
    } else {
        ""
    };
    let kind = [identity.kind.to_lowercase().as_str(), group].join(".").trim_end_matches('.').to_owned();
    let name = [kind.as_str(), namespace, &identity.name]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    let safe = name.replace(|character| !matches!(character, 'a'..='z' | '0'..='9' | '.' | '-' | '_'), "-");
    let unique = if safe == name && !name.starts_with('.') {
        safe
    } else {
        format!("{}-{}", safe.trim_start_matches('.'), short_digest(&name))
    };
    fitted(&unique, 180) + ".yaml"
}

/// Objects with one identity, such as a hook and its twin, share a file.
pub fn add_file(files: &mut Files, path: String, placed: &Placed) {
    files.entry(path).or_default().extend(["---\n", &placed.object.text]);
}

/// Numbered so that `kubectl apply -f FOLDER` takes them in a good order, and a new object renames no other.
pub fn object_files(placed: &[Placed], home: &str) -> Files {
    let mut files = Files::new();
    for placed in placed {
        let number = match placed.stage {
            _ if placed.object.is("Namespace") => 0,
            _ if placed.object.is_webhook_configuration() => 90,
            Stage::Sources => 1,
            Stage::Sealed => 3,
            Stage::Bootstrap => 1 + usize::from(placed.object.is("Job")),
            _ => install_rank(placed.object.kind()).map_or(70, |rank| 10 + rank),
        };
        add_file(&mut files, format!("{number:02}_{}", file_name(&placed.identity, home)), placed);
    }
    files
}
