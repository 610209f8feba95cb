//! Secrets that go to Git encrypted, and keep their bytes for as long as they keep their content.

mod certificate;
mod envelope;
mod fingerprint;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use certificate::ControllerKey;
pub use envelope::{ANNOTATION, Lifetime, TAKE_OVER, is_sealed_secret};
pub use fingerprint::Revision;
use fingerprint::{FingerprintKey, VARIABLE};

use super::sops::{self, Recipients};
use crate::encoding::hex;
use crate::error::{Error, Failure, Result};
use crate::manifest::{Fields, Object, Release};

/// Stands for ciphertext and revisions in output that is only looked at.
pub const PLACEHOLDER: &str = "sealed";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// SOPS files, which Flux decrypts
    Sops,
    /// SealedSecrets, for any target
    SealedSecrets,
}

/// What sealing needs besides its method.
#[derive(Clone, Default)]
pub struct Options {
    pub age: Vec<String>,
    pub certificate: Option<PathBuf>,
    /// The folder that the render goes to, with the previous render in it.
    pub output: Option<PathBuf>,
    /// Encrypt anew whatever the folder has.
    pub reseals: bool,
}

/// A Secret's content, and whose it is.
pub struct Content {
    pub namespace: String,
    pub name: String,
    /// Sorted, and as base64.
    pub data: Json,
}

impl Content {
    pub fn of(secret: &Object, namespace: &str) -> Result<Self> {
        if namespace.is_empty() {
            let error =
                Error::new(format!("{secret} is sealed for one namespace, and the release's is not known"));
            return Err(error.note("give it with --namespace"));
        }
        if secret.name().is_empty() {
            let error = Error::new("a Secret that has no name cannot be sealed");
            return Err(error.at(&secret.origin.path, secret.line("")));
        }
        let keys = Release::default().keys_of(secret);
        if let Some(key) = keys.iter().find(|key| !key.is_valid) {
            let error =
                Error::new(format!("the key {} of {secret} is not base64, so it cannot be sealed", key.name));
            return Err(error.at(&secret.origin.path, secret.line(&key.pointer)));
        }
        let data = keys.iter().map(|key| (key.name, BASE64.encode(&key.content))).collect();
        Ok(Self { namespace: namespace.to_owned(), name: secret.name().to_owned(), data })
    }

    pub fn id(&self) -> (String, String) {
        (self.namespace.clone(), self.name.clone())
    }
}

/// An envelope of the previous render.
struct Previous {
    envelope: Object,
    revision: Revision,
    digest: String,
}

/// Whom the Secrets are encrypted for.
enum Audience {
    Certificate(ControllerKey),
    Recipients(Recipients),
    /// `.sops.yaml` names the recipients of each file.
    ByPath,
    /// The output is only looked at, and has to be the same on each run.
    None,
}

pub struct Sealer {
    method: Method,
    audience: Audience,
    key: Option<FingerprintKey>,
    reseals: bool,
    /// By namespace and name, which a hook may share with an ordinary Secret.
    previous: BTreeMap<(String, String), Vec<Previous>>,
    /// The revision of each content so far, since a new one may be random.
    revisions: BTreeMap<String, Revision>,
    /// The Secrets that were sealed anew though they may not have changed.
    pub unrecognised: Vec<String>,
}

impl Sealer {
    /// `stored` are the objects of the previous render.
    pub fn new(method: Method, options: &Options, stored: Vec<Object>) -> Result<Self> {
        let audience = match (method, &options.certificate) {
            (Method::SealedSecrets, Some(path)) => Audience::Certificate(ControllerKey::read(path)?),
            (Method::SealedSecrets, None) => {
                let error = Error::new("--seal sealed-secrets needs the controller's certificate");
                return Err(error
                    .note("get it with `kubeseal --fetch-cert > cert.pem`, and add: --seal-cert cert.pem"));
            }
            (Method::Sops, _) if options.age.is_empty() => Audience::ByPath,
            (Method::Sops, _) => Audience::Recipients(Recipients::given(&options.age)?),
        };
        let mut previous = BTreeMap::<_, Vec<_>>::new();
        for envelope in stored {
            let Some((revision, digest)) = envelope.annotations()[ANNOTATION].text().split_once('.') else {
                continue;
            };
            let (revision, digest) = (Revision(revision.to_owned()), digest.to_owned());
            let id = (envelope.body["metadata"]["namespace"].scalar(), envelope.name().to_owned());
            previous.entry(id).or_default().push(Previous { envelope, revision, digest });
        }
        let key = FingerprintKey::find(method)?;
        Ok(Self { audience, key, reseals: options.reseals, previous, ..Self::with_placeholders(method) })
    }

