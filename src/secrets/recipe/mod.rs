//! What a release needs in the cluster beyond its manifests, as data: a render writes it, bootstrap and the gate follow it.

mod draw;
mod expr;
mod format;
mod generator;
mod stored;
mod values;

pub use draw::{Draw, Pairing};
pub use expr::{Expr, Part, Step};
pub use format::{
    Bundle, Call, Caller, CallerKind, Class, Footprint, Key, ObjectName, Recipe, STATE_SUFFIX, SecretRecipe,
    Service, state_name,
};
pub use generator::Generator;
pub use values::{NoValue, Values};
