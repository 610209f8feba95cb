//! The live objects that a sync would delete, by each engine's own way of tracking them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::predict::has_sync_option;
use super::{Comparison, Pair, Rendered, Treatment, secret_identity};
use crate::cluster::{Address, Api, Discovery, Request};
use crate::engine::{RECORD_LABEL, Target, is_stage_of};
use crate::error::Result;
use crate::manifest::{ARGO_HOOK, Fields, HELM_HOOK, Identity};
use crate::parallel;

const ARGO_ID: &str = "argocd.argoproj.io/tracking-id";
const ARGO_LABELS: [&str; 2] = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];
pub const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";

/// Controllers make these, in great numbers and with their parents' labels.
const NEVER_TRACKED: [&str; 6] =
    ["events", "endpoints", "endpointslices", "leases", "replicasets", "controllerrevisions"];

pub struct Tracking<'a> {
    pub api: &'a Api,
    pub target: Target,
    pub rendered: &'a Rendered,
    pub app: Option<&'a str>,
}

struct Candidate {
    identity: Identity,
    address: Address,
    metadata: Json,
}

impl Tracking<'_> {
    pub fn pruned(
        &self,
        recorded: &BTreeMap<Identity, Json>,
        discovery: &Discovery,
        comparison: &mut Comparison,
    ) -> Result<Vec<Pair>> {
        let mut tracked: Vec<(Identity, Address)> = match self.target {
            Target::Kubectl => Vec::new(),
            Target::Helm => {
                let locate = |(identity, body): (&Identity, &Json)| {
                    Some((identity.clone(), discovery.locate(body["apiVersion"].text(), identity)?))
                };
                recorded.iter().filter_map(locate).collect()
            }
            _ => self
                .search(comparison)?
                .into_iter()
                .map(|candidate| (candidate.identity, candidate.address))
                .collect(),
        };
        let rendered = self.rendered.objects.iter().map(|(identity, _)| identity);
        let mut staying: BTreeSet<Identity> =
            rendered.chain(comparison.pairs.iter().map(|pair| &pair.identity)).cloned().collect();
        // The bootstrap Job marks the withheld Secrets before anything is pruned.
        if self.rendered.delivered.is_some() {
            let marked = self.rendered.recipe.secrets.iter();
            staying.extend(marked.map(|secret| secret_identity(&secret.namespace, &secret.name)));
        }
        tracked.retain(|(identity, _)| !staying.contains(identity));
        let mut pruned = Vec::new();
        for (identity, reply) in parallel::requests(tracked, |(identity, address)| {
            (identity, self.api.send(&Request::get(address.path())))
        }) {
            match reply? {
                reply if reply.is_ok() && !self.is_protected(&reply.body) => {
                    pruned.push(Pair::new(identity, Some(reply.body), None, Treatment::Applied))
                }
                reply if reply.is_ok() || reply.status == 404 => {}
                _ => comparison.notes.push(format!("{identity} cannot be read, and may be pruned")),
            }
        }
        Ok(pruned)
    }

    fn is_protected(&self, live: &Json) -> bool {
        let metadata = &live["metadata"];
        let annotation = |key: &str| metadata["annotations"][key].text();
        let flux = |key: &str, value: &str| {
            ["annotations", "labels"]
                .iter()
                .any(|field| metadata[field][format!("kustomize.toolkit.fluxcd.io/{key}")] == value)
        };
        match self.target {
            Target::Argocd => {
                has_sync_option(live, "Prune=false")
                    || [ARGO_HOOK, HELM_HOOK].iter().any(|key| !annotation(key).is_empty())
            }
            Target::Flux => {
                flux("prune", "disabled") || flux("reconcile", "disabled") || flux("ssa", "Ignore")
            }
            _ => annotation("helm.sh/resource-policy") == "keep",
        }
    }

    fn search(&self, comparison: &mut Comparison) -> Result<Vec<Candidate>> {
        let (recipe, is_flux) = (&self.rendered.recipe, self.target == Target::Flux);
        let app_of = |metadata: &Json| match is_flux {
            true => metadata["labels"][FLUX_NAME].as_str().map(str::to_owned),
            false => metadata["annotations"][ARGO_ID].text().split_once(':').map(|(app, _)| app.to_owned()),
        };
        // A shared Namespace or CRD may be another application's.
        let own = comparison.pairs.iter().filter(|pair| !pair.identity.namespace.is_empty());
        let mut apps: BTreeSet<String> =
            own.filter_map(|pair| app_of(&pair.before.as_ref()?["metadata"])).collect();
        let is_guess = self.app.is_none() && apps.is_empty();
        if self.app.is_some() || apps.is_empty() {
            apps = [self.app.unwrap_or(&recipe.release).to_owned()].into();
        }
        let mut candidates = self.list_all(if is_flux { FLUX_NAME } else { "" }, comparison)?;
        candidates.retain(|candidate| candidate.metadata["labels"][RECORD_LABEL].is_null());
        let is_own_stage = |candidate: &Candidate| {
            is_flux
                && app_of(&candidate.metadata)
                    .is_some_and(|app| is_stage_of(&app, &recipe.namespace, &recipe.release))
        };
        let is_in_app =
            |candidate: &Candidate| app_of(&candidate.metadata).is_some_and(|app| apps.contains(&app));
        if is_flux {
            candidates.retain(|candidate| is_in_app(candidate) || is_own_stage(candidate));
        } else if candidates.iter().any(|candidate| app_of(&candidate.metadata).is_some()) {
            candidates.retain(|candidate| is_in_app(candidate) && names_itself(candidate));
        } else {
            // This Argo CD tracks by a label, which Helm's own releases have too.
            candidates.retain(|Candidate { metadata, .. }| {
                ARGO_LABELS.iter().any(|key| apps.contains(metadata["labels"][key].text()))
                    && metadata["annotations"]["meta.helm.sh/release-name"].is_null()
                    && metadata["labels"][FLUX_NAME].is_null()
            });
        }
        if self.app.is_some() {
            return Ok(candidates);
        }
        // An Application or a Kustomization may hold several releases, and a name may be another release's.
        let rendered = self.rendered.objects.iter().map(|(_, object)| &object.body["metadata"]);
        let instances: BTreeSet<&str> = rendered
            .filter_map(instance_of)
            .chain(apps.iter().map(String::as_str))
            .chain([recipe.release.as_str()])
            .collect();
        let is_new =
            comparison.pairs.iter().all(|pair| pair.before.is_none() || pair.identity.namespace.is_empty());
        candidates.retain(|candidate| match instance_of(&candidate.metadata) {
            _ if is_own_stage(candidate) => true,
            _ if is_guess && is_new && candidate.identity.namespace != recipe.namespace => false,
            Some(instance) => instances.contains(instance),
            None => !is_flux,
        });
        Ok(candidates)
    }

    /// The metadata of everything in the cluster that no other object owns.
    fn list_all(&self, selector: &str, comparison: &mut Comparison) -> Result<Vec<Candidate>> {
        let homes = self
            .rendered
            .objects
            .iter()
            .map(|(identity, _)| &identity.namespace)
            .chain([&self.rendered.recipe.namespace]);
        let homes: BTreeSet<&String> = homes.filter(|namespace| !namespace.is_empty()).collect();
        let list = |resource: &crate::cluster::Resource| -> Result<Option<Vec<Json>>> {
            let list_in = |namespace: &str| {
                self.api.list_metadata(
                    &Address::new(&resource.api_version, &resource.plural, namespace, ""),
                    selector,
                )
            };
            Ok(match list_in("")? {
                None if resource.is_namespaced => homes
                    .iter()
                    .map(|home| list_in(home))
                    .collect::<Result<Option<Vec<_>>>>()?
                    .map(|lists| lists.concat()),
                everywhere => everywhere,
            })
        };
        let resources = Discovery::all(self.api)?;
        let resources: Vec<_> = resources
            .deletable()
            .filter(|resource| !NEVER_TRACKED.contains(&resource.plural.as_str()))
            .collect();
        let (mut candidates, mut unlisted) = (Vec::new(), 0);
        for (resource, items) in parallel::requests(resources, |resource| (resource, list(resource))) {
            let items = items?;
            unlisted += usize::from(items.is_none());
            for item in items
                .into_iter()
                .flatten()
                .filter(|item| item["metadata"]["ownerReferences"].items().is_empty())
            {
                let metadata = item["metadata"].clone();
                let address = Address::new(
                    &resource.api_version,
                    &resource.plural,
                    metadata["namespace"].text(),
                    metadata["name"].text(),
                );
                candidates.push(Candidate {
                    identity: address.identity(&resource.kind, &item),
                    address,
                    metadata,
                });
            }
        }
        if unlisted > 0 {
            comparison
                .notes
                .push(format!("{unlisted} kinds cannot be listed, so more may be pruned than is shown"));
        }
        Ok(candidates)
    }
}

/// A controller may have copied the tracking annotation, which then names another object.
fn names_itself(Candidate { identity, metadata, .. }: &Candidate) -> bool {
    let id = metadata["annotations"][ARGO_ID].text();
    id.contains(&format!(":{}/{}:", identity.group, identity.kind))
        && id.ends_with(&format!("/{}", identity.name))
}

/// The release that a chart has labelled an object with.
fn instance_of(metadata: &Json) -> Option<&str> {
    ["app.kubernetes.io/instance", "release"].iter().find_map(|key| metadata["labels"][key].as_str())
}
