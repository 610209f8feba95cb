//! The variables that Argo CD and Flux fill into a release's description.

use regex_lite::Regex;

use crate::error::{Error, Result};

/// `$NAME` and `${NAME}`, with `$$` for a dollar sign.
pub fn as_argocd(text: &str, value_of: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    replace(text, r"\$\$|\$(\w+)|\$\{(\w+)\}", |groups| match groups.get(1).or(groups.get(2)) {
        Some(name) => value_of(name.as_str()),
        None => Some("$".to_owned()),
    })
}

/// `${NAME}` and `${NAME:=default}`, with `$$` for a dollar sign.
pub fn as_flux(text: &str, value_of: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    replace(text, r"\$\$|\$\{(\w+)(?::?[=-]([^}]*)|([^}]+))?\}", |groups| match groups.get(1) {
        Some(_) if groups.get(3).is_some() => None,
        Some(name) => value_of(name.as_str()).or(groups.get(2).map(|default| default.as_str().to_owned())),
        None => Some("$".to_owned()),
    })
}

fn replace(
    text: &str,
    pattern: &str,
    value_of: impl Fn(&regex_lite::Captures<'_>) -> Option<String>,
) -> Result<String> {
    if !text.contains('$') {
        return Ok(text.to_owned());
    }
    let mut is_complete = true;
    let replaced = Regex::new(pattern).expect("a fixed pattern").replace_all(
        text,
        |groups: &regex_lite::Captures<'_>| {
            value_of(groups).unwrap_or_else(|| {
                is_complete = false;
                String::new()
            })
        },
    );
    // What looks like a variable may be part of a password, so it is not named.
    if is_complete {
        Ok(replaced.into_owned())
    } else {
        Err(Error::new("it uses a variable whose value is not in the repository"))
    }
}
