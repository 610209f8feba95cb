//! The logins for registries, which Helm and Docker store in the same form.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value as Json;

use super::RemoteOptions;
use super::logins::{self, given};
use crate::encoding::decode_base64;
use crate::error::Result;
use crate::manifest::Fields;

const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

#[derive(Default, PartialEq)]
pub struct Login {
    /// A user name and a password.
    pub password: Option<(String, String)>,
    /// To be traded for an access token, as `az acr login` leaves it.
    pub refresh_token: Option<String>,
    pub access_token: Option<String>,
}

/// Helm's login for a registry, or else Docker's.
pub fn login(options: &RemoteOptions, host: &str) -> Result<Login> {
    let docker = crate::environment::path_variable("DOCKER_CONFIG")
        .or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let files = [Some(options.registry_config()), docker.map(|folder| folder.join("config.json"))];
    let key = if DOCKER_HUB.contains(&host) { "https://index.docker.io/v1/" } else { host };
    for file in files.into_iter().flatten() {
        let config = logins::read(&file)?;
        let helpers = [&config["credHelpers"][key], &config["credsStore"]].map(Fields::text);
        let helper = helpers.into_iter().find(|name| !name.is_empty());
        let login = helper.and_then(|helper| ask_helper(helper, key)).unwrap_or_else(|| stored(&config, key));
        if login != Login::default() {
            return Ok(login);
        }
    }
    Ok(Login::default())
}

fn stored(config: &Json, key: &str) -> Login {
    // Older clients wrote a URL in place of the host.
    let host_of = |address: &str| address.rsplit("://").next()?.split('/').next().map(str::to_owned);
    let by_host = || config["auths"].entries().find(|(address, _)| host_of(address) == host_of(key));
    let Some(entry) = config["auths"].get(key).or_else(|| Some(by_host()?.1)) else {
        return Login::default();
    };
    let joined = decode_base64(entry["auth"].text().as_bytes()).and_then(|pair| String::from_utf8(pair).ok());
    let split = joined.as_ref().and_then(|pair| pair.split_once(':'));
    let password = match split {
        Some((user, password)) => Some((user.to_owned(), password.to_owned())),
        None => given(&entry["username"]).map(|user| (user, entry["password"].scalar())),
    };
    Login {
        password,
        refresh_token: given(&entry["identitytoken"]),
        access_token: given(&entry["registrytoken"]),
    }
}

fn ask_helper(helper: &str, key: &str) -> Option<Login> {
    let mut command = Command::new(format!("docker-credential-{helper}"));
    let mut child =
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let _ = child.stdin.take().map(|mut input| input.write_all(key.as_bytes()));
    let answer: Json = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    let secret = given(&answer["Secret"])?;
    Some(match answer["Username"].text() {
        "<token>" => Login { refresh_token: Some(secret), ..Login::default() },
        user => Login { password: Some((user.to_owned(), secret)), ..Login::default() },
    })
}
