//! What a chart may ask of a real cluster.

use serde_json::{Value as Json, json};

use super::{Address, Api, Discovery, Request};
use crate::error::{Error, Result};
use crate::manifest::Fields;

/// Helm's `lookup`: one object, or with an empty name a list of them.
pub fn lookup(api: &Api, [api_version, kind, namespace, name]: &[String; 4]) -> Result<Option<Json>> {
    let discovery = Discovery::of(api, [api_version.as_str()].into())?;
    let resource = discovery
        .find(api_version, kind)
        .ok_or_else(|| format!("the cluster has no {kind} in {api_version}"))?;
    let address = Address::new(
        api_version,
        &resource.plural,
        if resource.is_namespaced { namespace } else { "" },
        name,
    );
    if !name.is_empty() {
        return api.get(&address);
    }
    let mut items = api.list(&address, "")?.ok_or_else(|| Error::new(format!("cannot list {address}")))?;
    // The items of a list come without these.
    for item in &mut items {
        item["apiVersion"] = json!(api_version);
        item["kind"] = json!(kind);
    }
    Ok(Some(json!({ "apiVersion": api_version, "kind": format!("{kind}List"), "items": items })))
}

/// The cluster's version, and each of its API versions alone and with each of its kinds.
pub fn capabilities(api: &Api) -> Result<(String, Vec<String>)> {
    let version = api
        .send(&Request::get("/version".to_owned()))?
        .or_error("read", &Address::new("", "version", "", ""))?;
    let discovery = Discovery::all(api)?;
    let names = discovery
        .resources()
        .iter()
        .flat_map(|found| [found.api_version.clone(), format!("{}/{}", found.api_version, found.kind)]);
    Ok((
        version["gitVersion"].scalar(),
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
    ))
}
