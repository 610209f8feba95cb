//! Writes down the recipe of a release.

use serde_json::{Value as Json, json};

use crate::encoding::decode_base64;
use crate::manifest::{Client, Fields, LAST_APPLIED, Object, Phase, Provenance};
use crate::rules::{BundleSource, Subject, Withheld, bundle_source, gets_ca_late};
use crate::secrets::delivery::{Carrier, Delivery};
use crate::secrets::recipe::{Bundle, Call, Caller, CallerKind, Expr, Key, Recipe, SecretRecipe, Service};
use crate::secrets::seal::{Method, TAKE_OVER};

use super::{Target, footprint};

/// Who follows a recipe, which decides how much of the Secrets it holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Follower {
    /// The recipe never leaves this process, so it holds everything.
    Command,
    /// The recipe is printed. The Secrets that the Job does not deliver are only named, to be marked against pruning.
    Job,
}

impl Follower {
    fn writes(self, delivery: Delivery) -> bool {
        match self {
            Follower::Command => !matches!(delivery, Delivery::Elsewhere(_)),
            Follower::Job => matches!(delivery, Delivery::Job(_)),
        }
    }
}

/// What holds the Jobs' recipe.
pub fn carrier(subject: &Subject<'_>) -> Carrier {
    let has_content =
        subject.withheld.iter().any(|withheld| withheld.delivery == Delivery::Job(Carrier::Secret));
    if has_content { Carrier::Secret } else { Carrier::ConfigMap }
}

pub fn recipe(subject: &Subject<'_>, target: Target, follower: Follower) -> Recipe {
    let release = subject.release;
    let mut recipe = Recipe {
        creates_webhooks: target != Target::Helm,
        source: footprint::source(subject, target),
        footprint: footprint::footprint(subject),
        steps: release.steps.clone(),
        callers: subject.printed().filter_map(|(_, object)| caller(subject, object, follower)).collect(),
        ..Recipe::empty(&release.name, &release.namespace)
    };
    // Of two Secrets with one name, the one that is applied last counts.
    let mut seen = foldhash::HashSet::default();
    let last = subject
        .withheld
        .iter()
        .rev()
        // Flux applies a SOPS file like any other object.
        .filter(|withheld| {
            follower == Follower::Command
                || withheld.delivery != Delivery::Sealed
                || is_taken_over(subject, withheld)
        })
        .filter(|withheld| seen.insert((release.namespace_of(withheld.secret), withheld.secret.name())));
    recipe.secrets = last.map(|withheld| secret(subject, withheld, follower)).collect();
    recipe.secrets.reverse();
    footprint::add_workloads(subject, &mut recipe);
    // A Job resets a dropped conversion, but that alone is no reason for one, nor for a role over the whole cluster.
    let has_job = !recipe.secrets.is_empty()
        || recipe.callers.iter().any(|caller| !caller.calls.is_empty() && caller.needs_bootstrap());
    if follower == Follower::Job
        && !subject.policy.defer_conversion
        && (!has_job || release.namespace.is_empty())
    {
        recipe.callers.retain(|caller| !caller.calls.is_empty());
    }
    recipe.drop_unused_steps();
    recipe
}

/// Whether the Sealed Secrets controller is to write it.
fn is_taken_over(subject: &Subject<'_>, withheld: &Withheld<'_>) -> bool {
    withheld.delivery == Delivery::Sealed && subject.policy.routes.seal == Some(Method::SealedSecrets)
}

