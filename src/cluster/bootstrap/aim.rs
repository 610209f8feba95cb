//! What a run is to do.

use crate::cluster::state::{Author, Version};
use crate::secrets::recipe::Recipe;

pub enum Aim {
    /// Follow the recipe as a Job. Its input is Git, so it follows the values as Helm would.
    Job,
    /// Follow the recipe as a command, whose input is typed by hand.
    Command(Consent),
    /// Mark what is live against pruning, and create nothing.
    Protect,
    Renew,
    Rotate(Rotation),
    /// Put back an earlier value.
    Restore(KeyAddress, Version),
    /// Only complete what an earlier run has begun.
    Finish,
}

/// The changes that the user has agreed to.
#[derive(Clone, Default)]
pub struct Consent {
    /// Each is `SECRET/KEY`, or `CRD/conversion`.
    pub overwrite: Vec<String>,
    /// `--yes`: the user agrees to every change of a key that bootstrap wrote.
    pub is_general: bool,
}

#[derive(Clone)]
pub struct KeyAddress {
    pub namespace: String,
    pub secret: String,
    pub key: String,
}

pub struct Rotation {
    pub key: KeyAddress,
    /// The value to leave behind. A round that finds another has nothing to rotate, so a retry is safe.
    pub from: Vec<u8>,
    pub includes_authority: bool,
}

impl std::fmt::Display for KeyAddress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.secret, self.key)
    }
}

impl Aim {
    /// Whether the recipe comes from the chart. Otherwise it comes from the state, which anyone who writes Secrets
    /// can edit, and only objects that carry the release's mark are touched.
    pub fn has_chart(&self) -> bool {
        matches!(self, Aim::Job | Aim::Command(_) | Aim::Protect)
    }

    /// Whether keys are brought in line with the chart's values.
    pub fn follows_values(&self) -> bool {
        matches!(self, Aim::Job | Aim::Command(_))
    }

    /// Whether a person has asked for one key to change.
    pub fn is_for_one_key(&self) -> bool {
        matches!(self, Aim::Rotate(_) | Aim::Restore(..))
    }

    /// Whether `--overwrite` names a key or a conversion.
    pub fn names(&self, label: &str) -> bool {
        matches!(self, Aim::Command(consent) if consent.overwrite.iter().any(|named| named == label))
    }

    /// Whether a change that wrong values would also cause may be made.
    pub fn allows(&self, label: &str) -> bool {
        match self {
            Aim::Command(consent) => consent.is_general || self.names(label),
            _ => true,
        }
    }

    pub fn writer(&self) -> Author {
        match self {
            Aim::Job => Author::Job,
            Aim::Command(_) | Aim::Protect | Aim::Finish => Author::Bootstrap,
            Aim::Renew => Author::Renew,
            Aim::Rotate(_) => Author::Rotate,
            Aim::Restore(..) => Author::Restore,
        }
    }
}

/// The refusal of a change that wrong values would also cause.
pub fn needs_consent(change: &str, label: &str) -> String {
    format!("{change}; if that is meant, add --overwrite {label}, or --yes for all such changes")
}

/// Whether `--overwrite` can mean something in a recipe. A key may be one that the release has dropped.
pub fn could_name(recipe: &Recipe, label: &str) -> bool {
    label.split_once('/').is_some_and(|(object, part)| {
        recipe.delivered().any(|secret| secret.name == object)
            || (part == "conversion" && recipe.callers.iter().any(|caller| caller.name == object))
    })
}
