//! Bootstrap's decisions, on a cluster that is a few maps. The cluster tier has the real one.

mod certificates;
mod draws;
mod memory;
mod takeover;
mod values;
