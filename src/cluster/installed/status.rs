//! What a release has in the cluster, without any content.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value as Json;

use super::Installed;
use crate::cluster::api::{Address, Api};
use crate::cluster::marks;
use crate::cluster::state::{Author, Ledger, Notice, Stored, Version, content};
use crate::error::Result;
use crate::manifest::Fields;
use crate::secrets::recipe::{Class, STATE_SUFFIX};
use crate::{parallel, pki};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub release: String,
    pub namespace: String,
    pub needs_person: bool,
    pub secrets: Vec<SecretStatus>,
    pub notices: Vec<Notice>,
}

#[derive(Serialize)]
pub struct SecretStatus {
    pub namespace: String,
    pub name: String,
    pub standing: Standing,
    pub keys: Vec<KeyStatus>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Current,
    /// The release has it, and the cluster does not.
    Missing,
    /// The cluster has it, and the release does not.
    Dropped,
    /// Only its copies are left.
    Deleted,
    /// The engine, a controller or the user delivers it now.
    HandedOver,
}

#[derive(Serialize)]
pub struct KeyStatus {
    pub name: String,
    /// `None` for a key that the release no longer has.
    pub class: Option<Class>,
    /// `None` where it is missing or empty.
    pub writer: Option<Author>,
    pub since: Option<String>,
    pub expires: Option<String>,
    /// From the newest to the oldest.
    pub earlier: Vec<EarlierValue>,
}

#[derive(Serialize)]
pub struct EarlierValue {
    /// What `restore --to` takes.
    pub number: usize,
    pub writer: Author,
    pub since: Option<String>,
}

fn time(seconds: i64) -> Option<String> {
    Some(Timestamp::from_second(seconds).ok()?.to_string())
}

/// Whether the release still has a Secret, and who delivers it.
pub(super) fn standing(ledger: &Ledger, namespace: &str, name: &str, live: Option<&Json>) -> Standing {
    let recipe = &ledger.recipe;
    let listed = recipe.secrets.iter().find(|secret| secret.namespace == namespace && secret.name == name);
    let is_printed =
        recipe.footprint.printed.iter().any(|secret| secret.namespace == namespace && secret.name == name);
    // Version 1 did not record what the release has.
    let is_delivered = recipe.release.is_empty() || listed.is_some_and(|secret| secret.shell.is_some());
    match live {
        Some(_) if is_delivered => Standing::Current,
        None if is_delivered => Standing::Missing,
        _ if listed.is_some() || is_printed => Standing::HandedOver,
        Some(_) => Standing::Dropped,
        None => Standing::Deleted,
    }
}

impl Installed {
    /// Of each release that has a state in a namespace, or with an empty one in any. One may fail without the others.
    pub fn statuses(api: &Api, namespace: &str, only: Option<&str>) -> Result<Vec<Result<Status>>> {
        let listed = api.list(&Address::secret(namespace, ""), &format!("{}=trueup", marks::MANAGED_BY))?;
        let listed = listed.ok_or("you may not list the Secrets; name a release and its namespace")?;
        let status_of = |secret: Json| {
            let [namespace, state_name] =
                ["namespace", "name"].map(|field| secret["metadata"][field].scalar());
            let name =
                state_name.strip_suffix(STATE_SUFFIX).filter(|name| only.is_none_or(|only| only == *name))?;
            match Stored::new(Some(secret), Address::secret(&namespace, &state_name)) {
                // The state of a release from another namespace has copies alone.
                Ok(home) if home.state.ledgers.is_empty() => None,
                home => Some(home.and_then(|home| Self::with_home(api, name, &namespace, home)?.status(api))),
            }
        };
        Ok(parallel::requests(listed, status_of).into_iter().flatten().collect())
    }

