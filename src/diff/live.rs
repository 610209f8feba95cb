//! A render against a cluster. Every request is a read or a dry run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::predict::{Apply, Predictor, has_sync_option};
use super::{
    Comparison, Danger, Pair, Rendered, Treatment, body_of, generated_keys, owners, prune, secret_identity,
};
use crate::cluster::{Address, Api, Discovery, Request, bootstrap, helm_record};
use crate::engine::{RECORD_LABEL, Target, can_hand_over, is_stage_of};
use crate::error::Result;
use crate::manifest::{Fields, Identity, Object, Occasion, Phase};
use crate::parallel;

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Comparing with a cluster")]
pub struct LiveOptions {
    /// Say how the manifests will be applied [default: as each object was before]
    #[arg(long, value_enum, value_name = "SIDE")]
    pub apply: Option<Apply>,
    /// Predict a server-side apply by this field manager [default: the target's own]
    #[arg(long, value_name = "NAME")]
    pub field_manager: Option<String>,
    /// Name the Application or Kustomization whose objects may be pruned [default: found on the live objects]
    #[arg(long, value_name = "NAME")]
    pub app: Option<String>,
}

struct Comparer<'a> {
    api: &'a Api,
    rendered: &'a Rendered,
    discovery: Discovery,
    predictor: Predictor<'a>,
    recorded: BTreeMap<Identity, Json>,
    /// Whether Flux's last stage has recorded the install.
    is_on_record: bool,
}

/// What became of one object.
enum Outcome {
    /// With the reason why there was no dry run, if there was none.
    Compared(Box<Pair>, Option<&'static str>),
    Skipped,
    Unreadable(Identity, String),
    Unknown(Box<Pair>),
}

pub fn against_cluster(
    api: &Api,
    rendered: &Rendered,
    target: Target,
    options: &LiveOptions,
) -> Result<Comparison> {
    let (recipe, mut comparison) = (&rendered.recipe, Comparison::default());
    comparison.known.add(rendered);
    let record = if target == Target::Helm {
        helm_record(api, &recipe.namespace, &recipe.release)?
    } else {
        Some(Vec::new())
    };
    if record.is_none() {
        comparison
            .notes
            .push("Helm's release record cannot be read, so nothing is listed as pruned".to_owned());
    }
    let record = record.unwrap_or_default();
    let versions = rendered.objects.iter().map(|(_, object)| object).chain(&record).map(Object::api_version);
    let discovery = Discovery::of(api, versions.collect())?;
    let recorded = record
        .iter()
        .map(|object| Ok((discovery.identity(object, &recipe.namespace), body_of(object)?)))
        .collect::<Result<_>>()?;
    let predictor = Predictor::new(api, target, options.apply, options.field_manager.as_deref());
    let is_on_record = target == Target::Flux && is_on_record(api, rendered)?;
    let comparer = Comparer { api, rendered, discovery, predictor, recorded, is_on_record };
    let objects = rendered.final_objects().collect();
    let mut fallbacks = BTreeMap::<&str, usize>::new();
    for outcome in parallel::requests(objects, |(identity, object)| comparer.compare(identity, object)) {
        match outcome? {
            Outcome::Compared(pair, fallback) => {
                if let Some(reason) = fallback {
                    *fallbacks.entry(reason).or_default() += 1;
                }
                comparison.notes.extend(owners::contested(&pair, comparer.predictor.manager));
                comparison.pairs.push(*pair);
            }
            Outcome::Skipped => {}
            Outcome::Unreadable(identity, reason) => {
                comparison.notes.push(format!("{identity} was not compared: {reason}"))
            }
            Outcome::Unknown(pair) => {
                let message =
                    "the cluster does not know this kind and version, and the release has no CRD for it"
                        .to_owned();
                comparison.dangers.push(Danger { id: "rejected", object: pair.identity.clone(), message });
                comparison.pairs.push(*pair);
            }
        }
    }
    let fallback = |(reason, count)| {
        format!("{reason}, so {count} of the objects were compared locally, by the cluster's schemas")
    };
    comparison.notes.extend(fallbacks.into_iter().map(fallback));
    if target == Target::Flux && !is_on_record {
        add_adoption_dangers(rendered, &mut comparison);
    }
    let tracking = prune::Tracking { api, target, rendered, app: options.app.as_deref() };
    let pruned = tracking.pruned(&comparer.recorded, &comparer.discovery, &mut comparison)?;
    compare_withheld(api, rendered, &pruned, &mut comparison)?;
    comparison.pairs.extend(pruned);
    comparison.unseal_against_cluster(api, rendered)?;
    add_context(api, &mut comparison)?;
    Ok(comparison)
}

impl Comparer<'_> {
    /// Whether Flux would pass over a hook that is for only the install, or only upgrades.
    fn is_switched_off(&self, object: &Object) -> bool {
        let occasion = if self.is_on_record { Occasion::Upgrade } else { Occasion::Install };
        self.predictor.target == Target::Flux
            && object.is_switched_hook()
            && object.phase_at(occasion).is_none()
    }

