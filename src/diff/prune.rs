//! The live objects that a sync would delete, by each engine's own way of tracking them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{Comparison, Pair, Rendered, Role, secret_identity};
use crate::cluster::{Address, Api, Discovery, Request};
use crate::engine::{Target, is_stage_of};
use crate::error::Result;
use crate::manifest::{ARGO_HOOK, Fields, HELM_HOOK, Identity};
use crate::parallel;

const ARGO_ID: &str = "argocd.argoproj.io/tracking-id";
const ARGO_LABELS: [&str; 2] = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];
const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";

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
        let marked = self.rendered.recipe.secrets.iter().filter(|_| self.rendered.delivered.is_some());
        staying.extend(marked.map(|secret| secret_identity(&secret.namespace, &secret.name)));
        tracked.retain(|(identity, _)| !staying.contains(identity));
        let mut pruned = Vec::new();
        for (identity, reply) in parallel::requests(tracked, |(identity, address)| {
            (identity, self.api.send(&Request::get(address.path())))
        }) {
            match reply? {
                reply if reply.is_ok() && !self.is_protected(&reply.body["metadata"]) => {
                    pruned.push(Pair::new(identity, Some(reply.body), None, Role::Applied))
                }
                reply if reply.is_ok() || reply.status == 404 => {}
                _ => comparison.notes.push(format!("{identity} cannot be read, and may be pruned")),
            }
        }
        Ok(pruned)
    }

    fn is_protected(&self, metadata: &Json) -> bool {
        let annotation = |key: &str| metadata["annotations"][key].text();
        let flux = |key: &str, value: &str| {
            ["annotations", "labels"]
                .iter()
                .any(|field| metadata[field][format!("kustomize.toolkit.fluxcd.io/{key}")] == value)
        };
        match self.target {
            Target::Argocd => {
                annotation("argocd.argoproj.io/sync-options")
                    .split(',')
                    .any(|option| option.trim() == "Prune=false")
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
        if self.app.is_some() || apps.is_empty() {
            apps = [self.app.unwrap_or(&recipe.release).to_owned()].into();
        }
        let mut candidates = self.list_all(if is_flux { FLUX_NAME } else { "" }, comparison)?;
        let is_ours = |candidate: &Candidate| {
            app_of(&candidate.metadata).is_some_and(|app| {
                apps.contains(&app) || (is_flux && is_stage_of(&app, &recipe.namespace, &recipe.release))
            })
        };
        if is_flux || candidates.iter().any(is_ours) {
            // A controller may have copied the annotation, which then names another object.
            let names_itself = |Candidate { identity, metadata, .. }: &Candidate| {
                let id = metadata["annotations"][ARGO_ID].text();
                id.contains(&format!(":{}/{}:", identity.group, identity.kind))
                    && id.ends_with(&format!("/{}", identity.name))
            };
            candidates.retain(|candidate| is_ours(candidate) && (is_flux || names_itself(candidate)));
        } else {
            let is_labelled =
                |metadata: &Json| ARGO_LABELS.iter().any(|key| apps.contains(metadata["labels"][key].text()));
            candidates.retain(|candidate| {
                is_labelled(&candidate.metadata) && app_of(&candidate.metadata).is_none()
            });
        }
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
                self.api.list(
                    &Address::new(&resource.api_version, &resource.plural, namespace, ""),
                    selector,
                    true,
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
        comparison.notes.extend(
            (unlisted > 0)
                .then(|| format!("{unlisted} kinds cannot be listed, so more may be pruned than is shown")),
        );
        Ok(candidates)
    }
}
