//! Encrypting a Secret's `data` as SOPS does, for the recipients that the user or `.sops.yaml` names.

use std::io::Write;
use std::path::{Path, PathBuf};

use age::armor::{ArmoredWriter, Format};
use data_encoding::HEXUPPER;
use serde_json::{Value as Json, json};
use sha2::Digest;

use super::file::mac_of_encrypted_only;
use super::program;
use super::value::DataKey;
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml;

const CONFIG: &str = ".sops.yaml";
const ENCRYPTED_FIELDS: &str = "^(data|stringData)$";
/// The first version that has `mac_only_encrypted`.
const VERSION: &str = "3.9.0";
/// The fields of a creation rule that name keys.
const KEY_FIELDS: [&str; 10] = [
    "age",
    "key_groups",
    "shamir_threshold",
    "pgp",
    "kms",
    "aws_profile",
    "gcp_kms",
    "hckms",
    "azure_keyvault",
    "hc_vault_transit_uri",
];

/// Who can open a file.
pub enum Recipients {
    Age(Vec<String>),
    /// A creation rule whose keys need the `sops` program.
    OfRule {
        keys: Json,
        config: PathBuf,
    },
}

impl Recipients {
    pub fn given(recipients: &[String]) -> Result<Self> {
        let recipients: Vec<String> = recipients.iter().flat_map(|list| split(list)).collect();
        if !recipients.iter().all(|text| parse_recipient(text).is_some()) {
            // It may be the identity, pasted by mistake.
            let error = Error::new("--age has something that is no age recipient");
            return Err(error.note(
                "a recipient is the public key, which starts with age1; to print it: age-keygen -y KEY_FILE",
            ));
        }
        Ok(Self::Age(recipients))
    }

    /// The recipients of the first creation rule that matches a file, in the nearest `.sops.yaml`.
    pub fn of_file(file: &Path) -> Result<Self> {
        let file = absolute(file);
        let config = find_config(&file).ok_or_else(|| {
            Error::new("--seal sops needs recipients, and there is no .sops.yaml")
                .note("name them with: --age age1…")
        })?;
        let name = text::display(&config);
        let bytes = text::read_bytes(&config)?;
        let settings = yaml::read_first(text::as_text(&bytes, &name)?)
            .map_err(|error| Error::new(format!("invalid YAML: {}", error.message)).at(&name, error.line))?
            .into_json();
        let within = config.parent().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(&file);
        let within = within.to_string_lossy().replace('\\', "/");
        for rule in settings["creation_rules"].items() {
            let pattern = regex::Regex::new(rule["path_regex"].text())
                .doing(format_args!("a path_regex of {name} is not valid"))?;
            if pattern.is_match(&within) {
                return Self::of_rule(rule, config);
            }
        }
        Err(Error::new(format!("no creation rule of {name} matches {within}")).note(
            "add one whose path_regex matches the output folder, or name the recipients with: --age age1…",
        ))
    }

    fn of_rule(rule: &Json, config: PathBuf) -> Result<Self> {
        let is_set =
            |value: &Json| !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty));
        let keys: Json = KEY_FIELDS
            .into_iter()
            .filter(|field| is_set(&rule[field]))
            .map(|field| (field, rule[field].clone()))
            .collect();
        // SOPS ignores the other keys of a rule that has groups.
        let group = match keys["key_groups"].items() {
            [only] => only,
            _ => &keys,
        };
        let listed = group["age"].items().iter().chain([&group["age"]]);
        let recipients: Vec<String> = listed.flat_map(|list| split(list.text())).collect();
        let has_others = group.entries().any(|(field, value)| field != "age" && is_set(value));
        let is_native = recipients.iter().all(|text| parse_recipient(text).is_some());
        // A plugin's recipient has the plugin's name between two ones.
        let is_sound = |text: &String| {
            parse_recipient(text).is_some() || (text.starts_with("age1") && text[4..].contains('1'))
        };
        let name = text::display(&config);
        if !recipients.iter().all(is_sound) {
            return Err(Error::new(format!(
                "the matching creation rule of {name} has something that is no age recipient"
            )));
        }
        if recipients.is_empty() && !has_others {
            return Err(Error::new(format!("the matching creation rule of {name} names no key")));
        }
        Ok(if is_native && !has_others { Self::Age(recipients) } else { Self::OfRule { keys, config } })
    }

    /// A text that changes when the recipients do.
    pub fn describe(&self) -> String {
        match self {
            Self::Age(recipients) => recipients.join(","),
            Self::OfRule { keys, .. } => keys.to_string(),
        }
    }

    /// The `data` and `sops` fields of a Secret that has this `data`. The MAC leaves the metadata out, so that a
    /// new label needs no new ciphertext.
    pub fn encrypt(&self, data: &Json) -> Result<Json> {
        match self {
            Self::Age(recipients) => encrypt_with_age(data, recipients),
            Self::OfRule { keys, config } => encrypt_with_program(data, keys, config),
        }
    }
}