fn secret(subject: &Subject<'_>, withheld: &Withheld<'_>, follower: Follower) -> SecretRecipe {
    let object = withheld.secret;
    let key = |key: &crate::manifest::SecretKey<'_>| {
        let value = key
            .expr
            .cloned()
            .unwrap_or_else(|| if key.is_valid { Expr::literal(&key.content) } else { Expr::Unknown });
        let is_chart_default = key.provenance == Provenance::DefaultPassword;
        (key.name.to_owned(), Key { is_chart_default, ..Key::new(key.class, value) })
    };
    // It is no hook any more, kubectl's copy of it holds its content, and Helm and Kustomize strip their own marks.
    let stays = |key: &str| {
        let marks = [
            "helm.sh/hook",
            "argocd.argoproj.io/hook",
            "postrenderer.helm.sh/",
            "config.kubernetes.io/",
            "config.k8s.io/",
        ];
        key != LAST_APPLIED && !marks.iter().any(|mark| key.contains(mark))
    };
    let strings = |map: &Json| -> Json {
        map.entries().filter(|(key, _)| stays(key)).map(|(key, value)| (key, value.scalar())).collect()
    };
    let metadata = json!({ "name": object.name(), "labels": strings(object.labels()), "annotations": strings(object.annotations()) });
    let mut shell = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata });
    for field in ["type", "immutable"].into_iter().filter(|field| !object.body[field].is_null()) {
        shell[field] = object.body[field].clone();
    }
    let mut recipe = SecretRecipe {
        namespace: subject.release.namespace_of(object).to_owned(),
        name: object.name().to_owned(),
        ..SecretRecipe::default()
    };
    if follower.writes(withheld.delivery) {
        recipe.shell = Some(shell);
        recipe.keys = withheld.keys.iter().map(key).collect();
    }
    if is_taken_over(subject, withheld) {
        recipe.marks = [(TAKE_OVER.0.to_owned(), TAKE_OVER.1.to_owned())].into();
    }
    recipe
}

fn caller(subject: &Subject<'_>, object: &Object, follower: Follower) -> Option<Caller> {
    let kind: CallerKind = serde_json::from_value(object.body["kind"].clone())
        .ok()
        .filter(|_| object.phase() != Phase::Never)?;
    let calls: Vec<Call> =
        object.clients().iter().map(|client| call(subject, object, kind, client, follower)).collect();
    (!calls.is_empty() || kind == CallerKind::CustomResourceDefinition).then(|| Caller {
        kind,
        name: object.name().to_owned(),
        calls,
    })
}

fn call(
    subject: &Subject<'_>,
    object: &Object,
    kind: CallerKind,
    client: &Client<'_>,
    follower: Follower,
) -> Call {
    let steps = &subject.release.steps;
    let bundle = match (bundle_source(subject, object, client), object.expr_at(&client.bundle_pointer())) {
        (BundleSource::Printed, _) => Bundle::Render,
        (BundleSource::Secret, None) => Bundle::Made(Expr::literal(
            &decode_base64(client.config["caBundle"].text().as_bytes()).unwrap_or_default(),
        )),
        (BundleSource::Secret, Some(expr))
            if follower == Follower::Command
                || carrier(subject) == Carrier::Secret
                || (expr.is_plain_output(steps) && object.given_at(&client.bundle_pointer()).is_none()) =>
        {
            Bundle::Made(expr.clone())
        }
        _ => Bundle::Other,
    };
    let body = call_body(subject, object, kind, client, &bundle);
    let (service, release) = (&client.config["service"], subject.release);
    let starts_late =
        release.backends_of(client).iter().any(|backend| release.objects[*backend].phase() > Phase::Main);
    let is_awaited = service.is_object()
        && kind != CallerKind::APIService
        && !starts_late
        && !gets_ca_late(subject, object);
    let service = is_awaited.then(|| Service {
        namespace: service["namespace"].as_str().unwrap_or(&release.namespace).to_owned(),
        name: service["name"].scalar(),
        port: service["port"].as_u64().unwrap_or(443),
    });
    Call { name: client.webhook["name"].scalar(), service, bundle, body }
}

/// A deferred conversion, or a webhook whose caBundle is made. It has no rules, and a caBundle only if that is printed.
fn call_body(
    subject: &Subject<'_>,
    object: &Object,
    kind: CallerKind,
    client: &Client<'_>,
    bundle: &Bundle,
) -> Option<Json> {
    let mut body = match kind {
        CallerKind::CustomResourceDefinition if subject.policy.defers(object) => {
            object.body["spec"]["conversion"].clone()
        }
        CallerKind::CustomResourceDefinition => return None,
        _ if kind.has_webhooks() && matches!(bundle, Bundle::Made(_)) => client.webhook.clone(),
        _ => return None,
    };
    if let Json::Object(fields) = &mut body {
        fields.shift_remove("rules");
    }
    let pointer = if kind.has_webhooks() { "/clientConfig" } else { "/webhook/clientConfig" };
    if *bundle != Bundle::Render
        && let Some(Json::Object(config)) = body.pointer_mut(pointer)
    {
        config.shift_remove("caBundle");
    }
    Some(body)
}
