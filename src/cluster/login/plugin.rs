//! A kubeconfig's `exec` plugin, such as `aws eks get-token`. Its output is a credential, so no message quotes it.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use super::{Credentials, bearer};
use crate::cluster::kubeconfig::{Context, Entry, given};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::net::Identity;
use crate::yaml;

pub struct Plugin {
    program: PathBuf,
    exec: Json,
    /// What the plugin is told of the cluster, if it asks.
    cluster: Option<Json>,
}

impl Plugin {
    pub fn new(context: &Context) -> Result<Self> {
        let exec = context.user.fields["exec"].clone();
        let command = given(&exec["command"]).ok_or("the kubeconfig's exec plugin has no command")?;
        let is_path = command.contains(std::path::is_separator);
        let program = if is_path { context.user.resolve(&command) } else { command.into() };
        let cluster = (exec["provideClusterInfo"] == true).then(|| describe(&context.cluster)).transpose()?;
        Ok(Self { program, exec, cluster })
    }

    pub fn run(&self) -> Result<Credentials> {
        let output = self.output()?;
        let answer =
            serde_json::from_str(&output).or_else(|_| yaml::read_first(&output).map(yaml::Node::into_json));
        let status = answer.map(|answer: Json| answer["status"].clone()).unwrap_or_default();
        let identity = given(&status["clientCertificateData"])
            .map(|chain| Identity::from_pem(chain.as_bytes(), status["clientKeyData"].text().as_bytes()))
            .transpose()?;
        let authorization = given(&status["token"]).map(|token| bearer(&token));
        if identity.is_none() && authorization.is_none() {
            return Err(self.failure("gave neither a token nor a certificate"));
        }
        Ok(Credentials { authorization, identity, expiry: status["expirationTimestamp"].text().parse().ok() })
    }

    fn output(&self) -> Result<String> {
        // Standard input may hold the manifests, which a plugin must not consume.
        let is_interactive = self.exec["interactiveMode"] != "Never" && std::io::stdin().is_terminal();
        if self.exec["interactiveMode"] == "Always" && !is_interactive {
            return Err(self.failure("needs a terminal as its standard input"));
        }
        let mut request = json!({"kind": "ExecCredential", "apiVersion": self.exec["apiVersion"], "spec": {"interactive": is_interactive}});
        if let Some(cluster) = &self.cluster {
            request["spec"]["cluster"] = cluster.clone();
        }
        let variables =
            self.exec["env"].items().iter().map(|entry| (entry["name"].text(), entry["value"].scalar()));
        let output = Command::new(&self.program)
            .args(self.exec["args"].items().iter().map(Fields::scalar))
            .envs(variables)
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(Stdio::inherit())
            .output();
        match output {
            Ok(output) if output.status.success() => Ok(String::from_utf8_lossy_owned(output.stdout)),
            Ok(output) => Err(self.failure(&format!("ended with {}", output.status))),
            Err(cause) => {
                let error = self.failure(&format!("cannot be started: {cause}"));
                Err(self.exec["installHint"].text().lines().fold(error, Error::note))
            }
        }
    }

    fn failure(&self, what: &str) -> Error {
        Error::new(format!("the kubeconfig's credential plugin {} {what}", self.program.display()))
    }
}

fn describe(cluster: &Entry) -> Result<Json> {
    const PASSED: [&str; 5] =
        ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression"];
    let passed = cluster.fields.entries().filter(|(key, _)| PASSED.contains(&key.as_str()));
    let mut described: Json = passed.map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Some(authority) = cluster.content("certificate-authority")? {
        described["certificate-authority-data"] = data_encoding::BASE64.encode(&authority).into();
    }
    let mut extensions = cluster.fields["extensions"].items().iter();
    let for_plugins = extensions.find(|entry| entry["name"] == "client.authentication.k8s.io/exec");
    described["config"] = for_plugins.map(|entry| entry["extension"].clone()).unwrap_or_default();
    Ok(described)
}
