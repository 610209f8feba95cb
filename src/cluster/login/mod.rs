//! The ways in which a kubeconfig's user proves who they are.

mod oidc;
mod plugin;

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::kubeconfig::{Context, Entry};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::net::{self, Identity};

/// The kubelet replaces a pod's token while it runs.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

pub enum Login {
    /// Nobody, or only a client certificate.
    None,
    /// An `Authorization` header.
    Fixed(String),
    TokenFile(PathBuf),
    Plugin(Box<plugin::Plugin>),
    /// The user that has the `oidc` provider.
    Oidc(Entry),
}

/// What a login gives for a while.
#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<String>,
    pub identity: Option<Identity>,
    pub expiry: Option<Timestamp>,
}

fn bearer(token: &str) -> String {
    format!("Bearer {}", token.trim())
}

impl Login {
    pub fn token(token: &str) -> Self {
        Login::Fixed(bearer(token))
    }

    /// The login of a context's user. Of several, it takes the one that client-go prefers.
    pub fn of(context: &Context) -> Result<Self> {
        let user = &context.user;
        let token_file = user.text("tokenFile").map(|path| user.resolve(&path));
        if let Some(token) = user.text("token")
            && !token_file.as_ref().is_some_and(|file| file.exists())
        {
            return Ok(Login::token(&token));
        }
        if let Some(file) = token_file {
            return Ok(Login::TokenFile(file));
        }
        if let Some(name) = user.text("username") {
            return Ok(Login::Fixed(net::basic(&name, &user.fields["password"].scalar())));
        }
        let has_certificate =
            user.text("client-certificate").or(user.text("client-certificate-data")).is_some();
        if user.fields["exec"].is_object() && !has_certificate {
            return Ok(Login::Plugin(Box::new(plugin::Plugin::new(context)?)));
        }
        match user.fields["auth-provider"]["name"].text() {
            "" => Ok(Login::None),
            "oidc" => Ok(Login::Oidc(user.clone())),
            other => {
                Err(Error::new(format!("the kubeconfig's auth-provider {other} is gone from kubectl too"))
                    .note("use its exec plugin, such as gke-gcloud-auth-plugin or kubelogin"))
            }
        }
    }

    /// Whether asking again may give other credentials.
    pub fn is_renewable(&self) -> bool {
        !matches!(self, Login::None | Login::Fixed(_))
    }

    pub fn credentials(&self) -> Result<Credentials> {
        match self {
            Login::None => Ok(Credentials::default()),
            Login::Fixed(header) => {
                Ok(Credentials { authorization: Some(header.clone()), ..Default::default() })
            }
            Login::TokenFile(file) => {
                let token = std::fs::read_to_string(file)
                    .doing(format_args!("cannot read the token in {}", file.display()))?;
                Ok(Credentials::token(&token, Some(Timestamp::now() + TOKEN_FILE_LIFETIME)))
            }
            Login::Plugin(plugin) => plugin.run(),
            Login::Oidc(user) => oidc::credentials(user),
        }
    }
}

impl Credentials {
    fn token(token: &str, expiry: Option<Timestamp>) -> Self {
        Self { authorization: Some(bearer(token)), identity: None, expiry }
    }
}