    fn compare(&self, identity: &Identity, object: &Object) -> Result<Outcome> {
        let is_hook = object.is_hook() && !self.predictor.target.ignores_hooks();
        let wanted = body_of(object)?;
        let is_replaced = match self.predictor.target {
            Target::Argocd => {
                ["Replace=true", "Force=true"].iter().all(|option| has_sync_option(&wanted, option))
            }
            Target::Flux => object.annotations()["kustomize.toolkit.fluxcd.io/force"] == "enabled",
            Target::Kubectl | Target::Helm => false,
        };
        let treatment = if is_hook || is_replaced { Treatment::Hook } else { Treatment::Applied };
        if self.is_switched_off(object) {
            return Ok(Outcome::Skipped);
        }
        // Such a hook is gone between syncs.
        let is_transient = is_hook
            && (object.phase() == Phase::Never
                || object.runs_once()
                || object.annotations().entries().any(|(key, policy)| {
                    key.ends_with("hook-delete-policy") && policy.text().to_lowercase().contains("succeeded")
                }));
        let Some(address) = self.discovery.address(object, &self.rendered.recipe.namespace) else {
            let pair = Box::new(Pair::new(identity.clone(), None, Some(wanted), treatment));
            let defines = |definition: &Object| {
                definition.body["spec"]["group"] == object.group()
                    && definition.body["spec"]["names"]["kind"] == object.kind()
            };
            return Ok(if is_transient {
                Outcome::Skipped
            } else if self.rendered.objects.iter().any(|(_, other)| defines(other)) {
                Outcome::Compared(pair, None)
            } else {
                Outcome::Unknown(pair)
            });
        };
        let identity = Identity { namespace: address.namespace.clone(), ..identity.clone() };
        let reply =
            if address.name.is_empty() { None } else { Some(self.api.send(&Request::get(address.path()))?) };
        let (live, prediction) = match reply.filter(|reply| reply.status != 404) {
            None if is_transient => return Ok(Outcome::Skipped),
            None => (None, self.predictor.create(&address, wanted)?),
            Some(reply)
                if reply.status == 403 || reply.body["message"].text().contains("conversion webhook") =>
            {
                return Ok(Outcome::Unreadable(identity, reply.reason(&address)));
            }
            Some(reply) => {
                let live = reply.or_error("read", &address)?;
                let prediction =
                    self.predictor.update(&address, object, wanted, &live, self.recorded.get(&identity))?;
                (Some(live), prediction)
            }
        };
        let rejection = prediction.rejection.filter(|_| treatment != Treatment::Hook || live.is_none());
        let pair = Pair {
            rejection,
            generated_keys: generated_keys(object),
            ..Pair::new(identity, live, Some(prediction.after), treatment)
        };
        Ok(Outcome::Compared(Box::new(pair), prediction.fallback))
    }
}

fn is_on_record(api: &Api, rendered: &Rendered) -> Result<bool> {
    let records =
        api.list_metadata(&Address::new("v1", "configmaps", "", ""), RECORD_LABEL)?.unwrap_or_default();
    let recipe = &rendered.recipe;
    Ok(records
        .iter()
        .any(|record| is_stage_of(record["metadata"]["name"].text(), &recipe.namespace, &recipe.release)))
}

