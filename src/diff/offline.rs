//! One render against another, with no cluster.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use super::{Comparison, Danger, Pair, Rendered, Role, body_of, generated_keys, secret_identity};
use crate::cluster::bootstrap;
use crate::engine::Target;
use crate::error::Result;
use crate::manifest::Identity;
use crate::secrets::recipe::{Expr, Recipe, SecretRecipe};

/// `is_whole` tells that the old side was rendered from its source, and so knows what it withheld.
pub fn against_render(old: &Rendered, new: &Rendered, target: Target, is_whole: bool) -> Result<Comparison> {
    let mut comparison = Comparison { folds_versions: true, ..Comparison::default() };
    comparison.known.add(old);
    comparison.known.add(new);
    let mut printed = old
        .objects
        .iter()
        .map(|(identity, object)| Ok((identity.clone(), body_of(object)?)))
        .collect::<Result<BTreeMap<_, _>>>()?;
    let described = |recipe: &Recipe, secret: &SecretRecipe| {
        (secret_identity(&secret.namespace, &secret.name), describe(recipe, secret))
    };
    let mut withheld: BTreeMap<Identity, Json> =
        old.recipe.secrets.iter().map(|secret| described(&old.recipe, secret)).collect();
    let last: BTreeMap<&Identity, usize> =
        new.objects.iter().enumerate().map(|(index, (identity, _))| (identity, index)).collect();
    for (_, (identity, object)) in
        new.objects.iter().enumerate().filter(|(index, (identity, _))| last[identity] == *index)
    {
        let (before, role) = (
            printed.remove(identity).or_else(|| withheld.remove(identity)),
            if object.is_hook() { Role::Hook } else { Role::Applied },
        );
        comparison.pairs.push(Pair {
            generated_keys: generated_keys(object),
            ..Pair::new(identity.clone(), before, Some(body_of(object)?), role)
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
            comparison.pairs.push(Pair::new(identity, Some(before), Some(foreseen), Role::Withheld));
        } else if is_whole {
            comparison.pairs.push(Pair::new(
                identity.clone(),
                withheld.remove(&identity),
                Some(description),
                Role::Withheld,
            ));
        } else {
            comparison
                .notes
                .push(format!("{identity} is withheld and not in the old manifests, so it was not compared"));
        }
    }
    comparison.pairs.extend(
        printed.into_iter().map(|(identity, before)| Pair::new(identity, Some(before), None, Role::Applied)),
    );
    comparison.pairs.extend(
        withheld
            .into_iter()
            .map(|(identity, before)| Pair::new(identity, Some(before), None, Role::Withheld)),
    );
    comparison.unseal_against_render(old, new, is_whole);
    Ok(comparison)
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
