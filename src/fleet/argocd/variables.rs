//! Argo CD's build environment, as it is filled into an Application's source.

use regex_lite::Regex;

use crate::error::{Error, Result};

/// `None` is a variable of Argo CD's whose value only it knows.
pub type Variables<'a> = dyn Fn(&str) -> Option<String> + 'a;

/// `$NAME` and `${NAME}`, with `$$` for a dollar sign.
pub fn fill(text: &str, value_of: &Variables<'_>) -> Result<String> {
    if !text.contains('$') {
        return Ok(text.to_owned());
    }
    let (pattern, mut unknown) = (Regex::new(r"\$\$|\$(\w+)|\$\{(\w+)\}").expect("a fixed pattern"), None);
    let filled = pattern.replace_all(text, |groups: &regex_lite::Captures<'_>| {
        let Some(name) = groups.get(1).or(groups.get(2)) else { return "$".to_owned() };
        value_of(name.as_str()).unwrap_or_else(|| {
            unknown.get_or_insert(name.as_str().to_owned());
            String::new()
        })
    });
    match unknown {
        None => Ok(filled.into_owned()),
        Some(name) => Err(Error::new(format!("it uses the variable {name}, which only Argo CD knows"))
            .note(format!("give it with --var {name}=VALUE"))),
    }
}
