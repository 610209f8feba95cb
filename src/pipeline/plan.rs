//! What the pipeline makes of a release.

use std::rc::Rc;
use std::sync::Arc;

use data_encoding::BASE64;

use super::{Inputs, Purpose};
use crate::cluster::Api;
use crate::diff::{Rendered, Sealed};
use crate::engine::{self, Extent, Follower, Placed, PostRender, Staged, Target};
use crate::error::Result;
use crate::fleet::Shape;
use crate::manifest::Identity;
use crate::output::WithheldSecret;
use crate::rules::{Fault, Subject};
use crate::secrets::credential::Credential;
use crate::secrets::delivery::{Carrier, Delivery};
use crate::secrets::recipe::Recipe;

/// A part that the plan's purpose does not need is empty.
pub struct Plan {
    pub name: String,
    pub namespace: String,
    pub target: Target,
    /// In the order in which they are printed.
    pub objects: Vec<Placed>,
    /// The file that each object of the release is from, printed or not.
    pub templates: Vec<Arc<str>>,
    pub withheld: Vec<WithheldSecret>,
    /// With the content of every withheld Secret, so it is never printed.
    pub recipe: Recipe,
    /// Holds the plain content of the sealed Secrets, so it is never printed either.
    sealed: Sealed,
    /// What a diff has to hide.
    credentials: Vec<Credential>,
    pub faults: Vec<Fault>,
    pub post_render: PostRender,
    /// What was done, and what the user has to do next.
    pub notes: Vec<String>,
    /// What the plan could not know. A command that shows the plan says so.
    pub caveats: Vec<String>,
    /// Whether there is an image for the Jobs to run.
    pub has_jobs: bool,
    withheld_names: Vec<Identity>,
    api: Option<Rc<Api>>,
}

impl Plan {
    pub(super) fn new(subject: &Subject<'_>, target: Target, inputs: &Inputs, purpose: Purpose<'_>) -> Self {
        let release = subject.release;
        let mut plan = Self {
            name: release.name.clone(),
            namespace: release.namespace.clone(),
            target,
            objects: Vec::new(),
            templates: release.objects.iter().map(|object| object.origin.name.clone()).collect(),
            withheld: Vec::new(),
            recipe: Recipe::empty(&release.name, &release.namespace),
            sealed: Sealed {
                has_placeholders: !inputs.world.decrypted.locked.is_empty(),
                ..Sealed::default()
            },
            credentials: release.credentials.clone(),
            faults: Vec::new(),
            post_render: PostRender::default(),
            notes: Vec::new(),
            caveats: Vec::from_iter(inputs.world.decrypted.note()),
            has_jobs: subject.policy.routes.has_jobs() && !matches!(purpose, Purpose::AsPrinted),
            withheld_names: subject
                .withheld
                .iter()
                .map(|withheld| release.identity(withheld.secret))
                .collect(),
            api: inputs.api().ok(),
        };
        if matches!(purpose, Purpose::Apply) {
            plan.notes = inputs.world.notes();
        }
        if matches!(purpose, Purpose::Review | Purpose::Bootstrap) {
            plan.withheld =
                subject.withheld.iter().map(|withheld| WithheldSecret::new(release, withheld)).collect();
            plan.recipe = engine::recipe(subject, target, Follower::Command);
        }
        if matches!(purpose, Purpose::Review) {
            plan.sealed.has_recipe = subject.policy.routes.seal.is_some()
                && subject
                    .withheld
                    .iter()
                    .any(|withheld| withheld.delivery == Delivery::Job(Carrier::Secret));
            for withheld in subject.withheld.iter().filter(|withheld| withheld.delivery == Delivery::Sealed) {
                let data = withheld.keys.iter().map(|key| (key.name, BASE64.encode(&key.content))).collect();
                plan.sealed.secrets.push((release.identity(withheld.secret), data));
            }
        }
        plan
    }

    /// For a folder of Flux stages.
    pub fn staged(&self) -> Staged<'_> {
        let extent = match self.target {
            Target::Flux => Extent::Release { withheld: &self.withheld_names },
            _ => Extent::StagesOnly,
        };
        Staged { name: &self.name, home: &self.namespace, placed: &self.objects, extent }
    }

    /// The connection, where one was asked for.
    pub fn api(&self) -> Result<Rc<Api>> {
        Ok(self.api.clone().ok_or("there is no connection to a cluster")?)
    }

    /// One stream is applied to one namespace, so the releases of a list write theirs out.
    pub fn join_stream(&mut self, shape: Shape) -> Result<()> {
        if shape == Shape::List {
            for placed in &mut self.objects {
                placed.object.pin_namespace(&placed.identity.namespace)?;
            }
        }
        Ok(())
    }
}

impl From<Plan> for Rendered {
    fn from(mut plan: Plan) -> Self {
        plan.objects.retain(|placed| !(placed.object.is_secret() && placed.object.is_encrypted()));
        plan.recipe.secrets.retain(|secret| {
            let is_same = |(identity, _): &(Identity, _)| {
                identity.namespace == secret.namespace && identity.name == secret.name
            };
            !plan.sealed.secrets.iter().any(is_same)
        });
        let by_job = plan.withheld.into_iter().filter(|secret| matches!(secret.delivery, Delivery::Job(_)));
        let delivered = by_job.map(|secret| (secret.identity.namespace, secret.identity.name)).collect();
        Rendered {
            objects: plan.objects.into_iter().map(|placed| (placed.identity, placed.object)).collect(),
            recipe: plan.recipe,
            credentials: plan.credentials,
            delivered: plan.has_jobs.then_some(delivered),
            sealed: plan.sealed,
        }
    }
}
