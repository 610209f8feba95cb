//! The recipe's JSON form, which `docs/state.md` describes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Expr, Generator, Step};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Recipe {
    pub version: u32,
    pub release: String,
    /// Tells apart the sources that share a release's name, as those of one Argo CD Application do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: String,
    /// Empty where the render could not know it. The Job then takes its own, here and for each Secret.
    pub namespace: String,
    /// False under Helm, which refuses to install over an object that it did not create.
    pub creates_webhooks: bool,
    pub steps: Vec<Step>,
    pub secrets: Vec<SecretRecipe>,
    pub callers: Vec<Caller>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub footprint: Footprint,
}

/// What `prune` has to know of the rest of a release.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Footprint {
    /// A few objects that an uninstall deletes.
    #[serde(skip_serializing_if = "is_default")]
    pub witnesses: Vec<ObjectName>,
    /// Its claims, and for a StatefulSet the names of its claims without the final number.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: BTreeSet<ObjectName>,
    /// The Secrets that the engine applies.
    #[serde(skip_serializing_if = "is_default")]
    pub printed: BTreeSet<ObjectName>,
}

/// An object of a built-in kind in the core group or in `apps`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectName {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretRecipe {
    pub namespace: String,
    pub name: String,
    /// The Secret to create, without its data. `None` for one that is only to be marked against pruning.
    pub shell: Option<Json>,
    pub keys: BTreeMap<String, Key>,
    /// Annotations that the live Secret gets along with the marks against pruning, even if it is only marked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marks: BTreeMap<String, String>,
    /// The workloads that the chart rolls when this Secret changes, and that bootstrap rolls in its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tied: BTreeSet<ObjectName>,
    /// The release's other workloads that read it. Only `rotate` and `restore` roll those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub readers: BTreeSet<ObjectName>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Key {
    pub class: Class,
    pub value: Expr,
    /// It holds, or is made from, a credential that the chart publishes as its default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_chart_default: bool,
    /// What the chart's `lookup` carries over from the cluster, in place of a new value.
    #[serde(skip)]
    pub carried: Option<Vec<u8>>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An object that can have the API server call out.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    pub kind: CallerKind,
    pub name: String,
    /// Empty for a CRD without a conversion.
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum CallerKind {
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
    CustomResourceDefinition,
    APIService,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The webhook's name, which is empty for a conversion or an APIService.
    pub name: String,
    /// What the gate waits for, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Service>,
    pub bundle: Bundle,
    /// The webhook without its rules, to be created ahead of the render; or the conversion, where it is deferred.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Json>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub port: u64,
}

/// Who sets a caBundle.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Bundle {
    Render,
    /// An injector, or a pod of the release.
    Other,
    /// trueup, to this PEM text.
    Made(Expr),
}

impl Recipe {
    pub const VERSION: u32 = 2;

    pub fn parse(text: &[u8]) -> Result<Self> {
        let json: Json = serde_json::from_slice(text).doing("the recipe is not JSON")?;
        // Version 2 only adds fields.
        if !json["version"].as_u64().is_some_and(|version| (1..=Self::VERSION.into()).contains(&version)) {
            return Err(Error::new(format!(
                "this trueup reads recipes up to version {}: use the image of the trueup that rendered it",
                Self::VERSION
            )));
        }
        // Serde's own message would quote the field, and a recipe may be a Secret.
        let recipe: Self = serde_json::from_value(json)
            .map_err(|_| "the recipe has a field that is unknown or of the wrong type")?;
        if recipe.is_sound() {
            Ok(recipe)
        } else {
            Err(Error::new("the recipe refers to a step that it does not have"))
        }
    }

    /// The recipe of a release that needs nothing beyond its manifests.
    pub fn empty(release: &str, namespace: &str) -> Self {
        Self {
            version: Self::VERSION,
            release: release.to_owned(),
            source: String::new(),
            namespace: namespace.to_owned(),
            creates_webhooks: true,
            steps: Vec::new(),
            secrets: Vec::new(),
            callers: Vec::new(),
            footprint: Footprint::default(),
        }
    }