/// What Flux's stages would do to a release that runs already, and that they did not install.
fn add_adoption_dangers(rendered: &Rendered, comparison: &mut Comparison) {
    let recipe = &rendered.recipe;
    let owner = |pair: &Pair| Some(pair.before.as_ref()?["metadata"]["labels"][prune::FLUX_NAME].scalar());
    let is_foreign = |pair: &&Pair| {
        owner(pair).is_some_and(|owner| !is_stage_of(&owner, &recipe.namespace, &recipe.release))
    };
    let foreign: Vec<&Pair> = comparison.pairs.iter().filter(is_foreign).collect();
    let mut dangers = Vec::new();
    for pair in foreign.iter().filter(|pair| !can_hand_over(&pair.identity)) {
        if let Some(owner) = owner(pair).filter(|owner| !owner.is_empty()) {
            let message = format!(
                "the Kustomization {owner} would prune it before a stage has claimed it; annotate it with kustomize.toolkit.fluxcd.io/prune=disabled first"
            );
            dangers.push(Danger { id: "pruned", object: pair.identity.clone(), message });
        }
    }
    let is_running = foreign
        .iter()
        .any(|pair| pair.before.as_ref().is_some_and(|live| live["spec"]["template"].is_object()));
    for (identity, hook) in &rendered.objects {
        if is_running && hook.is_switched_hook() && hook.phase_at(Occasion::Upgrade).is_none() {
            let message = "it is only for an install, and Flux would run it in a release that runs already; first record the install: kubectl apply -k FOLDER/installed";
            dangers.push(Danger {
                id: "install-hook",
                object: identity.clone(),
                message: message.to_owned(),
            });
        }
    }
    comparison.dangers.extend(dangers);
}

fn compare_withheld(
    api: &Api,
    rendered: &Rendered,
    pruned: &[Pair],
    comparison: &mut Comparison,
) -> Result<()> {
    let secrets = &rendered.recipe.secrets;
    let replies = parallel::requests(secrets.iter().collect(), |secret| {
        api.send(&Request::get(Address::secret(&secret.namespace, &secret.name).path()))
    });
    let (mut live, mut unread) = (BTreeMap::new(), BTreeSet::new());
    for (secret, reply) in secrets.iter().zip(replies) {
        let (reply, key) = (reply?, (secret.namespace.clone(), secret.name.clone()));
        if reply.status == 403 {
            unread.insert(key);
        } else if reply.status != 404 {
            live.insert(key, reply.or_error("read", &Address::secret(&secret.namespace, &secret.name))?);
        }
    }
    comparison.notes.extend(
        unread
            .iter()
            .map(|(_, name)| format!("Secret/{name} was not compared: there is no right to read it")),
    );
    for (secret, after) in secrets.iter().zip(bootstrap::foresee(&rendered.recipe, &live)) {
        let key = (secret.namespace.clone(), secret.name.clone());
        let identity = secret_identity(&secret.namespace, &secret.name);
        if unread.contains(&key) || pruned.iter().any(|pair| pair.identity == identity) {
            continue;
        }
        if !live.contains_key(&key)
            && !rendered.delivered.as_ref().is_some_and(|delivered| delivered.contains(&key))
        {
            let message =
                "it is withheld, and it is not in the cluster; run trueup bootstrap before the sync"
                    .to_owned();
            comparison.dangers.push(Danger { id: "missing-secret", object: identity.clone(), message });
        }
        comparison.pairs.push(Pair::new(identity, live.get(&key).cloned(), Some(after), Treatment::Withheld));
    }
    Ok(())
}

/// Reads the autoscalers and the CRDs outside the release, if a change could concern them.
fn add_context(api: &Api, comparison: &mut Comparison) -> Result<()> {
    let replicas = |side: &Option<Json>| side.as_ref().map(|object| object["spec"]["replicas"].clone());
    let scaled = comparison
        .pairs
        .iter()
        .filter(|pair| pair.before.is_some() && replicas(&pair.before) != replicas(&pair.after));
    let namespaces: BTreeSet<&str> = scaled.map(|pair| pair.identity.namespace.as_str()).collect();
    let mut lists: Vec<_> = namespaces
        .into_iter()
        .map(|namespace| {
            (
                "HorizontalPodAutoscaler",
                Address::new("autoscaling/v2", "horizontalpodautoscalers", namespace, ""),
            )
        })
        .collect();
    if comparison
        .pairs
        .iter()
        .any(|pair| pair.after.is_none() && (pair.is("Service") || pair.is("Deployment")))
    {
        lists.push((
            "CustomResourceDefinition",
            Address::new("apiextensions.k8s.io/v1", "customresourcedefinitions", "", ""),
        ));
    }
    for (kind, address) in lists {
        for live in api.list(&address, "")?.unwrap_or_default() {
            let identity = address.identity(kind, &live);
            if comparison.pairs.iter().all(|pair| pair.identity != identity) {
                comparison.pairs.push(Pair::new(
                    identity,
                    Some(live.clone()),
                    Some(live),
                    Treatment::Context,
                ));
            }
        }
    }
    Ok(())
}
