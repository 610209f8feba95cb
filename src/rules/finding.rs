//! What a rule finds, and what a render does about it.

use json_patch::PatchOperation;
use serde::{Deserialize, Serialize};

use crate::error::Place;

#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Not reported.
    Off,
    Note,
    /// Fails under `--strict`.
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["off", "note", "warning", "error"][self as usize]
    }
}

pub struct Finding {
    /// The index of the object in the release.
    pub object: usize,
    /// Whether that object is in the previous version of the release instead.
    pub is_in_previous: bool,
    pub pointer: String,
    /// To follow the object's name. It never quotes what could be a Secret's content.
    pub message: String,
    /// Overrides the rule's level.
    pub level: Option<Level>,
    /// What a render's summary adds to the object's name, if it names the object at all.
    pub brief: Option<String>,
    pub fix: Fix,
    /// What a refusal tells the user to do.
    pub notes: Vec<String>,
    /// Whether `--harmless` would lift the refusal.
    pub may_be_harmless: bool,
    /// For a finding in a kustomization, which is no object of the release. Its message is then a whole sentence.
    pub place: Option<Box<Place>>,
}

impl Finding {
    pub(super) fn new(object: usize, pointer: impl Into<String>, message: impl Into<String>) -> Self {
        let (pointer, message) = (pointer.into(), message.into());
        Self {
            object,
            is_in_previous: false,
            pointer,
            message,
            level: None,
            brief: Some(String::new()),
            fix: Fix::None,
            notes: Vec::new(),
            may_be_harmless: false,
            place: None,
        }
    }

    pub(super) fn fixed_by(self, fix: Fix) -> Self {
        Self { fix, ..self }
    }

    pub(super) fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(super) fn offering_harmless(self) -> Self {
        Self { may_be_harmless: true, ..self }
    }

    pub(super) fn at_level(self, level: Level) -> Self {
        Self { level: Some(level), ..self }
    }

    pub(super) fn briefly(self, brief: impl Into<String>) -> Self {
        Self { brief: Some(brief.into()), ..self }
    }

    /// Leaves it out of a render's summary.
    pub(super) fn untold(self) -> Self {
        Self { brief: None, ..self }
    }

    pub(super) fn in_previous(self) -> Self {
        Self { is_in_previous: true, ..self }
    }
}

pub enum Fix {
    /// Only the chart's author can mend it.
    None,
    Patch(Vec<PatchOperation>),
    /// Leave this Secret out, for bootstrap to deliver.
    Withhold,
    Drop,
    Move(Stage),
    Mark(Mark),
    /// Print nothing at all.
    Refuse,
}

/// What the applier is told about an object, in its own annotations.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// Never prune it.
    Keep,
    ServerSide,
    /// Delete and create it at each sync.
    Replace,
}

/// When an object is applied, relative to the webhooks of its release.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Stage {
    /// What produces a Secret that the bootstrap Job reads.
    Sources,
    Bootstrap,
    /// The Jobs that run bootstrap again where the engine would run no hook.
    Repair,
    /// A SealedSecret.
    Sealed,
    Install,
    /// A webhook configuration that its backend may need in order to start.
    WithBackend,
    Webhooks,
    Gate,
    Intercepted,
    /// A webhook configuration whose CA comes only after the install.
    LateWebhooks,
}
