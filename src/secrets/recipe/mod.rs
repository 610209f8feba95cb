//! What a release needs in the cluster beyond its manifests, as data: a render writes it, bootstrap and the gate follow it.

mod expr;
mod format;
mod generator;
mod values;

pub use expr::{Expr, Part, Step};
pub use format::{
    Bundle, Call, Caller, CallerKind, Class, Footprint, Key, Recipe, Reference, SecretRecipe, Service,
};
pub use generator::Generator;
pub use values::{Lack, Values};