    pub fn with_placeholders(method: Method) -> Self {
        Self {
            method,
            audience: Audience::None,
            key: None,
            reseals: false,
            previous: BTreeMap::new(),
            revisions: BTreeMap::new(),
            unrecognised: Vec::new(),
        }
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn goes_by_path(&self) -> bool {
        matches!(self.audience, Audience::ByPath)
    }

    fn previous_of(&self, content: &Content) -> &[Previous] {
        self.previous.get(&content.id()).map_or(&[], Vec::as_slice)
    }

    /// Whether the previous render has this Secret, in an envelope of the same kind.
    pub fn had(&self, content: &Content) -> bool {
        let is_alike = |previous: &Previous| {
            is_sealed_secret(&previous.envelope) == (self.method == Method::SealedSecrets)
        };
        self.previous_of(content).iter().any(is_alike)
    }

    /// A name for a content. It stays the same for as long as the content does, and tells nothing else about it.
    pub fn revision(&mut self, content: &Content) -> Result<Revision, Failure> {
        if matches!(self.audience, Audience::None) {
            return Ok(Revision(PLACEHOLDER.to_owned()));
        }
        let text = json!([content.namespace, content.name, content.data]).to_string();
        if let Some(known) = self.revisions.get(&text) {
            return Ok(known.clone());
        }
        let revision = self.choose_revision(content, self.key.as_ref().map(|key| key.revision(&text)))?;
        self.revisions.insert(text, revision.clone());
        Ok(revision)
    }

    fn choose_revision(
        &mut self,
        content: &Content,
        fingerprint: Option<Revision>,
    ) -> Result<Revision, Failure> {
        let fresh = fingerprint.clone().unwrap_or_else(Revision::random);
        let all = self.previous_of(content);
        let Some(previous) = all.first() else { return Ok(fresh) };
        if fingerprint.is_some() && (self.reseals || fresh.key_id() == previous.revision.key_id()) {
            return Ok(fresh);
        }
        let same = all.iter().map(|previous| Some(holds(&previous.envelope, content)?.then_some(previous)));
        match same.collect::<Option<Vec<_>>>() {
            Some(same) => Ok(same.into_iter().flatten().next().map_or(fresh, |same| same.revision.clone())),
            None if self.reseals => Ok(fresh),
            None if fingerprint.is_some() && previous.revision.key_id().is_none() => {
                self.unrecognised.push(format!("Secret/{}", content.name));
                Ok(fresh)
            }
            None => {
                let (reason, remedy) = match fingerprint {
                    Some(_) => ("it was sealed under another key", "set the same"),
                    None => ("there is no key to tell whether it has changed", "set"),
                };
                let error = Error::new(format!("Secret/{} is sealed in the output folder, and {reason}", content.name))
                    .note(format!("{remedy} {VARIABLE}, which decrypts nothing, or give the age identity as you would to sops"))
                    .note("to seal every Secret anew, which rolls the pods that read them, add: --reseal");
                Err(Failure::Refused(vec![error]))
            }
        }
    }

    /// The envelope for a Secret that will be in this file, with `data` as its keys.
    pub fn seal(
        &mut self,
        secret: &Json,
        content: &Content,
        data: &Json,
        file: &Path,
        lifetime: Lifetime,
    ) -> Result<Json, Failure> {
        let revision = self.revision(content)?;
        let wrap = |ciphertext, note: &str| {
            envelope::wrap(self.method, secret, &content.namespace, ciphertext, note, lifetime)
        };
        let of_file;
        let (recipients, encrypt): (String, &dyn Fn() -> Result<Json>) = match &self.audience {
            Audience::None => return Ok(wrap(self.placeholders(data), PLACEHOLDER)),
            Audience::Certificate(certificate) => {
                (certificate.digest.clone(), &|| certificate.encrypt(data, &content.namespace, &content.name))
            }
            Audience::Recipients(recipients) => (recipients.describe(), &|| recipients.encrypt(data)),
            Audience::ByPath => {
                of_file = Recipients::of_file(file)?;
                (of_file.describe(), &|| of_file.encrypt(data))
            }
        };
        // It notices new recipients, and ciphertext that someone has edited or merged.
        let digest = |ciphertext: &Json| {
            hex(&Sha256::digest(format!("{}\n{recipients}\n{ciphertext}", revision.0))[..8])
        };
        let previous = if self.reseals { &[] } else { self.previous_of(content) };
        let kept = previous.iter().find_map(|previous| {
            Some(envelope::ciphertext_of(&previous.envelope)).filter(|kept| digest(kept) == previous.digest)
        });
        let ciphertext = kept.map_or_else(encrypt, Ok)?;
        let note = format!("{}.{}", revision.0, digest(&ciphertext));
        Ok(wrap(ciphertext, &note))
    }

    fn placeholders(&self, data: &Json) -> Json {
        let data: Json = data.entries().map(|(key, _)| (key, PLACEHOLDER)).collect();
        match self.method {
            Method::Sops => json!({ "data": data, "sops": { "mac": PLACEHOLDER } }),
            Method::SealedSecrets => data,
        }
    }
}

/// Whether an envelope holds this content. `None` where there is no key to open it.
fn holds(envelope: &Object, content: &Content) -> Option<bool> {
    let Ok(opened) = sops::open_object(envelope) else { return Some(false) };
    let opened = opened.filter(|opened| opened.source.locked.is_none())?;
    Some(opened.documents.first()?["data"] == content.data)
}
