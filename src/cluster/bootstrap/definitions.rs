//! Resets a conversion that the release has dropped, where that can lose no data.

use serde_json::{Value as Json, json};

use crate::cluster::callers::{CONVERSION_MARK, conversion_mark};
use crate::manifest::Fields;
use crate::secrets::recipe::Recipe;

/// Takes the conversion off a live CRD that the release now has without one. The error says why it was kept.
pub fn reset_conversion(recipe: &Recipe, live: &mut Json) -> Result<(), &'static str> {
    if let Some(mark) = conversion_mark(recipe, live) {
        if live["metadata"]["annotations"][CONVERSION_MARK] != mark {
            return Err("this release did not set it");
        }
        if !schemas_agree(live) {
            return Err("its versions' schemas differ, so the next write would erase fields");
        }
        live["spec"]["conversion"] = json!({ "strategy": "None" });
    }
    if let Some(Json::Object(annotations)) = live["metadata"].get_mut("annotations") {
        annotations.shift_remove(CONVERSION_MARK);
    }
    Ok(())
}

/// Whether all versions that are served, or that objects may be stored in, have one shape.
fn schemas_agree(definition: &Json) -> bool {
    let is_in_use = |version: &&Json| {
        version["served"] == true
            || version["storage"] == true
            || definition["status"]["storedVersions"].items().contains(&version["name"])
    };
    let shapes: Vec<Json> = definition["spec"]["versions"]
        .items()
        .iter()
        .filter(is_in_use)
        .map(|version| shape(&version["schema"]))
        .collect();
    shapes.array_windows().all(|[one, next]| one == next)
}

/// A schema without its prose. A property that is called `description` is a map, and stays.
fn shape(schema: &Json) -> Json {
    match schema {
        Json::Object(fields) => fields
            .iter()
            .filter(|(key, value)| *key != "description" || !value.is_string())
            .map(|(key, value)| (key, shape(value)))
            .collect(),
        Json::Array(items) => items.iter().map(shape).collect(),
        other => other.clone(),
    }
}
