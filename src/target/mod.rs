//! Applies the rules' fixes, and spells the stages for the tool that will apply the result.

mod argocd;

use std::collections::BTreeSet;

use crate::error::Result;
use crate::manifest::{Object, Release};
use crate::rules::{Finding, Fix, Rule, Stage, needed_by_backends};

#[derive(Clone, Copy, Default, PartialEq, Debug, clap::ValueEnum)]
pub enum Target {
    /// Document order, with webhook configurations last
    #[default]
    Kubectl,
    /// Sync waves
    Argocd,
}

impl Target {
    pub fn name(self) -> &'static str {
        match self {
            Target::Kubectl => "kubectl",
            Target::Argocd => "Argo CD",
        }
    }

    pub fn ignores_hooks(self) -> bool {
        self == Target::Kubectl
    }

    /// Whether it deletes a live object that leaves the render.
    pub fn prunes(self) -> bool {
        self != Target::Kubectl
    }

    pub fn includes_crds(self) -> bool {
        self == Target::Argocd
    }
}

/// An object that will be printed.
pub struct Placed {
    pub object: Object,
    pub stage: Stage,
    /// Its index in the release.
    pub index: usize,
    /// Whether a webhook's backend may need it in order to become ready.
    pub is_needed: bool,
    /// For a webhook configuration, the indices of its backends.
    pub backends: BTreeSet<usize>,
    /// Whether the target put it somewhere else than the source had it.
    pub moved: bool,
}

/// The objects that remain once the fixes are applied, in the order in which they are printed.
pub fn arrange(release: Release, findings: &[(&Rule, Finding)], target: Target) -> Result<Vec<Placed>> {
    let mut fixes = vec![Vec::new(); release.objects.len()];
    findings.iter().for_each(|(_, finding)| fixes[finding.object].push(&finding.fix));
    let has_stages = findings.iter().any(|(_, finding)| matches!(finding.fix, Fix::Move(_)));
    let needed = if has_stages { needed_by_backends(&release) } else { BTreeSet::new() };
    let backends_of =
        |object: &Object| object.clients().iter().flat_map(|client| release.backends_of(client)).collect();
    let backends: Vec<BTreeSet<usize>> = release.objects.iter().map(backends_of).collect();
    let mut placed = Vec::new();
    for (index, ((mut object, fixes), backends)) in
        release.objects.into_iter().zip(fixes).zip(backends).enumerate()
    {
        let (mut stage, mut patch) = (Some(Stage::Install), Vec::new());
        for fix in fixes {
            match fix {
                Fix::Withhold | Fix::Drop | Fix::Refuse => stage = None,
                Fix::Move(later) => stage = stage.and(Some(*later)),
                Fix::Patch(operations) => patch.extend_from_slice(operations),
                Fix::None => {}
            }
        }
        if let Some(stage) = stage {
            object.patch(&patch)?;
            placed.push(Placed {
                object,
                stage,
                index,
                is_needed: needed.contains(&index),
                backends,
                moved: false,
            });
        }
    }
    match target {
        Target::Kubectl => put_webhooks_last(&mut placed),
        Target::Argocd => argocd::assign_waves(&mut placed)?,
    }
    Ok(placed)
}

fn put_webhooks_last(placed: &mut [Placed]) {
    let last_other = placed.iter().rposition(|placed| !placed.object.is_webhook_configuration()).unwrap_or(0);
    placed[..last_other]
        .iter_mut()
        .for_each(|placed| placed.moved = placed.object.is_webhook_configuration());
    placed.sort_by_key(|placed| placed.object.is_webhook_configuration());
}
