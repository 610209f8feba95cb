//! A kubeconfig's `oidc` provider.
//!
//! New tokens are written back to the file, as kubectl does. Many issuers accept a refresh token only once, so one
//! that is used and not replaced would lock the user out.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::Credentials;
use crate::cluster::kubeconfig::{self, Entry};
use crate::error::{Doing, Error, Result};
use crate::manifest::{self, Fields};
use crate::net::{self, Client, Proxies, Request, Tls, Trust};
use crate::source::text;
use crate::yaml;

/// A token counts as expired this much early, so that it does not expire on its way.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const CANNOT_REFRESH: &str = "cannot refresh the kubeconfig's OIDC token";

/// Two contexts may have the same user, whose refresh token must not be used twice.
static REFRESHING: Mutex<()> = Mutex::new(());

pub fn credentials(user: &Entry) -> Result<Credentials> {
    let unexpired = |provider: &Json| {
        let token = provider["id-token"].text();
        let expiry = expiry(token).filter(|expiry| *expiry > Timestamp::now())?;
        Some(Credentials::token(token, Some(expiry)))
    };
    if let Some(credentials) = unexpired(&user.fields["auth-provider"]["config"]) {
        return Ok(credentials);
    }
    let _turn = REFRESHING.lock();
    // Someone may have refreshed the tokens since the file was first read.
    let (_, provider) = ProviderFile::read(user)?;
    if let Some(credentials) = unexpired(&provider.fields) {
        return Ok(credentials);
    }
    let Some(refresh_token) = provider.text("refresh-token") else {
        return Err(Error::new("the kubeconfig's OIDC token has expired, and there is no refresh-token")
            .note("log in to the cluster again"));
    };
    let granted = refresh(&provider, &refresh_token)?;
    let token =
        granted["id_token"].as_str().ok_or(format!("{CANNOT_REFRESH}: the issuer gave no id_token"))?;
    let next = kubeconfig::given(&granted["refresh_token"]).unwrap_or(refresh_token);
    ProviderFile::read(user)?.0.save(token, &next)?;
    Ok(Credentials::token(token, expiry(token)))
}

fn expiry(token: &str) -> Option<Timestamp> {
    let claims = data_encoding::BASE64URL_NOPAD.decode(token.split('.').nth(1)?.as_bytes()).ok()?;
    let seconds = serde_json::from_slice::<Json>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second(seconds as i64).ok()?.checked_sub(MARGIN).ok()
}

/// The issuer's answer to a refresh token.
fn refresh(provider: &Entry, refresh_token: &str) -> Result<Json> {
    const AUTHORITY: &str = "idp-certificate-authority";
    let trust = provider.content(AUTHORITY)?.map(|pem| Trust::from_pem(&pem, AUTHORITY)).transpose()?;
    let client =
        Client::new(Tls { trust: trust.unwrap_or_default(), ..Tls::default() }, Proxies::from_environment());
    let ask = |request: Request| -> Result<(u16, Json)> {
        let (_, response) = client.follow(request).map_err(Error::from).doing(CANNOT_REFRESH)?;
        let status = response.status().as_u16();
        let body = response.into_body().read_to_vec().doing(CANNOT_REFRESH)?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    };
    let issuer = provider.fields["idp-issuer-url"].text().trim_end_matches('/');
    let discovery = Url::parse(&format!("{issuer}/.well-known/openid-configuration"))
        .doing("the kubeconfig's idp-issuer-url is not valid")?;
    let endpoint = Url::parse(ask(Request::get(discovery))?.1["token_endpoint"].text())
        .map_err(|_| format!("{CANNOT_REFRESH}: {} names no token endpoint", net::shown(issuer)))?;

    // Issuers differ in whether they want the client's name and secret in a header or in the form.
    let [id, secret] = ["client-id", "client-secret"].map(|key| provider.fields[key].scalar());
    let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
    let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
    let authorization = Some(net::basic(&escaped(&id), &escaped(&secret)));
    if let (200, granted) = ask(Request { authorization, ..Request::form(endpoint.clone(), &form) })? {
        return Ok(granted);
    }
    form.push(("client_id", &id));
    if !secret.is_empty() {
        form.push(("client_secret", &secret));
    }
    match ask(Request::form(endpoint, &form))? {
        (200, granted) => Ok(granted),
        (status, refusal) => {
            let reason = format!("the issuer answered {status} {}", refusal["error"].text());
            Err(Error::new(format!("{CANNOT_REFRESH}: {}", reason.trim_end()))
                .note("log in to the cluster again"))
        }
    }
}

/// The file that holds a provider's settings.
struct ProviderFile {
    file: PathBuf,
    text: String,
    /// The JSON pointer to the settings.
    pointer: String,
}

impl ProviderFile {
    /// The file as it is now, and the provider's settings in it.
    fn read(user: &Entry) -> Result<(Self, Entry)> {
        let name = user.file.display().to_string();
        let bytes = std::fs::read(&user.file).doing(format_args!("cannot read the kubeconfig {name}"))?;
        let config = kubeconfig::parse(&bytes, &user.file)?;
        let index = config["users"].items().iter().position(|entry| entry["name"].scalar() == user.name);
        let index = index.ok_or_else(|| format!("{name} no longer has the user {}", user.name))?;
        let pointer = format!("/users/{index}/user/auth-provider/config");
        let provider =
            Entry { fields: config.pointer(&pointer).cloned().unwrap_or_default(), ..user.clone() };
        let text = text::decode(&bytes, &name)?.into_owned();
        Ok((Self { file: user.file.clone(), text, pointer }, provider))
    }

    fn save(&self, id_token: &str, refresh_token: &str) -> Result<()> {
        let failure = format!("cannot save the new OIDC tokens in {}", self.file.display());
        let changes = [("id-token", id_token), ("refresh-token", refresh_token)]
            .map(|(key, token)| manifest::add(&manifest::child(&self.pointer, key), token));
        let (text, _) = yaml::patch_text(&self.text, &changes).map_err(|_| failure.clone())?;
        replace(&self.file, &text).doing(failure)
    }
}

/// Replaces a file whole or not at all, keeping its permissions and any link to it.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let file = file.canonicalize()?;
    let Ok(mut draft) = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file)) else {
        return std::fs::write(file, text);
    };
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(file.metadata()?.permissions())?;
    // A file that is mounted into a container can be written, but not replaced.
    draft.persist(&file).map(drop).or_else(|_| std::fs::write(&file, text))
}
