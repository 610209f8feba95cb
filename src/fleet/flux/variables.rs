//! A Kustomization's `postBuild`: its variables, and what they make of an object.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::applied::{Applied, Content, Secrecy, Taint, label};
use super::envsubst::{self, Need};
use crate::error::{Error, Result};
use crate::fleet::search::Context;
use crate::manifest::{Fields, Object};
use crate::yaml;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

#[derive(Default)]
pub struct Variables {
    values: BTreeMap<String, Variable>,
    /// The ConfigMaps and Secrets that it needs, and that are not in the repository.
    missing: Vec<String>,
    /// Flux leaves every object alone while a Kustomization has no variable.
    is_active: bool,
}

#[derive(Clone)]
struct Variable {
    text: String,
    taints: Vec<Taint>,
}

pub type Lookup<'a> = dyn Fn(&Json) -> Result<Option<Arc<Applied>>> + 'a;

/// Fit for a name, a host or a path, and plain to see in a diff.
pub fn stand_in(start: &str, name: &str) -> String {
    let name = name.to_lowercase().replace(|mark: char| !mark.is_ascii_alphanumeric(), "-");
    format!("{start}-{}", name.trim_matches('-'))
}

impl Variables {
    /// For an object that some Kustomization applies, but not one that can be found.
    pub fn of_unknown_kustomization() -> Self {
        Self { is_active: true, ..Self::default() }
    }

    pub fn of(kustomization: &Applied, find: &Lookup<'_>, context: &Context<'_>) -> Result<Self> {
        let (build, mut variables) = (&kustomization.object.body["spec"]["postBuild"], Self::default());
        for reference in build["substituteFrom"].items() {
            match find(reference)? {
                Some(holder) => variables.take_from(&holder, context)?,
                None if reference["optional"] == true => {}
                None => variables.missing.push(label(reference)),
            }
        }
        for (name, value) in build["substitute"].entries() {
            variables.set(name, &value.scalar(), &kustomization.taints);
        }
        variables.is_active = !variables.values.is_empty()
            || !variables.missing.is_empty()
            || build["substituteStrategy"] == "Always"
            || (build.is_object() && !context.variables.is_empty());
        Ok(variables)
    }

    fn set(&mut self, name: &str, text: &str, taints: &[Taint]) {
        let text = text.replace('\n', "");
        self.values.insert(name.to_owned(), Variable { taints: Taint::within(&text, taints), text });
    }

    fn take_from(&mut self, holder: &Applied, context: &Context<'_>) -> Result<()> {
        let Content { keys, secrecy } = holder.content(context.reading)?;
        for (name, text) in &keys {
            let source = holder.object.to_string();
            let (text, taint) = match (&secrecy, context.variables.get(name)) {
                (Secrecy::Public, _) => {
                    self.set(name, text, &holder.taints);
                    continue;
                }
                (Secrecy::Locked(_), Some(given)) => (given.clone(), None),
                (Secrecy::Locked(why), None) if context.reading.is_real() => {
                    let error = Error::new(format!(
                        "the variable {name} is in {source}, which cannot be read: {why}"
                    ));
                    let text = stand_in("unknown", name);
                    (text.clone(), Some(Taint::Unknown { text, error: error.note(how_to_give(name)) }))
                }
                (Secrecy::Readable, _) if matches!(text.as_str(), "" | "true" | "false") => {
                    (text.clone(), None)
                }
                (Secrecy::Readable, _) if context.reading.is_real() => (
                    text.clone(),
                    Some(Taint::Credential { text: text.replace('\n', ""), name: name.clone() }),
                ),
                (_, Some(given)) => (given.clone(), None),
                // A chart's schema may insist on a number.
                (Secrecy::Readable, None) if text.parse::<u64>().is_ok() => {
                    ("1".to_owned(), Some(Taint::Hidden { text: "1".to_owned(), source }))
                }
                (_, None) => {
                    (stand_in("hidden", name), Some(Taint::Hidden { text: stand_in("hidden", name), source }))
                }
            };
            self.set(name, &text, taint.as_slice());
        }
        Ok(())
    }

    /// The object with its variables filled in, and what of it cannot be taken at its word.
    pub fn fill(&self, mut object: Arc<Object>, context: &Context<'_>) -> (Arc<Object>, Vec<Taint>) {
        let has_variables = self.is_active && (object.text.contains("${") || object.text.contains("$$"));
        if !has_variables
            || [object.labels(), object.annotations()].iter().any(|marks| marks[SWITCH] == "disabled")
        {
            return (object, Vec::new());
        }
        let mut taints = Vec::new();
        if let Err(error) = self.substitute(Arc::make_mut(&mut object), &mut taints, context) {
            let error = error.at(&object.origin.path, object.line(""));
            taints.push(Taint::Unknown { text: "${".to_owned(), error });
        }
        (object, taints)
    }

    fn substitute(&self, object: &mut Object, taints: &mut Vec<Taint>, context: &Context<'_>) -> Result<()> {
        // Flux writes each object anew first, so the quotes around a variable are gone, and a number stays a number.
        let written = yaml::write_json(&*object.whole()?);
        let mut value_of = |name: &str, need: Need| match (self.values.get(name), context.variables.get(name))
        {
            (Some(variable), _) => {
                taints.extend(variable.taints.iter().cloned());
                variable.text.clone()
            }
            (None, Some(given)) => given.clone(),
            (None, None) if need == Need::Optional => String::new(),
            (None, None) => {
                taints.push(Taint::Unknown {
                    text: stand_in("unknown", name),
                    error: self.unknown(name, object),
                });
                stand_in("unknown", name)
            }
        };
        let filled = envsubst::substitute(&written, &mut value_of).map_err(|_| {
            Error::new(format!("{object} has a ${{…}} that Flux cannot substitute"))
                .note(format!("write $${{ for a literal ${{, or annotate it with {SWITCH}: disabled"))
        })?;
        if filled == written {
            return Ok(());
        }
        // The parser's own message could quote a Secret's variable.
        let body = yaml::read_first(&filled)
            .map_err(|_| format!("{object} is not valid YAML once its variables are filled in"))?;
        object.body = body.into_json();
        let text = yaml::write_json(&object.body);
        object.origin = object.origin.through(&text, &object.text);
        (object.text, object.list) = (text, None);
        Ok(())
    }

    fn unknown(&self, name: &str, object: &Object) -> Error {
        // What only looks like a variable may be part of a password.
        let may_be_content = object.is_secret() && name.chars().any(char::is_lowercase);
        let mut error = match may_be_content {
            true => {
                Error::new(format!("{object} uses a variable that has no value")).note(how_to_give("NAME"))
            }
            false => Error::new(format!("{object} uses the variable {name}, which has no value"))
                .note(how_to_give(name)),
        };
        if !self.missing.is_empty() {
            error = error.note(format!(
                "it may be in {}, which the repository does not hold",
                self.missing.join(" or ")
            ));
        }
        let start = object.text.find(&format!("${{{name}")).unwrap_or_default();
        error.at(&object.origin.path, (object.origin.line_of)(start))
    }

    pub fn note(&self) -> Option<String> {
        let missing = self.missing.join(" and ");
        (!missing.is_empty()).then(|| {
            format!("the repository does not hold {missing}; give those variables with --var NAME=VALUE")
        })
    }
}

fn how_to_give(name: &str) -> String {
    format!("give it with --var {name}=VALUE")
}
