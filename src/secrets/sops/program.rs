//! The `sops` program, for the key services that trueup does not speak to itself.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value as Json, json};

use super::file::{Encrypted, Mac};
use super::identities::{Identities, bound_to_project};
use crate::error::{Doing, Error, Result};
use crate::fetch::confine::is_confined;
use crate::manifest::Fields;
use crate::yaml::{self, Reader};

/// Each key service, and the fields that say which key is asked for, where, and as whom.
const SERVICES: [(&str, &[&str]); 6] = [
    ("kms", &["arn", "role", "aws_profile"]),
    ("gcp_kms", &["resource_id"]),
    ("hckms", &["key_id"]),
    ("azure_kv", &["vault_url", "name"]),
    ("hc_vault", &["vault_address", "engine_path", "key_name"]),
    ("pgp", &["fp"]),
];
const WRONG_MAC: i32 = 51;
const NO_KEY: i32 = 128;

#[derive(Clone)]
pub enum Outcome {
    Opened(Vec<Json>),
    /// No key opened it. The texts are notes for the error.
    Locked(Vec<String>),
}

/// The line by which Argo CD's administrator allows a key, such as `kms arn:aws:kms:…`.
fn key_line(service: &str, fields: &[&str], key: &Json) -> String {
    let given = fields.iter().map(|field| key[field].text()).filter(|text| !text.is_empty());
    [service].into_iter().chain(given).collect::<Vec<_>>().join(" ")
}

fn groups(metadata: &Json) -> impl Iterator<Item = &Json> {
    [metadata].into_iter().chain(metadata["key_groups"].items())
}

fn key_lines(metadata: &Json) -> Vec<String> {
    let mut lines = Vec::new();
    for group in groups(metadata) {
        for (service, fields) in SERVICES {
            lines.extend(group[service].items().iter().map(|key| key_line(service, fields, key)));
        }
    }
    lines
}

/// The section with no key but the allowed ones, so that `sops` can neither ask another service nor use an identity
/// of the repo-server's. It is built from known fields, since `sops` takes a field in any case of letters.
fn only_allowed(metadata: &Json, allowed: &[&str]) -> Json {
    let known = |node: &Json, fields: &[&str]| -> Json {
        node.entries()
            .filter(|(name, _)| fields.contains(&name.as_str()))
            .map(|(name, value)| (name, value.clone()))
            .collect()
    };
    let keys_of = |group: &Json, into: &mut Json| {
        for (service, fields) in SERVICES {
            let is_allowed = |key: &&Json| {
                fields.iter().all(|field| key[field].is_string() || key[field].is_null())
                    && fields.iter().all(|field| !key[field].text().contains(' '))
                    && allowed.contains(&key_line(service, fields, key).as_str())
            };
            let fields = [fields, &["enc", "created_at", "context", "version"]].concat();
            into[service] =
                group[service].items().iter().filter(is_allowed).map(|key| known(key, &fields)).collect();
        }
    };
    let is_setting = |name: &str| {
        ["lastmodified", "mac", "mac_only_encrypted", "version", "shamir_threshold"].contains(&name)
            || name.ends_with("_regex")
            || name.ends_with("_suffix")
    };
    let settings: Vec<&str> =
        metadata.entries().map(|(name, _)| name.as_str()).filter(|name| is_setting(name)).collect();
    let mut section = known(metadata, &settings);
    keys_of(metadata, &mut section);
    let shares = metadata["key_groups"].items().iter().map(|group| {
        let mut share = json!({});
        keys_of(group, &mut share);
        share
    });
    section["key_groups"] = shares.collect();
    section
}

pub fn decrypt(file: &Encrypted, mac: Mac) -> Result<Outcome> {
    let (lines, mut metadata) = (key_lines(&file.metadata), file.metadata.clone());
    if is_confined() {
        let lists = bound_to_project("services");
        let allowed: Vec<&str> = lists.iter().flat_map(|(text, _)| text.lines().map(str::trim)).collect();
        metadata = only_allowed(&metadata, &allowed);
        if key_lines(&metadata).is_empty() {
            let offer = |line: &String| {
                format!(
                    "Argo CD's administrator can allow its key, with this line in the project's .services file: {line}"
                )
            };
            return Ok(Outcome::Locked(lines.iter().map(offer).collect()));
        }
    } else if lines.is_empty() && metadata["key_groups"].items().len() < 2 && !Identities::get().has_others {
        return Ok(Outcome::Locked(Vec::new()));
    }
    let with_section = |document: &Json| {
        let mut document = document.clone();
        if let Some(fields) = document.as_object_mut() {
            fields.insert("sops".to_owned(), metadata.clone());
        }
        yaml::write_json(&document)
    };
    let text = file.documents.iter().map(with_section).collect::<Vec<_>>().join("---\n");
    // Many releases of a fleet read one file, and each run may be a paid request.
    static OUTCOMES: Mutex<BTreeMap<(String, bool), Result<Outcome>>> = Mutex::new(BTreeMap::new());
    let mut outcomes = OUTCOMES.lock().unwrap_or_else(PoisonError::into_inner);
    outcomes.entry((text, mac == Mac::Check)).or_insert_with_key(|(text, _)| ask(file, text, mac)).clone()
}

fn ask(file: &Encrypted, text: &str, mac: Mac) -> Result<Outcome> {
    let mut command = sops();
    // A `.sops.yaml` has no say in decrypting, and in Argo CD it is the tenant's.
    command.args(["--config", "/dev/null", "--decrypt"]).args((mac == Mac::Skip).then_some("--ignore-mac"));
    let output = match run(command, text) {
        Ok(output) => output,
        Err(cause) => {
            return Ok(Outcome::Locked(vec![format!(
                "its key needs the sops program, which did not start: {cause}"
            )]));
        }
    };
    match output.status.code() {
        Some(0) => read_documents(&output.stdout).map(Outcome::Opened),
        Some(WRONG_MAC) => Err(file.wrong_mac()),
        Some(NO_KEY) => Ok(Outcome::Locked(vec![format!(
            "sops could not get its key; to see why, run: sops decrypt {}",
            file.name
        )])),
        // What `sops` says may quote a value.
        _ => Err(Error::new(format!("sops could not decrypt {} ({})", file.name, output.status))
            .note("to see why, run: sops decrypt FILE")),
    }
}

pub fn sops() -> Command {
    let mut command = Command::new("sops");
    command.args(["--disable-version-check", "--input-type", "yaml", "--output-type", "yaml"]);
    command
}

/// The text goes through a pipe, so that no plain text touches a disk.
pub fn run(mut command: Command, text: &str) -> std::io::Result<Output> {
    let mut child = command
        .arg("/dev/stdin")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let input = child.stdin.take();
    std::thread::scope(|scope| {
        scope.spawn(move || input.map(|mut input| input.write_all(text.as_bytes())));
        child.wait_with_output()
    })
}

pub fn read_documents(printed: &[u8]) -> Result<Vec<Json>> {
    let text = String::from_utf8_lossy(printed);
    let (mut reader, mut documents) = (Reader::new(&text), Vec::new());
    while let Some(document) = reader.next_document().doing("cannot read what sops printed")? {
        documents.push(document.root.into_json());
    }
    Ok(documents)
}
