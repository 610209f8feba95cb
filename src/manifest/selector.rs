//! Label selectors.

use serde_json::{Value as Json, json};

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

/// A selector as kubectl's `-l` spells it, in the form that objects hold it.
pub fn parse(text: &str) -> Json {
    let mut in_list = false;
    let terms = text.split(|mark| {
        in_list = (in_list || mark == '(') && mark != ')';
        mark == ',' && !in_list
    });
    let expression = |term: &str| {
        let signs = [("!=", "NotIn"), ("==", "In"), ("=", "In"), (" notin", "NotIn"), (" in", "In")];
        let compared =
            signs.into_iter().find_map(|(sign, operator)| Some((term.split_once(sign)?, operator)));
        let (key, operator, values) = match (compared, term.strip_prefix('!')) {
            (Some(((key, values), operator)), _) => (key, operator, values),
            (None, Some(key)) => (key, "DoesNotExist", ""),
            (None, None) => (term, "Exists", ""),
        };
        let values: Vec<&str> = values.trim_matches([' ', '(', ')']).split(',').map(str::trim).collect();
        json!({ "key": key.trim(), "operator": operator, "values": values })
    };
    json!({ "matchExpressions": Vec::from_iter(terms.map(str::trim).filter(|term| !term.is_empty()).map(expression)) })
}
