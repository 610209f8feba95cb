//! Flux's stages, and the names of their folders and Kustomizations.

use crate::engine::{Placed, fitted};
use crate::manifest::{Phase, Section};
use crate::rules::Stage;

/// In the order in which they are applied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StageKind {
    Definitions,
    Sources,
    Bootstrap,
    Sealed,
    PreInstall,
    Install,
    Webhooks,
    Gate,
    Intercepted,
    LateWebhooks,
    PostInstall,
    /// Records in the cluster that all the others have passed.
    Installed,
}

/// Whether a stage's objects are applied at every reconciliation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cadence {
    Always,
    /// They are Jobs for only the install, or only upgrades.
    Switched,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FluxStage {
    pub kind: StageKind,
    /// The weight of its hooks, which orders the stages of one kind.
    pub weight: i64,
    pub cadence: Cadence,
}

const FOLDERS: [(&str, StageKind, Cadence); 14] = [
    ("definitions", StageKind::Definitions, Cadence::Always),
    ("sources", StageKind::Sources, Cadence::Always),
    ("bootstrap", StageKind::Bootstrap, Cadence::Always),
    ("sealed", StageKind::Sealed, Cadence::Always),
    ("pre-install", StageKind::PreInstall, Cadence::Always),
    ("pre-hook", StageKind::PreInstall, Cadence::Switched),
    ("install", StageKind::Install, Cadence::Always),
    ("webhooks", StageKind::Webhooks, Cadence::Always),
    ("gate", StageKind::Gate, Cadence::Always),
    ("intercepted", StageKind::Intercepted, Cadence::Always),
    ("late-webhooks", StageKind::LateWebhooks, Cadence::Always),
    ("post-install", StageKind::PostInstall, Cadence::Always),
    ("post-hook", StageKind::PostInstall, Cadence::Switched),
    ("installed", StageKind::Installed, Cadence::Always),
];

impl From<StageKind> for FluxStage {
    fn from(kind: StageKind) -> Self {
        Self { kind, weight: 0, cadence: Cadence::Always }
    }
}

impl FluxStage {
    /// `backends` is the last stage that holds a backend of a webhook configuration.
    pub fn of(placed: &Placed, backends: Option<Self>) -> Self {
        let object = &placed.object;
        if object.is("Namespace") || object.origin.section == Section::Definitions {
            return StageKind::Definitions.into();
        }
        match placed.stage {
            Stage::Sources => StageKind::Sources.into(),
            Stage::Sealed => StageKind::Sealed.into(),
            Stage::Bootstrap | Stage::Repair => StageKind::Bootstrap.into(),
            Stage::Install => Self::of_phase(object.phase(), object.wave(), Cadence::Always),
            Stage::WithBackend => backends.unwrap_or(StageKind::Install.into()),
            Stage::Webhooks => {
                let after_backends = backends.map(|stage| Self { weight: stage.weight + 1, ..stage });
                after_backends.into_iter().fold(StageKind::Webhooks.into(), Self::max)
            }
            Stage::Gate => StageKind::Gate.into(),
            Stage::Intercepted => StageKind::Intercepted.into(),
            Stage::LateWebhooks => StageKind::LateWebhooks.into(),
        }
    }

    pub fn of_phase(phase: Phase, weight: i64, cadence: Cadence) -> Self {
        match phase {
            Phase::Before => Self { kind: StageKind::PreInstall, weight, cadence },
            Phase::After => Self { kind: StageKind::PostInstall, weight, cadence },
            Phase::Main | Phase::Never => StageKind::Install.into(),
        }
    }

    pub fn folder(self) -> String {
        let known = FOLDERS.iter().find(|(_, kind, cadence)| (*kind, *cadence) == (self.kind, self.cadence));
        let (name, ..) = known.expect("only the stages of hooks are switched");
        match self.weight {
            0 => (*name).to_owned(),
            weight => format!("{name}-{}", weight.to_string().replace('-', "minus")),
        }
    }

    pub fn parse(folder: &str) -> Option<Self> {
        FOLDERS.iter().find_map(|(name, kind, cadence)| {
            let weight = match folder.strip_prefix(name)? {
                "" => 0,
                weight => weight.strip_prefix('-')?.replace("minus", "-").parse().ok()?,
            };
            Some(Self { kind: *kind, weight, cadence: *cadence })
        })
    }

    /// The name of its Kustomization, which becomes a label's value.
    pub fn name(self, home: &str, release: &str) -> String {
        fitted(&(name_prefix(home, release) + &self.folder()), 63)
    }
}

fn name_prefix(home: &str, release: &str) -> String {
    fitted(&format!("{home}-{release}"), 38) + "-"
}

/// Whether a Kustomization's name is that of one of a release's stages.
pub fn is_stage_of(name: &str, home: &str, release: &str) -> bool {
    name.strip_prefix(&name_prefix(home, release)).and_then(FluxStage::parse).is_some()
}
