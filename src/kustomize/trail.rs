//! `buildMetadata`: annotations that say where an object came from, and what changed it.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::folder::clean;
use super::remote::Base;
use super::resource::Resource;
use super::scalar::Scalar;
use crate::error::Result;
use crate::limits;
use crate::manifest::Fields;
use crate::yaml;

pub const ORIGIN: &str = "config.kubernetes.io/origin";
pub const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

/// The way from the folder that is built to a folder or a file.
#[derive(Clone, Default)]
pub struct Trail {
    path: String,
    repository: String,
    reference: String,
    /// The name of the folder's kustomization file.
    pub file: String,
}

impl Trail {
    pub fn to(&self, entry: &str) -> Self {
        let joined = |start: &str, path: &str| {
            if start.is_empty() && path.is_empty() {
                return String::new();
            }
            clean(Path::new(&format!("./{start}/{path}"))).to_string_lossy().into_owned()
        };
        match Base::parse(entry) {
            Some(Base { repository, path }) => Self {
                path: joined("", &path),
                repository: repository.url,
                reference: repository.reference,
                file: String::new(),
            },
            None => Self { path: joined(&self.path, entry), ..self.clone() },
        }
    }

    pub fn of_file(&self) -> Json {
        without_blanks(json!({ "path": self.path, "repo": self.repository, "ref": self.reference }))
    }

    pub fn of_built_in(&self, kind: &str) -> Json {
        without_blanks(json!({
            "repo": self.repository,
            "ref": self.reference,
            "configuredIn": self.to(&self.file).path,
            "configuredBy": { "apiVersion": "builtin", "kind": kind },
        }))
    }
}

/// The origin to note for the work of a generator or a transformer that is an object of its own.
pub fn of_configured(configuration: &Resource) -> Option<Json> {
    let origin = yaml::read_first(configuration.annotation(ORIGIN)).ok()?.into_json();
    let id = &configuration.id;
    let by =
        json!({ "apiVersion": "builtin", "kind": *id.kind, "name": *id.name, "namespace": *id.namespace });
    origin.is_object().then(|| {
        without_blanks(json!({
            "repo": origin["repo"].scalar(),
            "ref": origin["ref"].scalar(),
            "configuredIn": origin["path"].scalar(),
            "configuredBy": without_blanks(by),
        }))
    })
}

fn without_blanks(map: Json) -> Json {
    map.entries().filter(|(_, value)| *value != "").map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub fn note_origin(resource: &mut Resource, origin: &Json) {
    resource.annotations_mut().set(ORIGIN, Scalar::string(yaml::write_json(origin)));
}

/// Every object gets the note, whether or not the transformer changed it.
pub fn note_transformer(resources: &mut [Resource], transformer: &Json) -> Result<()> {
    let entry = yaml::write_json(&json!([transformer]));
    for resource in resources {
        if resource.annotation(ORIGIN).is_empty() {
            note_origin(resource, transformer);
        } else {
            let all = format!("{}{entry}", resource.annotation(TRANSFORMATIONS));
            limits::spend(all.len() / 64)?;
            limits::hold(entry.len())?;
            resource.annotations_mut().set(TRANSFORMATIONS, Scalar::string(all));
        }
        resource.stringify("annotations");
    }
    Ok(())
}
