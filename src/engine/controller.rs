//! Flux's helm-controller: what its post-renderers can reach, and which Secrets are therefore left to Helm.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::helm::blocks_install;
use crate::manifest::{Fields, Object, Section};
use crate::rules::Subject;
use crate::secrets::recipe::Class;

/// What a version of helm-controller does with a post-renderer.
#[derive(Clone, Copy)]
pub struct Controller {
    pub has_helm_4: bool,
    pub shows_hooks: bool,
    /// A client-side upgrade clears each field that has left Helm's release record, whoever has set it since.
    pub(super) can_apply_server_side: bool,
}

impl Controller {
    /// `spec` is that of the HelmRelease.
    pub fn new(version: [u64; 3], spec: &Json) -> Self {
        let (strategy, has_helm_4) = (spec["postRenderStrategy"].text(), version >= [1, 5, 0]);
        let shows_hooks =
            ([1, 5, 0]..[1, 5, 4]).contains(&version) || (version >= [1, 6, 0] && strategy != "nohooks");
        let can_apply_server_side = has_helm_4 && spec["upgrade"]["serverSideApply"] != "disabled";
        Self { has_helm_4, shows_hooks, can_apply_server_side }
    }

    pub(super) fn can_patch(self, object: &Object) -> bool {
        let is_shown = match object.origin.section {
            Section::Definitions => false,
            Section::Manifests => true,
            Section::Hooks => self.shows_hooks,
        };
        is_shown && !object.name().is_empty() && object.expr_at("/metadata/name").is_none()
    }

    /// Leaves to Helm each Secret that it keeps by itself, and all that shares a generated value with one.
    pub fn leave_to_helm(self, subject: &mut Subject<'_>, is_looked_up: impl Fn(&Object) -> bool) {
        let (release, mut steps) = (subject.release, BTreeSet::new());
        for object in
            release.objects.iter().filter(|object| !object.is_secret() && !object.generated.is_empty())
        {
            // A hook is made anew at each upgrade, so one that has to be a hook must bring its CA along.
            let can_strip = self.can_apply_server_side
                && self.can_patch(object)
                && !object.is_hook()
                && !blocks_install(subject, object);
            let stay =
                object.generated.iter().filter(|(pointer, _)| !(can_strip && pointer.ends_with("/caBundle")));
            steps.extend(stay.flat_map(|(_, expr)| expr.steps_shown(&release.steps).unwrap_or_default()));
        }
        let steps_of = |secret: &Object| {
            BTreeSet::from_iter(secret.generated.iter().flat_map(|(_, expr)| expr.steps(&release.steps)))
        };
        let stays = |secret: &Object| {
            let keys = release.keys_of(secret);
            let is_wiped = !keys.is_empty() && keys.iter().all(|key| key.class == Class::Empty);
            let is_made_once =
                secret.is_hook() && secret.hooks().iter().all(|event| event.ends_with("-install"));
            !(is_wiped || keys.iter().any(|key| key.expr.is_some()))
                || is_made_once
                || is_looked_up(secret)
                || !self.can_patch(secret)
        };
        let mut left = BTreeSet::new();
        loop {
            let more = release.secrets().filter(|(index, secret)| {
                !left.contains(index) && (stays(secret) || !steps_of(secret).is_disjoint(&steps))
            });
            let more: Vec<_> = more.collect();
            if more.is_empty() {
                subject.withheld.retain(|withheld| !left.contains(&withheld.index));
                subject.steps_left_to_helm = steps;
                return;
            }
            steps.extend(more.iter().flat_map(|(_, secret)| steps_of(secret)));
            left.extend(more.iter().map(|(index, _)| *index));
        }
    }
}
