//! The plugin's parameters: those of a native Helm source, and trueup's own.

use serde_json::{Map, Value as Json, json};

use super::HelmSource;
use crate::error::{Doing, Error, Result, suggest};
use crate::manifest::Fields;
use crate::settings::{Draft, Merge, Overrides};

/// The name, the kind of collection, and the tooltip.
type Parameter = (&'static str, &'static str, &'static str);

const OF_HELM: [Parameter; 16] = [
    ("releaseName", "string", "The release's name, in place of the Application's"),
    ("namespace", "string", "The release's namespace, in place of the destination's"),
    (
        "valueFiles",
        "array",
        "Files of values, from the app's folder or, with a leading /, from the repository's root",
    ),
    ("ignoreMissingValueFiles", "string", "true passes over value files that do not exist"),
    ("values", "string", "Values as YAML"),
    ("valuesObject", "string", "Values as YAML or JSON, in place of values"),
    ("parameters", "map", "As --set"),
    ("stringParameters", "map", "As --set-string"),
    ("fileParameters", "map", "As --set-file"),
    ("skipCrds", "string", "true leaves the crds/ folder out"),
    ("skipTests", "string", "true leaves test hooks out"),
    ("skipSchemaValidation", "string", "true does not check the values against values.schema.json"),
    ("kubeVersion", "string", "The Kubernetes version, in place of the cluster's"),
    ("apiVersions", "array", "The API versions, in place of the cluster's"),
    ("version", "string", "The Helm whose results to give: v3 or v4"),
    ("passCredentials", "string", "true sends a repository's login to whichever host its index names"),
];

const OWN: [Parameter; 8] = [
    ("setSecret", "array", "Values that the Job takes from a Secret in the namespace, as PATH=SECRET/KEY"),
    ("generate", "array", "The paths of values that become passwords generated in the cluster"),
    ("keep", "array", "Keys whose fixed content is no secret, as SECRET/KEY"),
    ("publicChart", "string", "true says that the chart's own files are no secret"),
    ("bootstrap", "string", "manual says that you deliver the withheld Secrets yourself"),
    ("deferConversion", "string", "true leaves each CRD's conversion to the gate Job"),
    ("optionalVolumes", "string", "Which volumes of withheld Secrets become optional: auto, all or none"),
    ("harmless", "array", "Fields to print though they would be refused, as Kind/name:/json/pointer"),
];

pub fn announcement() -> Json {
    let announce = |(name, collection, tooltip): &Parameter| json!({ "name": name, "title": name, "tooltip": tooltip, "collectionType": collection });
    OF_HELM.iter().chain(&OWN).map(announce).collect()
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a Parameter>) -> Error {
    Error::new(format!("unknown parameter {name:?}{}", suggest(name, known.map(|(name, ..)| *name))))
}

/// trueup's own parameters. `enabled` is for the caller.
pub fn own_options(mut given: Map<String, Json>) -> Result<Overrides> {
    given.shift_remove("enabled");
    for (name, value) in &mut given {
        let (_, collection, _) =
            OWN.iter().find(|(known, ..)| known == name).ok_or_else(|| unknown(name, OWN.iter()))?;
        *value = match (*collection, value.as_str()) {
            ("array", Some(list)) => list.trim_matches(['{', '}']).split(',').collect(),
            (_, Some(switch @ ("true" | "false"))) => (switch == "true").into(),
            _ => value.take(),
        };
    }
    serde_json::from_value(given.into()).doing("a parameter is not valid")
}

/// `parameters` are as the Application lists them.
pub fn plugin_options(parameters: &Json, source: &HelmSource<'_>) -> Result<Draft> {
    let (mut block, mut own, mut sets) = (json!({}), Map::new(), Vec::new());
    for parameter in parameters.items() {
        let (name, all) = (parameter["name"].text(), || OF_HELM.iter().chain(&OWN));
        let (_, collection, _) =
            all().find(|(known, ..)| *known == name).ok_or_else(|| unknown(name, all()))?;
        if parameter.entries().any(|(key, value)| key != "name" && key != collection && !value.is_null()) {
            return Err(Error::new(format!("the parameter {name} takes a value under `{collection}`")));
        }
        let value = &parameter[collection];
        match name {
            _ if value.is_null() || value == "" => {}
            "parameters" | "stringParameters" => sets.extend(value.entries().map(
                |(key, text)| json!({ "name": key, "value": text, "forceString": name != "parameters" }),
            )),
            "fileParameters" => {
                block[name] =
                    value.entries().map(|(key, path)| json!({ "name": key, "path": path })).collect()
            }
            _ if OWN.iter().any(|(known, ..)| *known == name) => {
                drop(own.insert(name.to_owned(), value.clone()))
            }
            _ => block[name] = value.clone(),
        }
    }
    block["parameters"] = sets.into();
    Ok(Draft::from(own_options(own)?).over(source.options(&block)?))
}
