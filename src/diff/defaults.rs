//! Without a dry run: does to a merged object what the API server would, by its published schema and the live object.

use serde_json::Value as Json;

use crate::manifest::Fields;

/// Defaults that the server sets in code, which its schema does not show.
const BUILT_IN: &[(&str, &str)] = &[
    ("apiVersion", "v1"),
    ("kind", "PersistentVolumeClaim"),
    ("volumeMode", "Filesystem"),
    ("protocol", "TCP"),
    ("scope", "*"),
    ("scheme", "HTTP"),
    ("apiGroup", "rbac.authorization.k8s.io"),
    ("type", "Opaque"),
    ("type", "ClusterIP"),
    ("type", "RollingUpdate"),
    ("expirationSeconds", "3600"),
    ("port", "443"),
    ("defaultMode", "420"),
    ("replicas", "1"),
    ("dnsPolicy", "ClusterFirst"),
    ("restartPolicy", "Always"),
    ("schedulerName", "default-scheduler"),
    ("sessionAffinity", "None"),
    ("strategy", "None"),
    ("podManagementPolicy", "OrderedReady"),
    ("imagePullPolicy", "IfNotPresent"),
    ("maxSurge", "25%"),
    ("maxUnavailable", "25%"),
    ("maxSurge", "0"),
    ("maxUnavailable", "1"),
    ("partition", "0"),
];

/// The OpenAPI document of one API version.
pub struct Schemas<'a> {
    pub document: &'a Json,
    pub is_built_in: bool,
}

impl<'a> Schemas<'a> {
    pub fn of_kind(&self, kind: &str) -> &'a Json {
        let mut schemas = self.document["components"]["schemas"].entries().map(|(_, schema)| schema);
        schemas
            .find(|schema| {
                schema["x-kubernetes-group-version-kind"].items().iter().any(|named| named["kind"] == kind)
            })
            .unwrap_or(&Json::Null)
    }

    /// The schema that a reference leads to, and that reference.
    fn resolve(&self, schema: &'a Json) -> (&'a Json, &'a str) {
        match schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            Some(reference) => {
                (self.document.pointer(reference.trim_start_matches('#')).unwrap_or(&Json::Null), reference)
            }
            None => (schema, ""),
        }
    }

    /// `previous` is what was applied last, where that is known.
    pub fn settle(&self, value: &mut Json, live: &Json, previous: &Json, schema: &'a Json) {
        let (schema, reference) = self.resolve(schema);
        match value {
            _ if value == live => {}
            // The server made the live value of this very text.
            _ if value == previous
                && previous != live
                && !value.is_object()
                && !value.is_array()
                && is_same_amount(value, live) =>
            {
                value.clone_from(live)
            }
            Json::Array(items) if items.is_empty() && live.is_null() && self.is_built_in => {
                *value = Json::Null
            }
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let twin = |others: &'_ Json| {
                        others
                            .items()
                            .iter()
                            .position(|other| item["name"].is_string() && other["name"] == item["name"])
                            .unwrap_or(index)
                    };
                    let (live, previous) = (&live[twin(live)], &previous[twin(previous)]);
                    self.settle(item, live, previous, &schema["items"]);
                }
            }
            Json::Object(_) => self.settle_fields(value, live, previous, schema),
            _ if reference.ends_with(".Quantity") && is_same_amount(value, live) => value.clone_from(live),
            Json::String(text) if text.is_empty() && self.is_built_in && is_default_text(live) => {
                value.clone_from(live)
            }
            Json::Null if live.is_string() && live.text().is_empty() => value.clone_from(live),
            _ => {}
        }
    }

    fn settle_fields(&self, value: &mut Json, live: &Json, previous: &Json, schema: &'a Json) {
        let Json::Object(fields) = value else { return };
        let is_closed =
            schema["properties"].is_object() && schema["x-kubernetes-preserve-unknown-fields"] != true;
        let schema_of = |key: &str| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
        fields
            .iter_mut()
            .for_each(|(key, field)| self.settle(field, &live[key], &previous[key], schema_of(key)));
        fields.retain(|key, field| {
            let is_blank = field.is_null()
                || (self.is_built_in && (*field == "" || field.as_array().is_some_and(Vec::is_empty)));
            // The server leaves out a zero, except where it means something. It has shown which if it was applied before.
            let is_zero =
                *field == false || *field == 0 || field.as_object().is_some_and(|inner| inner.is_empty());
            let was_dropped = self.is_built_in
                && is_zero
                && (previous.get(key).is_some() || (previous == live && live.is_object()));
            live.get(key).is_some()
                || !((is_blank && (is_closed || field.is_null()))
                    || was_dropped
                    || (is_closed && schema_of(key).is_null()))
        });
        for (key, field) in live.entries() {
            let is_default = schema_of(key).get("default") == Some(field)
                || (self.is_built_in
                    && (BUILT_IN.contains(&(key, &field.scalar()))
                        || key == "status"
                        || field.is_null()
                        || *field == serde_json::json!({})))
                || (previous.is_object() && previous.get(key).is_none_or(Json::is_null));
            if is_default && fields.get(key).is_none_or(Json::is_null) {
                fields.insert(key.clone(), field.clone());
            }
        }
    }
}

/// An empty string asks for the default, as an absent one does.
fn is_default_text(live: &Json) -> bool {
    BUILT_IN.iter().any(|(_, default)| live == default && default.starts_with(char::is_uppercase))
}

fn is_same_amount(first: &Json, second: &Json) -> bool {
    amount(first).zip(amount(second)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12)
}

/// A quantity such as `500m` or `1.5Gi`.
fn amount(value: &Json) -> Option<f64> {
    let text = value.scalar();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power = |units: &str, letter: &str| {
        units.find(letter).filter(|_| letter.len() == 1).map(|place| place as i32)
    };
    let scale = match unit.strip_suffix('i') {
        _ if unit.is_empty() => 1.0,
        Some(letter) => 1024f64.powi(power("_KMGTPE", letter)?),
        None => 1000f64.powi(power("num_kMGTPE", unit)? - 3),
    };
    Some(number.parse::<f64>().ok()? * scale)
}
