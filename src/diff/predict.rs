//! What the API server would store for one object.

use std::sync::Arc;

use http::Method;
use serde_json::Value as Json;

use super::defaults::Schemas;
use super::merge;
use crate::cluster::{Address, Api, Reply, Request, escape, last_applied};
use crate::engine::Target;
use crate::error::Result;
use crate::manifest::{Fields, LAST_APPLIED, Object, fold_string_data};
use crate::once::OncePerKey;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Apply {
    Client,
    Server,
}

/// What engines add to each object that they apply.
const TRACKING: [(&str, &str); 9] = [
    ("annotations", "kustomize.toolkit.fluxcd.io/ssa"),
    ("annotations", "argocd.argoproj.io/tracking-id"),
    ("annotations", "argocd.argoproj.io/installation-id"),
    ("labels", "argocd.argoproj.io/instance"),
    ("labels", "kustomize.toolkit.fluxcd.io/name"),
    ("labels", "kustomize.toolkit.fluxcd.io/namespace"),
    ("annotations", "meta.helm.sh/release-name"),
    ("annotations", "meta.helm.sh/release-namespace"),
    ("labels", "app.kubernetes.io/managed-by"),
];

pub struct Predictor<'a> {
    pub api: &'a Api,
    pub target: Target,
    pub apply: Option<Apply>,
    pub manager: &'a str,
    schemas: OncePerKey<Arc<Json>>,
}

#[derive(Default)]
pub struct Prediction {
    pub after: Json,
    pub rejection: Option<String>,
    /// Why there was no dry run.
    pub fallback: Option<&'static str>,
}

impl<'a> Predictor<'a> {
    pub fn new(api: &'a Api, target: Target, apply: Option<Apply>, manager: Option<&'a str>) -> Self {
        let manager = manager.unwrap_or(match target {
            Target::Kubectl => "kubectl",
            Target::Argocd => "argocd-controller",
            Target::Flux => "kustomize-controller",
            Target::Helm => "helm",
        });
        Self { api, target, apply, manager, schemas: OncePerKey::new() }
    }

    /// A new object is shown as it is rendered, and the server is only asked whether it would take it.
    pub fn create(&self, address: &Address, wanted: Json) -> Result<Prediction> {
        let reply = match self.side(&wanted, Apply::Client) {
            _ if address.name.is_empty() => self.api.send(&Request::try_store(address, &wanted))?,
            Apply::Server => self.dry_run(address, Apply::Server, &wanted, &Json::Null)?,
            Apply::Client => {
                let mut body = wanted.clone();
                self.add_applied_copy(&mut body, &wanted);
                self.api.send(&Request::try_store(address, &body))?
            }
        };
        let is_refused = matches!(reply.status, 400 | 422) || reply.is_malformed_apply();
        Ok(Prediction { after: wanted, rejection: is_refused.then(|| reply.reason(address)), fallback: None })
    }

    /// `before` is how the live object was applied.
    fn side(&self, wanted: &Json, before: Apply) -> Apply {
        match (self.apply, self.target) {
            (Some(given), _) => given,
            (None, Target::Flux) => Apply::Server,
            (None, Target::Argocd) if has_sync_option(wanted, "ServerSideApply=true") => Apply::Server,
            (None, _) => before,
        }
    }

    /// kubectl and Argo CD store what they apply in an annotation, which a large object does not fit.
    fn add_applied_copy(&self, body: &mut Json, wanted: &Json) {
        let stores_copy = match self.target {
            Target::Kubectl => true,
            Target::Argocd => !has_sync_option(wanted, "Replace=true"),
            Target::Flux | Target::Helm => false,
        };
        let can_hold = |value: &Json| value.is_object() || value.is_null();
        if stores_copy && can_hold(&body["metadata"]) && can_hold(&body["metadata"]["annotations"]) {
            body["metadata"]["annotations"][LAST_APPLIED] = wanted.to_string().into();
        }
    }

