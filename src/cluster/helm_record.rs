//! The record that Helm keeps of a release, in a Secret for each revision.

use std::io::Read;

use serde_json::Value as Json;

use super::api::{Address, Api};
use crate::encoding::decode_base64;
use crate::error::{Error, Result};
use crate::limits;
use crate::manifest::{self, Fields, Object, Origin, Section};

/// The objects that Helm would compare an upgrade with, or `None` if the record may not be read.
pub fn helm_record(api: &Api, namespace: &str, release: &str) -> Result<Option<Vec<Object>>> {
    let Some(revisions) = api.list(&Address::secret(namespace, ""), &format!("owner=helm,name={release}"))?
    else {
        return Ok(None);
    };
    let rank = |secret: &&Json| {
        (
            secret["metadata"]["labels"]["status"] == "deployed",
            secret["metadata"]["labels"]["version"].text().parse::<u64>().ok(),
        )
    };
    let Some(current) = revisions.iter().max_by_key(rank) else { return Ok(Some(Vec::new())) };
    let name = current["metadata"]["name"].text();
    let manifest =
        manifest_of(current).ok_or_else(|| Error::new(format!("Secret/{name} is not a record of Helm's")))?;
    let objects =
        manifest::documents(&manifest, "", &Origin::verbatim(name, name, Section::Manifests, "".into()))?;
    Ok(Some(objects.into_iter().flat_map(Object::flatten).collect()))
}

/// JSON, compressed, and then in base64 once for Helm and once for the Secret.
fn manifest_of(secret: &Json) -> Option<String> {
    let compressed = decode_base64(&decode_base64(secret["data"]["release"].text().as_bytes())?)?;
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(&compressed[..])
        .take(limits::CHART_BYTES.get() as u64)
        .read_to_end(&mut text)
        .ok()?;
    Some(serde_json::from_slice::<Json>(&text).ok()?["manifest"].scalar())
}