    pub fn status(&self, api: &Api) -> Result<Status> {
        let (mut secrets, mut notices) = (Vec::new(), Vec::new());
        for ledger in self.ledgers() {
            notices.extend_from_slice(&ledger.notices);
            notices.extend(unfinished_run(ledger));
            for (namespace, name, shell) in ledger.secrets() {
                let live = api.get(&Address::secret(namespace, name))?;
                let standing = standing(ledger, namespace, name, live.as_ref());
                let mut secret = SecretStatus {
                    namespace: namespace.to_owned(),
                    name: name.to_owned(),
                    standing,
                    keys: Vec::new(),
                };
                let notice =
                    |text| Notice { secret: Some(format!("{namespace}/{name}")), text, needs_person: true };
                for key in self.keys_of(ledger, namespace, name) {
                    let value = live.as_ref().and_then(|live| content(live, key)).unwrap_or_default();
                    let status = self.key_status(ledger, &secret, key, &value);
                    if standing == Standing::Current
                        && let Some(trouble) = trouble(&status, &value)
                    {
                        notices.push(notice(format!("{name}/{key} {trouble}")));
                    }
                    secret.keys.push(status);
                }
                if standing == Standing::Missing {
                    notices.push(notice(format!(
                        "Secret/{name} is missing; bootstrap or the next Job brings it back"
                    )));
                } else if standing == Standing::Dropped {
                    let is_for_prune =
                        live.as_ref().is_some_and(|live| self.owns(live)) && !marks::is_kept_by_chart(shell);
                    let advice = if is_for_prune { "prune deletes it" } else { "prune spares it" };
                    let text = format!("the release no longer has Secret/{name}; {advice}");
                    notices.push(Notice { needs_person: is_for_prune, ..notice(text) });
                }
                secrets.push(secret);
            }
        }
        let needs_person = notices.iter().any(|notice| notice.needs_person);
        Ok(Status {
            release: self.name.clone(),
            namespace: self.namespace.clone(),
            needs_person,
            secrets,
            notices,
        })
    }

    fn key_status(&self, ledger: &Ledger, secret: &SecretStatus, key: &str, value: &[u8]) -> KeyStatus {
        let id = format!("{}/{}", secret.namespace, secret.name);
        let history = self.history(&secret.namespace, &secret.name).and_then(|keys| keys.get(key));
        let current = history.and_then(|history| history.find(value)).filter(|_| !value.is_empty());
        let is_inherited =
            self.states[&self.namespace].state.inherited.has_written(&format!("{id}/{key}"), value);
        let writer = match current {
            _ if value.is_empty() => None,
            Some(version) => Some(version.writer),
            None if is_inherited => Some(Author::EarlierTrueup),
            None => Some(Author::Other),
        };
        let earlier = history.map(|history| history.earlier(value)).unwrap_or_default();
        let numbered = |(version, number): (&Version, usize)| EarlierValue {
            number,
            writer: version.writer,
            since: time(version.since),
        };
        KeyStatus {
            name: key.to_owned(),
            class: ledger.recipe.key(&id, key).map(|key| key.class),
            writer,
            since: current.and_then(|version| time(version.since)),
            expires: pki::deciding_certificate(pki::certificates(value))
                .and_then(|certificate| time(certificate.not_after)),
            earlier: earlier.into_iter().zip(1..).map(numbered).collect(),
        }
    }
}

fn unfinished_run(ledger: &Ledger) -> Option<Notice> {
    if ledger.pending.is_empty() && ledger.rolls.is_empty() {
        return None;
    }
    let unrolled: String =
        ledger.rolls.iter().map(|roll| format!(", and {} may not have rolled", roll.workload)).collect();
    Some(Notice::general(format!("a run has not finished{unrolled}; bootstrap or the next Job finishes it")))
}

/// What a person has to see to, as the end of a sentence about a key.
fn trouble(key: &KeyStatus, value: &[u8]) -> Option<String> {
    if value.is_empty() && key.class.is_some_and(|class| class != Class::Empty) {
        return Some("is missing; bootstrap or the next Job brings it back".to_owned());
    }
    let is_worn = pki::deciding_certificate(pki::certificates(value))?.is_worn();
    is_worn.then(|| {
        format!("holds a certificate that is valid only until {}", key.expires.as_deref().unwrap_or_default())
    })
}
