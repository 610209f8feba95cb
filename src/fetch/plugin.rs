//! Helm's downloader plugins, which serve schemes such as `s3://` and `gs://`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value as Json;

use super::http::{Access, shown};
use super::{RemoteOptions, confine, logins};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;

struct Downloader {
    name: String,
    folder: PathBuf,
    /// The program, which is below the folder, and its first arguments.
    words: Vec<String>,
}

pub fn download(options: &RemoteOptions, url: &str, access: &Access) -> Result<Vec<u8>> {
    let scheme = url.split("://").next().unwrap_or_default();
    // A plugin may read any file and reach any server, so it would undo the confinement.
    if confine::is_confined() {
        return Err(Error::new(format!("{scheme}:// needs a plugin of Helm's, and none is run in Argo CD")));
    }
    let Some(Downloader { name, folder, words }) = find(scheme) else {
        return Err(Error::new(format!("no plugin of Helm's downloads from {scheme}://"))
            .note("install one with helm plugin install"));
    };
    let (user, password) = access.login.clone().unwrap_or_default();
    let (certificate, key) = access.identity.clone().unwrap_or_default();
    let variables = BTreeMap::<&str, OsString>::from([
        ("HELM_BIN", std::env::var_os("HELM_BIN").unwrap_or("helm".into())),
        ("HELM_CACHE_HOME", logins::folder(logins::CACHE).into()),
        ("HELM_CONFIG_HOME", logins::folder(logins::CONFIG).into()),
        ("HELM_DATA_HOME", logins::folder(logins::DATA).into()),
        ("HELM_PLUGINS", logins::plugins().into()),
        ("HELM_REGISTRY_CONFIG", options.registry_config().into()),
        ("HELM_REPOSITORY_CACHE", options.repository_cache().into()),
        ("HELM_REPOSITORY_CONFIG", options.repository_config().into()),
        ("HELM_PLUGIN_NAME", name.clone().into()),
        ("HELM_PLUGIN_DIR", folder.clone().into()),
        ("HELM_PLUGIN_USERNAME", user.into()),
        ("HELM_PLUGIN_PASSWORD", password.into()),
        ("HELM_PLUGIN_PASS_CREDENTIALS_ALL", access.passes_login.to_string().into()),
    ]);
    let program = words[0].trim_start_matches("$HELM_PLUGIN_DIR").trim_start_matches("${HELM_PLUGIN_DIR}");
    let output = Command::new(folder.join(program.trim_start_matches('/')))
        .args(&words[1..])
        .args([certificate, key, access.ca_file.clone().unwrap_or_default()])
        .arg(url)
        .envs(variables)
        .stderr(Stdio::inherit())
        .output()
        .doing(format_args!("cannot start Helm's plugin {name}"))?;
    if !output.status.success() {
        return Err(Error::new(format!("Helm's plugin {name} could not download {}", shown(url))));
    }
    Ok(output.stdout)
}

fn find(scheme: &str) -> Option<Downloader> {
    let homes = std::env::split_paths(&logins::plugins()).collect::<Vec<_>>();
    let entries = homes.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter().find_map(|folder| {
        let plugin = logins::read(&folder.join("plugin.yaml")).ok()?;
        // Helm 3's form, and Helm 4's.
        let offers =
            plugin["downloaders"].items().iter().chain(plugin["runtimeConfig"]["protocolCommands"].items());
        let offer =
            offers.into_iter().find(|offer| offer["protocols"].items().iter().any(|name| name == scheme))?;
        let command = for_this_platform(&offer["platformCommand"]).unwrap_or(offer);
        let words =
            command["command"].as_str()?.split(' ').chain(command["args"].items().iter().map(Fields::text));
        Some(Downloader { name: plugin["name"].scalar(), words: words.map(str::to_owned).collect(), folder })
    })
}

/// Of the commands that fit this machine, the first that says most about it.
fn for_this_platform(commands: &Json) -> Option<&Json> {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    [(&*system, &*processor), (&system, ""), ("", "")].into_iter().find_map(|(system, processor)| {
        commands.items().iter().find(|command| {
            command["os"].text().eq_ignore_ascii_case(system)
                && command["arch"].text().eq_ignore_ascii_case(processor)
        })
    })
}