    /// Whether each expression uses only steps that exist, and each step only those before it.
    pub fn is_sound(&self) -> bool {
        let stays_below = |expr: &Expr, end: usize| expr.direct_steps().iter().all(|step| *step < end);
        let count = self.steps.len();
        let mut steps = self.steps.iter().enumerate();
        steps.all(|(index, step)| step.arguments.iter().all(|argument| stays_below(argument, index)))
            && self.keys().all(|(.., key)| stays_below(&key.value, count))
            && self.calls().filter_map(|(_, call)| call.made()).all(|expr| stays_below(expr, count))
    }

    /// Compact JSON, with a line for each step, Secret and caller so that a diff of it can be read.
    pub fn to_text(&self) -> String {
        let mut fields = Vec::new();
        for (name, value) in json!(self).entries() {
            fields.push(match value.items() {
                [] => format!("\"{name}\":{value}"),
                items => {
                    let lines: Vec<String> = items.iter().map(Json::to_string).collect();
                    format!("\"{name}\":[\n{}]", lines.join(",\n"))
                }
            });
        }
        format!("{{{}}}\n", fields.join(",\n"))
    }

    /// The steps that read another Secret, each with that Secret's name and key.
    pub fn reads(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match &step.arguments[..] {
            [Expr::Text(secret), Expr::Text(key)] if step.generator == Generator::SecretKey => {
                Some((index, secret.as_str(), key.as_str()))
            }
            _ => None,
        })
    }

    pub(super) fn exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys =
            self.secrets.iter_mut().flat_map(|secret| secret.keys.values_mut()).map(|key| &mut key.value);
        let calls = self.callers.iter_mut().flat_map(|caller| &mut caller.calls);
        keys.chain(
            calls
                .filter_map(|call| if let Bundle::Made(expr) = &mut call.bundle { Some(expr) } else { None }),
        )
    }

    /// Drops the steps that nothing in the recipe uses. Their arguments may be secret.
    pub fn drop_unused_steps(&mut self) {
        let steps = std::mem::take(&mut self.steps);
        let used: BTreeSet<usize> = self.exprs().flat_map(|expr| expr.steps(&steps)).collect();
        let used = Vec::from_iter(used);
        let renumber = |expr: &mut Expr| {
            expr.visit_steps(&mut |step| *step = used.partition_point(|kept| *kept < *step))
        };
        self.exprs().for_each(renumber);
        self.steps = used.iter().map(|step| steps[*step].clone()).collect();
        self.steps.iter_mut().flat_map(|step| &mut step.arguments).for_each(renumber);
    }

    pub fn calls(&self) -> impl Iterator<Item = (&Caller, &Call)> {
        self.callers.iter().flat_map(|caller| caller.calls.iter().map(move |call| (caller, call)))
    }

    /// Each key, with its Secret and its name.
    pub fn keys(&self) -> impl Iterator<Item = (&SecretRecipe, &String, &Key)> {
        self.secrets.iter().flat_map(|secret| secret.keys.iter().map(move |(name, key)| (secret, name, key)))
    }

    /// A key of the Secret whose `namespace/name` is `secret_id`.
    pub fn key(&self, secret_id: &str, name: &str) -> Option<&Key> {
        self.secrets.iter().filter(|secret| secret.id() == secret_id).find_map(|secret| secret.keys.get(name))
    }

    /// The Secrets that are to be written, and not only marked.
    pub fn delivered(&self) -> impl Iterator<Item = &SecretRecipe> {
        self.secrets.iter().filter(|secret| secret.shell.is_some())
    }

    pub fn has_state(&self) -> bool {
        !self.steps.is_empty() || self.delivered().next().is_some()
    }

    /// The namespaces that have a state Secret of this release.
    pub fn state_namespaces(&self) -> BTreeSet<&str> {
        let home = self.has_state().then_some(&self.namespace);
        self.delivered().map(|secret| &secret.namespace).chain(home).map(String::as_str).collect()
    }

    pub fn state_name(&self, namespace: &str) -> String {
        state_name(&self.release, &self.namespace, namespace)
    }

    /// The chart's name in `source`, which a `#` and a digest follow where the name is not enough.
    pub fn chart(&self) -> &str {
        self.source.split('#').next().unwrap_or_default()
    }

    pub fn is_for_helm(&self) -> bool {
        !self.creates_webhooks
    }

    /// The Secrets that the caBundles are read from.
    pub fn secrets_behind_bundles(&self) -> impl Iterator<Item = &SecretRecipe> {
        let steps: BTreeSet<usize> = self
            .calls()
            .filter_map(|(_, call)| call.made())
            .flat_map(|expr| expr.steps(&self.steps))
            .collect();
        self.secrets.iter().filter(move |secret| {
            secret.keys.values().any(|key| !key.value.steps(&self.steps).is_disjoint(&steps))
        })
    }
}

