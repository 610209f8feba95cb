//! How MiniJinja is set up, and how its errors are told.

use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value as Json;

use super::holes::Holes;
use super::{Template, functions};
use crate::error::Error;
use crate::limits;
use crate::manifest::Fields;
use crate::source::excerpt;

pub fn environment<'a>(
    templates: &'a [Template],
    context: &Json,
    holes: &Holes,
) -> Result<Environment<'a>, minijinja::Error> {
    let mut environment = Environment::new();
    let syntax = minijinja::syntax::SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build();
    environment.set_syntax(syntax?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    // Debug errors and the function `debug` would both print the values.
    environment.set_debug(false);
    environment.remove_global("debug");
    holes.install(&mut environment);
    functions::install(&mut environment);
    for (name, value) in context.entries() {
        environment.add_global(name.clone(), functions::from_json(value));
    }
    templates.iter().try_for_each(|template| environment.add_template(&template.name, &template.source))?;
    Ok(environment)
}

pub fn explain(error: &minijinja::Error, templates: &[Template]) -> Error {
    let chain = std::iter::successors(Some(error), |error| std::error::Error::source(*error)?.downcast_ref());
    let mut chain: Vec<&minijinja::Error> = chain.collect();
    let cause = chain.pop().unwrap_or(error);
    let template = |error: &minijinja::Error| {
        templates.iter().find(|template| Some(template.name.as_str()) == error.name())
    };
    let mut explained = Error::new(match (cause.kind(), cause.detail()) {
        (minijinja::ErrorKind::OutOfFuel, _) => limits::STEPS.refusal(&"the work that this takes"),
        _ if let Err(refusal) = limits::check() => refusal,
        (minijinja::ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (kind, detail) => detail.map_or(kind.to_string(), |detail| format!("{kind}: {detail}")),
    });
    if let Some(found) = template(cause) {
        explained = match cause.range() {
            Some(span) => explained.in_place(excerpt::place(&found.path, found.source.as_bytes(), span)),
            None => explained.at(&found.path, cause.line().unwrap_or(1)),
        };
    }
    let callers = chain
        .iter()
        .rev()
        .filter_map(|outer| Some(format!("included from {}:{}", template(outer)?.path, outer.line()?)));
    callers.take(12).fold(explained, Error::note)
}
