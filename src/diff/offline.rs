//! One render against another, with no cluster.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use super::predict::has_sync_option;
use super::{Comparison, Danger, Pair, Rendered, Treatment, body_of, generated_keys, secret_identity};
use crate::cluster::bootstrap;
use crate::engine::Target;
use crate::error::Result;
use crate::manifest::{Identity, Object, Section};
use crate::secrets::recipe::{Expr, Recipe, SecretRecipe};

/// Where the old side of a comparison is from.
#[derive(Clone, Copy, PartialEq)]
pub enum Old {
    /// Its source, so it knows what it withheld.
    Rendered(Removal),
    /// An earlier output, or what the cluster has made of one.
    Stored,
}

/// What the engine does with an object that leaves the render.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Removal {
    #[default]
    Pruned,
    Orphaned,
}

pub fn against_render(old: &Rendered, new: &Rendered, target: Target, from: Old) -> Result<Comparison> {
    let mut comparison = Comparison { folds_versions: true, ..Comparison::default() };
    comparison.known.add(old);
    comparison.known.add(new);
    let mut printed = old
        .objects
        .iter()
        .filter(|(_, object)| !is_test(object))
        .map(|(identity, object)| Ok((identity.clone(), body_of(object)?)))
        .collect::<Result<BTreeMap<_, _>>>()?;
    let described = |recipe: &Recipe, secret: &SecretRecipe| {
        (secret_identity(&secret.namespace, &secret.name), describe(recipe, secret))
    };
    let mut withheld: BTreeMap<Identity, Json> =
        old.recipe.secrets.iter().map(|secret| described(&old.recipe, secret)).collect();
    for (identity, object) in new.final_objects().filter(|(_, object)| !is_test(object)) {
        let before = printed.remove(identity).or_else(|| withheld.remove(identity));
        let treatment = if object.is_hook() { Treatment::Hook } else { Treatment::Applied };
        comparison.pairs.push(Pair {
            generated_keys: generated_keys(object),
            ..Pair::new(identity.clone(), before, Some(body_of(object)?), treatment)
        });
    }
    let secrets = printed.iter().filter(|(identity, _)| identity.kind == "Secret");
    let known = secrets
        .map(|(identity, body)| ((identity.namespace.clone(), identity.name.clone()), body.clone()))
        .collect();
    for (secret, foreseen) in new.recipe.secrets.iter().zip(bootstrap::foresee(&new.recipe, &known)) {
        let (identity, description) = described(&new.recipe, secret);
        if let Some(before) = printed.remove(&identity) {
            if target.prunes() && new.delivered.is_none() {
                let message = format!(
                    "it leaves the render, so {} deletes it unless trueup bootstrap has marked it",
                    target.name()
                );
                comparison.dangers.push(Danger { id: "pruned", object: identity.clone(), message });
            }
            comparison.pairs.push(Pair::new(identity, Some(before), Some(foreseen), Treatment::Withheld));
        } else if from != Old::Stored {
            comparison.pairs.push(Pair::new(
                identity.clone(),
                withheld.remove(&identity),
                Some(description),
                Treatment::Withheld,
            ));
        } else {
            comparison
                .notes
                .push(format!("{identity} is withheld and not in the old manifests, so it was not compared"));
        }
    }
    for (identity, object) in &old.objects {
        let Some(before) = printed.remove(identity) else { continue };
        let treatment = if from == Old::Rendered(Removal::Orphaned) || is_kept(object, target) {
            Treatment::Orphaned
        } else {
            Treatment::Applied
        };
        if treatment == Treatment::Orphaned {
            comparison.notes.push(format!(
                "{identity} leaves the render, and {} leaves it in the cluster",
                target.name()
            ));
        }
        comparison.pairs.push(Pair::new(identity.clone(), Some(before), None, treatment));
    }
    comparison.pairs.extend(
        withheld
            .into_iter()
            .map(|(identity, before)| Pair::new(identity, Some(before), None, Treatment::Withheld)),
    );
    comparison.unseal_against_render(old, new, from);
    Ok(comparison)
}

fn is_test(object: &Object) -> bool {
    object.is_hook() && object.hooks().iter().all(|event| event.starts_with("test"))
}

/// Whether an object is marked so that its engine does not delete it.
fn is_kept(object: &Object, target: Target) -> bool {
    let (annotations, labels) = (object.annotations(), object.labels());
    match target {
        Target::Helm => {
            annotations["helm.sh/resource-policy"] == "keep" || object.origin.section == Section::Definitions
        }
        Target::Flux => {
            [annotations, labels].iter().any(|marks| marks["kustomize.toolkit.fluxcd.io/prune"] == "disabled")
        }
        Target::Argocd => has_sync_option(&object.body, "Prune=false"),
        Target::Kubectl => false,
    }
}

/// A withheld Secret, with how each key is made in place of its content.
fn describe(recipe: &Recipe, secret: &SecretRecipe) -> Json {
    let content = |expr: &Expr| match expr {
        Expr::Text(text) => text.clone(),
        // A generated key that exists is kept, however it would be made now.
        _ if expr.is_plain_output(&recipe.steps) => "generated".to_owned(),
        _ => {
            let mut unnumbered = vec![expr.clone()];
            unnumbered.extend(
                expr.steps(&recipe.steps).into_iter().flat_map(|step| recipe.steps[step].arguments.clone()),
            );
            unnumbered.iter_mut().for_each(|expr| expr.visit_steps(&mut |step| *step = 0));
            json!(unnumbered).to_string()
        }
    };
    let mut body = secret.shell.clone().unwrap_or_default();
    body["data"] =
        secret.keys.iter().map(|(name, key)| (name, BASE64.encode(content(&key.value).as_bytes()))).collect();
    body
}