/// How the name of every state Secret ends.
pub const STATE_SUFFIX: &str = "-trueup-state";

/// The Secret in `namespace` that holds the state of a release of the namespace `home`.
pub fn state_name(release: &str, home: &str, namespace: &str) -> String {
    // Outside its own namespace, a release's name is not enough.
    if namespace == home {
        format!("{release}{STATE_SUFFIX}")
    } else {
        format!("{home}.{release}{STATE_SUFFIX}")
    }
}

impl SecretRecipe {
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl ObjectName {
    pub fn api_version(&self) -> &'static str {
        if matches!(&*self.kind, "Deployment" | "StatefulSet" | "DaemonSet") { "apps/v1" } else { "v1" }
    }

    pub fn plural(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

impl Key {
    pub fn new(class: Class, value: Expr) -> Self {
        Self { class, value, is_chart_default: false, carried: None }
    }
}

impl Call {
    pub fn made(&self) -> Option<&Expr> {
        if let Bundle::Made(expr) = &self.bundle { Some(expr) } else { None }
    }
}

impl Caller {
    /// A webhook whose caBundle is in the render is the engine's alone.
    pub fn needs_bootstrap(&self) -> bool {
        self.kind == CallerKind::CustomResourceDefinition
            || self.calls.iter().any(|call| call.bundle != Bundle::Render)
    }

    pub fn has_made_bundle(&self) -> bool {
        self.calls.iter().any(|call| call.made().is_some())
    }

    pub fn deferred_conversion(&self) -> Option<&Json> {
        self.calls.first()?.body.as_ref().filter(|_| self.kind == CallerKind::CustomResourceDefinition)
    }
}

impl std::fmt::Display for Caller {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?}/{}", self.kind, self.name)
    }
}

impl CallerKind {
    pub fn group(self) -> &'static str {
        match self {
            Self::CustomResourceDefinition => "apiextensions.k8s.io",
            Self::APIService => "apiregistration.k8s.io",
            _ => "admissionregistration.k8s.io",
        }
    }

    pub fn plural(self) -> String {
        format!("{self:?}s").to_lowercase()
    }

    pub fn has_webhooks(self) -> bool {
        matches!(self, Self::MutatingWebhookConfiguration | Self::ValidatingWebhookConfiguration)
    }
}

impl Service {
    /// Its name in `services/proxy`, which is also what RBAC checks.
    pub fn proxy_name(&self) -> String {
        format!("https:{}:{}", self.name, self.port)
    }
}

/// What kind of content a key has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Empty,
    /// The same on every run.
    Static,
    /// One generator's output, plain or as base64, made from no secret argument.
    Generated,
    /// Anything else that varies.
    Derived,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Static => "static",
            Self::Generated => "generated",
            Self::Derived => "derived",
        }
    }
}
