//! All tests, in one binary. Those that need Helm or a cluster are ignored unless asked for.

mod charts;
mod conformance;
mod errors;
mod failures;
mod generated;
mod helm;
mod ordering;
mod parts;
mod properties;
mod rules;
mod streams;
mod support;
