//! All tests, in one binary. Those that need Helm or a cluster are ignored unless asked for.

mod charts;
mod cluster;
mod conformance;
mod delivery;
mod diff;
mod errors;
mod failures;
mod folders;
mod generated;
mod helm;
mod helm_flags;
mod jinja;
mod kinds;
mod ordering;
mod parts;
mod properties;
mod remote;
mod rules;
mod streams;
mod support;
mod yaml_shortcut;
