//! Label selectors.

use serde_json::Value as Json;

use super::Fields;

/// Whether the labels have every pair of a Service's selector or of `matchLabels`.
pub fn has_all(labels: &Json, wanted: &Json) -> bool {
    wanted.entries().all(|(key, value)| labels.get(key).is_some_and(|label| label.scalar() == value.scalar()))
}

/// A selector that is absent or empty matches everything.
pub fn matches(selector: &Json, labels: &Json) -> bool {
    let holds = |expression: &Json| {
        let label = labels.get(expression["key"].text()).map(Fields::scalar);
        let is_listed = expression["values"].items().iter().any(|value| Some(value.scalar()) == label);
        match expression["operator"].text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    has_all(labels, &selector["matchLabels"]) && selector["matchExpressions"].items().iter().all(holds)
}
