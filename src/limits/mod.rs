//! The bounds past which input is refused. They count work, so the same input passes or fails on every machine.
//! `docs/guarantees.md` lists them for users.

mod budget;
mod limit;

pub use budget::{Budget, check, hold, release, room, spend, steps_left, tally};
pub use limit::{Limit, check_factor};

/// The work of one evaluation. A step is about what one call of a cheap template function takes.
pub const STEPS: Limit = Limit::count(50_000_000, "steps");
/// The memory that one evaluation holds at once.
pub const MEMORY: Limit = Limit::mebibytes(640);
/// One string.
pub const TEXT_BYTES: Limit = Limit::mebibytes(128);
/// The length of a list that a function makes, and the nodes in a value that it walks.
pub const ITEMS: Limit = Limit::count(2_000_000, "items");
/// Nesting in YAML, in a template's blocks and in a value.
pub const NESTING: Limit = Limit::levels(500);
/// Nested `include`, `template` and `tpl` calls.
pub const CALL_DEPTH: Limit = Limit::levels(1000);
/// What the aliases of one YAML document may expand to.
pub const ALIAS_NODES: Limit = Limit::count(500_000, "nodes");
pub const ALIAS_BYTES: Limit = Limit::mebibytes(32);
/// Helm's own limits on one archive, and on each file of a chart.
pub const CHART_BYTES: Limit = Limit::mebibytes(100);
pub const CHART_FILE_BYTES: Limit = Limit::mebibytes(5);
pub const CHART_FILES: Limit = Limit::count(100_000, "files");
/// Subcharts within subcharts, and folders within folders.
pub const CHART_DEPTH: Limit = Limit::levels(32);
/// Subcharts in all, once aliases are expanded.
pub const SUBCHARTS: Limit = Limit::count(2000, "subcharts");
/// The releases of a fleet, and Applications or Kustomizations that declare one another.
pub const RELEASES: Limit = Limit::count(100_000, "releases");
pub const FLEET_DEPTH: Limit = Limit::levels(32);
/// A repository's index, or any other download.
pub const DOWNLOAD_BYTES: Limit = Limit::mebibytes(200);
/// Bases and components within each other.
pub const KUSTOMIZATION_DEPTH: Limit = Limit::levels(64);
/// The files of a remote base's repository, the repository with its submodules, and the wait for one Git command.
pub const REPOSITORY_BYTES: Limit = Limit::mebibytes(2048);
pub const SUBMODULES: Limit = Limit::count(100, "repositories");
pub const GIT_SECONDS: Limit = Limit::count(300, "seconds");
/// A file of manifests, values or settings.
pub const FILE_BYTES: Limit = Limit::mebibytes(256);
/// A clock for the library that checks values against a schema, whose work cannot be counted.
pub const SCHEMA_SECONDS: Limit = Limit::count(60, "seconds");

/// The stack that `NESTING` levels of any parser fit in. Unless that limit is raised, a main thread has as much.
pub fn stack_bytes() -> usize {
    let level = if cfg!(debug_assertions) { 64 << 10 } else { 16 << 10 };
    NESTING.get() * level
}
