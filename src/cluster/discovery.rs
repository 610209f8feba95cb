//! Which kinds the cluster serves, and where.

use std::collections::BTreeSet;

use super::api::{Address, Api, Request};
use crate::error::Result;
use crate::manifest::{Fields, Identity, Object, group_of};
use crate::parallel;

pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
    can_list_and_delete: bool,
}

pub struct Discovery(Vec<Resource>);

/// The kinds of one API version, without their subresources.
fn resources_of(api: &Api, version: &str) -> Result<Vec<Resource>> {
    let address = Address::new(version, "", "", "");
    let reply = api.send(&Request::get(address.path()))?;
    if matches!(reply.status, 404 | 503) {
        return Ok(Vec::new());
    }
    let list = reply.or_error("discover", &address)?;
    let resources =
        list["resources"].items().iter().filter(|resource| !resource["name"].text().contains('/'));
    let resource = |found: &serde_json::Value| Resource {
        api_version: version.to_owned(),
        kind: found["kind"].scalar(),
        plural: found["name"].scalar(),
        is_namespaced: found["namespaced"] == true,
        can_list_and_delete: found["verbs"].covers("list") && found["verbs"].covers("delete"),
    };
    Ok(resources.map(resource).collect())
}

impl Discovery {
    /// The kinds of these API versions. One that is not served, or whose own server is down, has none.
    pub fn of(api: &Api, versions: BTreeSet<&str>) -> Result<Self> {
        let versions = versions.into_iter().filter(|version| !version.is_empty()).collect();
        let lists = parallel::requests(versions, |version| resources_of(api, version));
        Ok(Self(lists.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }

    /// Every kind in every version, with each group's preferred version first.
    pub fn all(api: &Api) -> Result<Self> {
        let groups = api
            .send(&Request::get("/apis".to_owned()))?
            .or_error("discover", &Address::new("", "apis", "", ""))?;
        let versions = groups["groups"]
            .items()
            .iter()
            .flat_map(|group| group["versions"].items())
            .map(|version| version["groupVersion"].text());
        let versions: Vec<&str> = ["v1"].into_iter().chain(versions).collect();
        let mut all = Self::of(api, versions.iter().copied().collect())?;
        all.0.sort_by_cached_key(|resource| {
            versions.iter().position(|version| *version == resource.api_version)
        });
        Ok(all)
    }

    pub fn resources(&self) -> &[Resource] {
        &self.0
    }

    /// Each kind that an engine could prune, once.
    pub fn deletable(&self) -> impl Iterator<Item = &Resource> {
        let mut seen = BTreeSet::new();
        self.0.iter().filter(move |resource| {
            resource.can_list_and_delete && seen.insert((group_of(&resource.api_version), &resource.kind))
        })
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.0.iter().find(|resource| resource.api_version == api_version && resource.kind == kind)
    }

    pub fn locate(&self, api_version: &str, identity: &Identity) -> Option<Address> {
        Some(Address::new(
            api_version,
            &self.find(api_version, &identity.kind)?.plural,
            &identity.namespace,
            &identity.name,
        ))
    }

    /// `home` is the namespace of an object that names none.
    pub fn identity(&self, object: &Object, home: &str) -> Identity {
        let is_namespaced =
            self.find(object.api_version(), object.kind()).is_none_or(|resource| resource.is_namespaced);
        let namespace =
            object.body["metadata"]["namespace"].as_str().filter(|given| !given.is_empty()).unwrap_or(home);
        object.identity(if is_namespaced { namespace } else { "" })
    }

    pub fn address(&self, object: &Object, home: &str) -> Option<Address> {
        self.locate(object.api_version(), &self.identity(object, home))
    }
}
