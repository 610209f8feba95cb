//! Reading and writing YAML as Helm and Kubernetes do: YAML 1.1 scalars, go-yaml's layout.

mod edit;
mod node;
mod read;
mod scalar;
mod shortcut;
mod split;
mod write;

pub use edit::patch_text;
pub use node::{Entry, Node, Spelling};
pub use read::{Document, Error, Reader, read_first};
pub use scalar::{format_float, is_timestamp, parse_go_int, resolve};
pub use split::{Chunk, after_spaces, block_length, split_documents};
pub use write::{Layout, sort_keys, write, write_json};