fn split(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn absolute(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    crate::gotemplate::functions::clean_path(&whole.to_string_lossy()).into()
}

/// SOPS looks from the current folder up. The output may be in another repository, whose own file then counts.
fn find_config(file: &Path) -> Option<PathBuf> {
    if let Some(named) = std::env::var_os("SOPS_CONFIG").filter(|name| !name.is_empty()) {
        return Some(absolute(Path::new(&named)));
    }
    let here = absolute(Path::new("."));
    file.ancestors()
        .skip(1)
        .chain(here.ancestors())
        .map(|folder| folder.join(CONFIG))
        .find(|config| config.is_file())
}

#[expect(deprecated, reason = "X25519 recipients are what age-keygen makes, and what Flux reads")]
fn parse_recipient(text: &str) -> Option<Box<dyn age::Recipient>> {
    if let Ok(recipient) = text.parse::<age::x25519::Recipient>() {
        return Some(Box::new(recipient));
    }
    if let Ok(recipient) = text.parse::<age::pq::Recipient>() {
        return Some(Box::new(recipient));
    }
    Some(Box::new(text.parse::<age::ssh::Recipient>().ok()?))
}

fn wrap(key: &[u8], recipient: &str) -> Result<String, Box<dyn std::error::Error>> {
    let recipient = parse_recipient(recipient).ok_or("it is not valid")?;
    let armored = ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?;
    let mut writer = age::Encryptor::with_recipients([&*recipient].into_iter())?.wrap_output(armored)?;
    writer.write_all(key)?;
    Ok(String::from_utf8(writer.finish()?.finish()?)?.replace("\r\n", "\n"))
}

fn encrypt_with_age(data: &Json, recipients: &[String]) -> Result<Json> {
    let (key, key_bytes) = DataKey::generate();
    let (mut mac, mut encrypted) = (mac_of_encrypted_only(), json!({}));
    for (name, value) in data.entries() {
        mac.update(value.text());
        encrypted[name] = key.encrypt(value.text(), &format!("data:{name}:"))?.into();
    }
    let mut wrapped = Vec::new();
    for recipient in recipients {
        let enc = wrap(&key_bytes, recipient).doing(format_args!("cannot encrypt for {recipient}"))?;
        wrapped.push(json!({ "recipient": recipient, "enc": enc }));
    }
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let section = json!({
        "age": wrapped,
        "lastmodified": now,
        "mac": key.encrypt(&HEXUPPER.encode(&mac.finalize()), &now)?,
        "encrypted_regex": ENCRYPTED_FIELDS,
        "mac_only_encrypted": true,
        "version": VERSION,
    });
    Ok(json!({ "data": encrypted, "sops": section }))
}

/// `sops` gets the rule's keys alone. What else the rule says could leave the content plain.
fn encrypt_with_program(data: &Json, keys: &Json, config: &Path) -> Result<Json> {
    let mut rule = keys.clone();
    rule["encrypted_regex"] = ENCRYPTED_FIELDS.into();
    rule["mac_only_encrypted"] = true.into();
    let own_config = tempfile::NamedTempFile::new().doing("cannot make a temporary file")?;
    std::fs::write(&own_config, yaml::write_json(&json!({ "creation_rules": [rule] })))
        .doing("cannot write a temporary file")?;
    let mut command = program::sops();
    command.arg("--config").arg(own_config.path()).arg("--encrypt");
    let name = text::display(config);
    let output = program::run(command, &yaml::write_json(&json!({ "data": data })))
        .doing(format_args!("the keys in {name} need the sops program, which did not start"))?;
    if !output.status.success() {
        let error = Error::new(format!("sops could not encrypt with the keys in {name} ({})", output.status));
        return Err(error.note("to see why, encrypt a file of your own by the same rule: sops encrypt FILE"));
    }
    let fields = program::read_documents(&output.stdout)?.pop().unwrap_or_default();
    let is_encrypted = |(key, plain): (&String, &Json)| {
        plain == "" || super::is_ciphertext(fields["data"][key].text().as_bytes())
    };
    if !data.entries().all(is_encrypted) || fields["sops"]["mac_only_encrypted"] != true {
        return Err(
            Error::new("sops did not encrypt the Secret as asked").note("trueup needs sops 3.9 or later")
        );
    }
    Ok(json!({ "data": fields["data"], "sops": fields["sops"] }))
}
