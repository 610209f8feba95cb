//! The hash that ends a generated object's name. Anyone may read a name, so by default no password goes into it.

use sha2::{Digest, Sha256};

use super::SecretNames;
use super::build::Build;
use super::node::{Entry, Node, Shape};
use super::print::{self, JsonLayout};
use super::resource::Resource;
use super::scalar::Scalar;
use crate::error::Result;
use crate::manifest::secret_contents;
use crate::secrets::credential::{self, Credential, Search};
use crate::yaml;

/// Finds the passwords of the build's Secrets. A ConfigMap that repeats one must not have it in its hash either.
fn passwords(resources: &[Resource]) -> Option<Search> {
    if !resources.iter().any(|resource| resource.history.needs_hash && resource.id.kind == "ConfigMap") {
        return None;
    }
    let mut found = Vec::new();
    for secret in resources.iter().filter(|resource| resource.id.kind == "Secret") {
        let Ok(body) = print::json(&secret.node) else { continue };
        for (key, content) in secret_contents(&body) {
            let text = String::from_utf8_lossy(&content);
            for part in credential::parts_of_key(key, &text, || false) {
                found.push(Credential { name: key.to_owned(), text: text[part].to_owned() });
            }
        }
    }
    Search::new(&found)
}

fn without_passwords<'a>(value: yaml::Node<'a>, passwords: Option<&Search>) -> yaml::Node<'a> {
    let (yaml::Node::Text(text), Some(passwords)) = (&value, passwords) else { return value };
    let places = Vec::from_iter(passwords.find(text).into_iter().map(|(place, _)| place));
    yaml::Node::Text(credential::replaced(text, &places, "").into())
}

pub fn add_hashes(resources: &mut [Resource], build: &Build<'_>) -> Result<()> {
    let names = build.options.secret_names;
    let passwords = if names == SecretNames::Blind { passwords(resources) } else { None };
    for resource in resources.iter_mut().filter(|resource| resource.history.needs_hash) {
        let hashed =
            hashed_text(resource, names, passwords.as_ref()).map_err(|why| resource.error("", why))?;
        let digits = crate::encoding::hex(&Sha256::digest(hashed)[..5]);
        // Without vowels and the digits that look like them, the suffix spells no word.
        let letters =
            digits.chars().map(|digit| "013ae".find(digit).map_or(digit, |at| b"ghkmt"[at] as char));
        let name = format!("{}-{}", resource.id.name, String::from_iter(letters));
        resource.remember_id();
        let taint = resource.metadata("name").map_or_default(Node::taint);
        resource.metadata_mut().set("name", Scalar::open(name).tainted(taint));
        resource.settle(&build.schemas);
    }
    Ok(())
}

fn hashed_text(
    resource: &Resource,
    secret_names: SecretNames,
    passwords: Option<&Search>,
) -> Result<String, String> {
    let (always, if_map): (&[&str], _) = match &*resource.id.kind {
        "ConfigMap" => (&["data", "kind"], "binaryData"),
        "Secret" => (&["data", "kind", "type"], "stringData"),
        _ => return Err("only a ConfigMap or a Secret can have a hash in its name".to_owned()),
    };
    let is_blind = resource.id.kind == "Secret" && secret_names == SecretNames::Blind;
    let mut fields = vec![yaml::Entry::new("name", yaml::Node::Text("".into()))];
    let extra = resource.node.get(if_map).filter(|field| field.shape() == Shape::Map).map(|_| &if_map);
    for name in always.iter().chain(extra) {
        let value = match resource.node.get(name) {
            Some(Node::Map(entries)) => {
                let mut values = Vec::new();
                for Entry { key, value, .. } in entries.iter() {
                    let hashed = if is_blind {
                        yaml::Node::Null
                    } else {
                        without_passwords(print::resolved(value)?, passwords)
                    };
                    values.push(yaml::Entry::new(&**key, hashed));
                }
                yaml::Node::Map(values)
            }
            _ if is_blind && *name == "data" => yaml::Node::Null,
            other => yaml::Node::Text(other.map_or("", Node::text).into()),
        };
        fields.push(yaml::Entry::new(*name, value));
    }
    Ok(print::go_json(yaml::Node::Map(fields), JsonLayout::Compact))
}
