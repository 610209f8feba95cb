//! The files of a snapshot.

use serde_json::{Value as Json, json};

use super::layout::{Files, add_file, file_name};
use crate::engine::{FluxOptions, Placed, Target, flux_files};
use crate::rules::Subject;
use crate::yaml::write_json;

/// A file for each withheld Secret. It is no manifest, so that nobody can apply it by mistake.
pub fn withheld_files(subject: &Subject<'_>) -> Files {
    let release = subject.release;
    let describe = |withheld: &crate::rules::Withheld<'_>| {
        let identity = release.identity(withheld.secret);
        let keys: Json = withheld.keys.iter().map(|key| (key.name, key.class.name())).collect();
        let secret_type = withheld.secret.body["type"].as_str().unwrap_or("Opaque");
        let text = write_json(
            &json!({ "withheld": identity.to_string(), "namespace": identity.namespace, "type": secret_type, "keys": keys }),
        );
        (format!("{}.withheld", file_name(&identity, &release.namespace).trim_end_matches(".yaml")), text)
    };
    subject.withheld.iter().map(describe).collect()
}

pub fn snapshot_files(placed: &[Placed], target: Target, release: &str, home: &str) -> Files {
    let mut files = Files::new();
    match target {
        Target::Flux => {
            files = flux_files(placed, release, home, &Default::default(), &FluxOptions::default(), ".")
        }
        _ => placed.iter().for_each(|placed| add_file(&mut files, file_name(&placed.identity, home), placed)),
    }
    files.values_mut().filter(|text| text.contains('\r')).for_each(|text| *text = text.replace("\r\n", "\n"));
    files
}
