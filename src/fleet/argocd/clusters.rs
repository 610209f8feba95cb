//! The clusters that Argo CD knows, from their Secrets. Nothing here reads a cluster's login.

use serde_json::{Value as Json, json};

use crate::encoding::decode_base64;
use crate::error::{Error, Result};
use crate::manifest::{Fields, LAST_APPLIED, Object};
use crate::secrets::sops;

pub const LOCAL_NAME: &str = "in-cluster";
pub const LOCAL_SERVER: &str = "https://kubernetes.default.svc";
const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

#[derive(Clone, PartialEq)]
pub struct Cluster {
    pub name: String,
    pub server: String,
    pub project: String,
    /// Its `labels` and `annotations`, where it has any.
    pub metadata: Json,
}

impl Cluster {
    /// From a cluster Secret, or from the template of an object that has an operator make one. `None` for any other object.
    pub fn of(object: &Object) -> Option<Result<Self>> {
        let spec = &object.body["spec"];
        let mut forms = [&object.body, &spec["target"]["template"], &spec["template"]].into_iter();
        let secret = forms.find(|secret| secret["metadata"]["labels"][SECRET_TYPE] == "cluster")?;
        object.kind().ends_with("Secret").then(|| Self::read(object, secret))
    }

    fn read(object: &Object, secret: &Json) -> Result<Self> {
        let opened = sops::open_object(object)?.filter(|opened| opened.source.locked.is_none());
        let secret = opened.as_ref().and_then(|opened| opened.documents.first()).unwrap_or(secret);
        let stored = |key: &str| {
            let text = secret["data"][key].as_str()?;
            if object.is_secret() {
                String::from_utf8(decode_base64(text.as_bytes())?).ok()
            } else {
                Some(text.to_owned())
            }
        };
        let field = |key: &str| {
            let text = secret["stringData"][key].as_str().map(str::to_owned).or_else(|| stored(key));
            text.filter(|text| !text.contains("{{") && !sops::is_ciphertext(text.as_bytes()))
        };
        let (Some(name), Some(server)) = (field("name"), field("server")) else {
            let error = Error::new(format!("{object} is for a cluster whose name and server cannot be read"));
            return Err(error.note("give that cluster with --clusters FILE"));
        };
        let mut metadata = json!({});
        for part in ["labels", "annotations"] {
            // What a client-side apply records holds the login.
            for (key, value) in secret["metadata"][part].entries().filter(|(key, _)| *key != LAST_APPLIED) {
                metadata[part][key] = value.scalar().into();
            }
        }
        Ok(Self { name, server, project: field("project").unwrap_or_default(), metadata })
    }
}

/// What to call the cluster of an Application's `destination`.
pub fn name_of(destination: &Json, clusters: &[Cluster]) -> String {
    let server = destination["server"].text().trim_end_matches('/');
    let known = || clusters.iter().find(|cluster| cluster.server.trim_end_matches('/') == server);
    match (destination["name"].text(), server) {
        ("", _) if let Some(cluster) = known() => cluster.name.clone(),
        ("", "" | LOCAL_SERVER) => LOCAL_NAME.to_owned(),
        ("", _) => crate::fetch::shown(server)
            .rsplit("://")
            .next()
            .unwrap_or_default()
            .trim_end_matches('/')
            .to_owned(),
        (name, _) => name.to_owned(),
    }
}