    /// `recorded` is the object in Helm's release record.
    pub fn update(
        &self,
        address: &Address,
        object: &Object,
        mut wanted: Json,
        live: &Json,
        recorded: Option<&Json>,
    ) -> Result<Prediction> {
        self.add_tracking(&mut wanted, live);
        let entry = live["metadata"]["managedFields"]
            .items()
            .iter()
            .find(|entry| entry["manager"] == self.manager && entry["operation"] == "Apply");
        // Unless told, each object is applied as it was before.
        let apply = self.side(&wanted, if entry.is_some() { Apply::Server } else { Apply::Client });
        let mut previous = match entry.filter(|_| apply == Apply::Server) {
            Some(entry) => merge::owned(live, &entry["fieldsV1"]),
            None => recorded.cloned().or_else(|| last_applied(live)).unwrap_or_default(),
        };
        for body in [&mut previous, &mut wanted] {
            body.as_object_mut().map(|fields| fields.shift_remove("status"));
            if let Some(metadata) = body.get_mut("metadata").and_then(Json::as_object_mut) {
                metadata.retain(|key, _| key != "namespace" && key != "creationTimestamp");
            }
        }
        if object.is_secret() {
            fold_string_data(&mut previous);
        }
        // An applier that sets no annotation or label removes only its own.
        for field in ["annotations", "labels"] {
            if live["metadata"][field].is_object() && wanted["metadata"][field].is_null() {
                wanted["metadata"][field] = serde_json::json!({});
            }
        }
        let kind = if object.is_built_in() { merge::Kind::BuiltIn } else { merge::Kind::Custom };
        let mut merged = merge::merge(live, &wanted, &previous, kind);
        if merged == *live {
            return Ok(Prediction { after: merged, ..Prediction::default() });
        }
        let mut patch = merge::merge_patch(live, &merged);
        self.add_applied_copy(&mut patch, &wanted);
        let reply = self.dry_run(address, apply, &wanted, &patch)?;
        if reply.is_ok() {
            return Ok(Prediction { after: reply.body, ..Prediction::default() });
        }
        let message = reply.body["message"].text();
        let fallback = match reply.status {
            403 if message.contains("\" cannot ") => Some("there is no right to make a dry run"),
            _ if message.contains("failed calling webhook")
                || message.contains("does not support dry run") =>
            {
                Some("a webhook does not answer a dry run")
            }
            _ => None,
        };
        let document = self.schemas(object.api_version());
        let schemas = Schemas { document: &document, is_built_in: object.is_built_in() };
        schemas.settle(&mut merged, live, &previous, schemas.of_kind(object.kind()));
        Ok(Prediction {
            after: merged,
            rejection: fallback.is_none().then(|| reply.reason(address)),
            fallback,
        })
    }

    fn add_tracking(&self, wanted: &mut Json, live: &Json) {
        let by_label = (self.target == Target::Argocd
            && wanted["metadata"]["labels"].get("app.kubernetes.io/instance").is_none())
        .then_some(("labels", "app.kubernetes.io/instance"));
        for (field, key) in TRACKING.into_iter().chain(by_label) {
            let is_charts_own = key.ends_with("managed-by") && self.target != Target::Helm;
            let can_hold = wanted["metadata"][field].is_object() || wanted["metadata"][field].is_null();
            if let Some(value) = live["metadata"][field].get(key).filter(|_| can_hold && !is_charts_own) {
                wanted["metadata"][field][key] = value.clone();
            }
        }
    }

    fn dry_run(&self, address: &Address, apply: Apply, wanted: &Json, patch: &Json) -> Result<Reply> {
        let (body, content_type, force) = match apply {
            Apply::Server => (wanted, "application/apply-patch+yaml", "&force=true"),
            Apply::Client => (patch, "application/merge-patch+json", ""),
        };
        let path = format!("{}?dryRun=All&fieldManager={}{force}", address.path(), escape(self.manager));
        self.api.send(&Request {
            method: Method::PATCH,
            body: Some(body),
            content_type,
            ..Request::get(path)
        })
    }

    /// The OpenAPI document of an API version. It is fetched once, and only if a dry run fails.
    /// Without it the comparison is merely noisier.
    fn schemas(&self, api_version: &str) -> Arc<Json> {
        self.schemas.get(api_version.to_owned(), || {
            let path = format!("/openapi/v3{}", Address::new(api_version, "", "", "").path());
            Arc::new(self.api.send(&Request::get(path)).map(|reply| reply.body).unwrap_or_default())
        })
    }
}

pub fn has_sync_option(body: &Json, option: &str) -> bool {
    let options = body["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].text();
    options.split(',').any(|given| given.trim() == option)
}
