//! The age identities at hand: those that `sops` would find, or in Argo CD those of the app's project.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use age::armor::ArmoredReader;
use serde_json::Value as Json;

use super::value::DataKey;
use crate::environment::variable;
use crate::fetch::confine::is_confined;
use crate::manifest::Fields;

/// Names the folder in which the administrator of Argo CD keeps each project's keys.
const PROJECT_KEYS: &str = "TRUEUP_SOPS_KEYS";
/// Stands for every project. No project can have this name.
const ALL_PROJECTS: &str = "_all";

#[derive(Default)]
pub struct Identities {
    found: Vec<Box<dyn age::Identity + Send + Sync>>,
    /// The text of the first age identity.
    pub first: Option<String>,
    /// Whether there are some that only the `sops` program can use: those of a plugin, or under a passphrase.
    pub has_others: bool,
    problems: Vec<String>,
}

/// The texts of the files with this ending that the administrator has bound to the app's project.
pub fn bound_to_project(ending: &str) -> Vec<(String, String)> {
    let Some(folder) = variable(PROJECT_KEYS) else { return Vec::new() };
    let project = variable("ARGOCD_APP_PROJECT_NAME").filter(|name| !name.contains(['/', '\\']));
    let names = project.into_iter().chain([ALL_PROJECTS.to_owned()]).map(|name| format!("{name}.{ending}"));
    names
        .filter_map(|name| Some((std::fs::read_to_string(Path::new(&folder).join(&name)).ok()?, name)))
        .collect()
}

fn config_folder() -> Option<PathBuf> {
    if cfg!(windows) {
        return variable("APPDATA").map(PathBuf::from);
    }
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)))
}

impl Identities {
    /// They are read once, and only if a render meets an encrypted file.
    pub fn get() -> &'static Self {
        static IDENTITIES: LazyLock<Identities> =
            LazyLock::new(|| if is_confined() { Identities::of_project() } else { Identities::of_user() });
        &IDENTITIES
    }

    /// The repo-server's own keys are nobody's: one tenant could commit another's ciphertext.
    fn of_project() -> Self {
        let mut identities = Self::default();
        for (text, name) in bound_to_project("agekey") {
            identities.add(&text, &name);
        }
        identities
    }

    fn of_user() -> Self {
        let mut identities = Self::default();
        if let Some(text) = variable("SOPS_AGE_KEY") {
            identities.add(&text, "SOPS_AGE_KEY");
        }
        for name in ["SOPS_AGE_KEY_FILE", "SOPS_AGE_SSH_PRIVATE_KEY_FILE"] {
            match variable(name).map(std::fs::read) {
                Some(Ok(bytes)) => identities.add(&String::from_utf8_lossy(&bytes), name),
                Some(Err(cause)) => {
                    identities.problems.push(format!("the file in {name} cannot be read: {cause}"))
                }
                None => {}
            }
        }
        for name in ["SOPS_AGE_KEY_CMD", "SOPS_AGE_SSH_PRIVATE_KEY_CMD"] {
            let Some(line) = variable(name) else { continue };
            identities.has_others = true;
            match Command::new("sh").args(["-c", &line]).stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => {
                    identities.add(&String::from_utf8_lossy(&output.stdout), name)
                }
                _ => identities.problems.push(format!("the command in {name} failed")),
            }
        }
        let of_ssh = ["id_ed25519", "id_rsa"].map(|name| Some(std::env::home_dir()?.join(".ssh").join(name)));
        let of_age = config_folder().map(|folder| folder.join("sops/age/keys.txt"));
        for path in [of_age].into_iter().chain(of_ssh).flatten() {
            if let Ok(bytes) = std::fs::read(&path) {
                identities.add(&String::from_utf8_lossy(&bytes), &path.to_string_lossy());
            }
        }
        identities
    }

    fn add(&mut self, text: &str, origin: &str) {
        let text = text.trim_start_matches('\u{feff}');
        if text.contains("PRIVATE KEY-----") {
            match age::ssh::Identity::from_buffer(text.as_bytes(), None) {
                Ok(identity @ age::ssh::Identity::Unencrypted(_)) => self.found.push(Box::new(identity)),
                _ => self.has_others = true,
            }
            return;
        }
        if text.starts_with("age-encryption.org/") || text.starts_with("-----BEGIN AGE") {
            self.has_others = true;
            return;
        }
        for word in
            text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace)
        {
            let parsed = age::IdentityFile::from_buffer(word.as_bytes()).ok();
            match parsed.and_then(|file| file.into_identities().ok()) {
                Some(identities) => {
                    self.found.extend(identities);
                    self.first.get_or_insert_with(|| word.to_owned());
                }
                None if word.starts_with("AGE-PLUGIN-") => self.has_others = true,
                None => {
                    self.problems.push(format!("{origin} holds something that is no age identity"));
                    return;
                }
            }
        }
    }

    /// The key of the file that has this `sops` section.
    pub fn data_key(&self, metadata: &Json) -> Option<DataKey> {
        let group = match metadata["key_groups"].items() {
            [only] => only,
            _ => metadata,
        };
        group["age"].items().iter().find_map(|entry| {
            let decryptor =
                age::Decryptor::new_buffered(ArmoredReader::new(entry["enc"].text().as_bytes())).ok()?;
            let identities = self.found.iter().map(|identity| &**identity as &dyn age::Identity);
            let mut key = Vec::new();
            decryptor.decrypt(identities).ok()?.read_to_end(&mut key).ok()?;
            DataKey::new(&key)
        })
    }

    /// Why none of them opens a file, and what to do.
    pub fn reasons(&self, metadata: &Json) -> Vec<String> {
        let recipients: Vec<&str> =
            metadata["age"].items().iter().map(|entry| entry["recipient"].text()).collect();
        let mut reasons = self.problems.clone();
        if recipients.is_empty() {
            return reasons;
        }
        reasons.push(format!("it is encrypted for {}", recipients.join(", ")));
        reasons.push(match variable("ARGOCD_APP_PROJECT_NAME") {
            _ if !is_confined() => "give the age identity in SOPS_AGE_KEY, or its file in SOPS_AGE_KEY_FILE".to_owned(),
            Some(project) => format!(
                "Argo CD's administrator can bind an identity to this project, as {project}.agekey in the folder {PROJECT_KEYS}"
            ),
            None => format!(
                "Argo CD names the project only to a plugin, so here only {ALL_PROJECTS}.agekey in the folder {PROJECT_KEYS} is used"
            ),
        });
        reasons
    }
}
