//! What `helm repo add` and `helm registry login` have stored.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value as Json;

use super::http::Access;
use super::{RemoteOptions, is_url};
use crate::encoding::decode_base64;
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::yaml;

/// One of Helm's folders: its own variable, XDG's, and where it is on Linux, macOS and Windows.
pub type Home = [&'static str; 5];
pub const CACHE: Home = ["HELM_CACHE_HOME", "XDG_CACHE_HOME", ".cache", "Library/Caches", "TEMP"];
const CONFIG: Home = ["HELM_CONFIG_HOME", "XDG_CONFIG_HOME", ".config", "Library/Preferences", "APPDATA"];

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn folder([helm, xdg, linux, macos, windows]: Home) -> PathBuf {
    let system = || {
        if cfg!(windows) {
            variable(windows)
        } else {
            Some(std::env::home_dir()?.join(if cfg!(target_os = "macos") { macos } else { linux }))
        }
    };
    variable(helm).unwrap_or_else(|| variable(xdg).or_else(system).unwrap_or_default().join("helm"))
}

/// Null where there is no such file.
fn read(file: &Path) -> Result<Json> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Json::Null),
        text => {
            let text = text.doing(file.display())?;
            Ok(yaml::read_first(&text)
                .map_err(|error| Error::new(error.message).at(file.display(), error.line))?
                .into_json())
        }
    }
}

pub struct Repository {
    pub url: String,
    pub access: Access,
    pub saved_index: PathBuf,
}

/// By its name, which must be known, or by its URL.
pub fn repository(options: &RemoteOptions, wanted: &str) -> Result<Option<Repository>> {
    let listed =
        read(&options.repository_config.clone().unwrap_or_else(|| folder(CONFIG).join("repositories.yaml")))?;
    let is_wanted = |entry: &&Json| {
        entry["name"] == wanted || entry["url"].text().trim_end_matches('/') == wanted.trim_end_matches('/')
    };
    let Some(entry) = listed["repositories"].items().iter().find(is_wanted) else {
        return if is_url(wanted) {
            Ok(None)
        } else {
            Err(Error::new(format!(
                "{wanted} is neither a folder nor a repository that helm repo add has stored"
            )))
        };
    };
    let text = |key: &str| Some(entry[key].scalar()).filter(|text| !text.is_empty());
    let access = Access {
        login: text("username").map(|name| (name, entry["password"].scalar())),
        passes_login: entry["pass_credentials_all"] == true,
        ca_file: text("caFile").map(PathBuf::from),
        identity: text("certFile").map(PathBuf::from).zip(text("keyFile").map(PathBuf::from)),
        is_insecure: entry["insecure_skip_tls_verify"] == true,
    };
    let indexes = options.repository_cache.clone().unwrap_or_else(|| folder(CACHE).join("repository"));
    Ok(Some(Repository {
        url: entry["url"].scalar(),
        access,
        saved_index: indexes.join(format!("{}-index.yaml", entry["name"].text())),
    }))
}

/// Helm's login for a registry, or else Docker's.
pub fn registry(options: &RemoteOptions, host: &str) -> Result<Option<(String, String)>> {
    let docker =
        variable("DOCKER_CONFIG").or_else(|| Some(std::env::home_dir()?.join(".docker"))).unwrap_or_default();
    let helm = options.registry_config.clone().unwrap_or_else(|| folder(CONFIG).join("registry/config.json"));
    let key = if host.ends_with("docker.io") { "https://index.docker.io/v1/" } else { host };
    for file in [helm, docker.join("config.json")] {
        let config = read(&file)?;
        let stored = [key, &format!("https://{key}")]
            .into_iter()
            .find_map(|key| config["auths"][key]["auth"].as_str());
        let stored = stored.and_then(|encoded| String::from_utf8(decode_base64(encoded.as_bytes())?).ok());
        let login = stored.and_then(|pair| {
            pair.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
        });
        if let Some(login) = config["credHelpers"][key]
            .as_str()
            .or(config["credsStore"].as_str())
            .and_then(|helper| ask_helper(helper, key))
            .or(login)
        {
            return Ok(Some(login));
        }
    }
    Ok(None)
}

fn ask_helper(helper: &str, host: &str) -> Option<(String, String)> {
    let mut command = Command::new(format!("docker-credential-{helper}"));
    let mut child =
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let _ = child.stdin.take().map(|mut input| input.write_all(host.as_bytes()));
    let answer: Json = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    Some((answer["Username"].as_str()?.to_owned(), answer["Secret"].scalar()))
}
