//! The bounds past which input is refused. `docs/guarantees.md` lists them for users.

const MIB: usize = 1 << 20;

/// Levels of nesting in YAML, in a template's blocks and in a value.
pub const NESTING: usize = 500;
/// Nodes and bytes that the aliases of one YAML document may expand to.
pub const ALIAS_NODES: usize = 500_000;
pub const ALIAS_BYTES: usize = 32 * MIB;
/// Nested `include`, `template` and `tpl` calls.
pub const CALL_DEPTH: usize = 1000;
/// Actions, function calls and loop turns in one evaluation of a release.
pub const STEPS: usize = 20_000_000;
/// The size of one string, and of one template's output.
pub const TEXT_BYTES: usize = 64 * MIB;
/// The bytes that all functions of one evaluation may return together.
pub const ALLOCATED_BYTES: usize = 384 * MIB;
/// The length of a list that a function makes, and the nodes in a value that it walks.
pub const ITEMS: usize = 2_000_000;
/// Helm's own limits on a chart and on each of its files.
pub const CHART_BYTES: usize = 100 * MIB;
pub const CHART_FILE_BYTES: usize = 5 * MIB;
pub const CHART_FILES: usize = 100_000;
/// A repository's index, or any other download.
pub const DOWNLOAD_BYTES: u64 = 200 << 20;
/// Subcharts within subcharts, and subcharts in all once aliases are expanded.
pub const CHART_DEPTH: usize = 32;
pub const SUBCHARTS: usize = 2000;
/// The stack of a thread that renders: room for `CALL_DEPTH` calls in a debug build.
pub const STACK_BYTES: usize = 512 * MIB;
/// One evaluation of a chart or a package. A debug build is that much slower.
pub const EVALUATION_TIME: std::time::Duration =
    std::time::Duration::from_millis(if cfg!(debug_assertions) { 30_000 } else { 1400 });
pub const EVALUATION_BYTES: usize = 320 * MIB;
/// A stream gets those two again for each time this much text.
pub const STREAM_BYTES_PER_SHARE: usize = 8 * MIB;
/// A file of manifests, values or settings.
pub const FILE_BYTES: u64 = 256 << 20;
