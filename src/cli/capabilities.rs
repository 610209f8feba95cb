//! `trueup capabilities`.

use super::{Failure, print};
use crate::cluster::{self, Api, Connection};
use crate::source::Cluster;

pub const EXAMPLES: &str = "Examples:
  trueup capabilities > production.yaml
  trueup render app ./chart --capabilities production.yaml";

pub fn run(connection: &Connection) -> Result<(), Failure> {
    let (kube_version, api_versions) = cluster::capabilities(&Api::connect(connection)?)?;
    Ok(print(&Cluster::actual(kube_version, api_versions).to_file())?)
}
