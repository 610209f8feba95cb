//! Gathers what a render reads besides its source: the cluster, if it is asked for, and the environment.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::rc::Rc;

use jiff::Timestamp;

use super::release::ReleaseArguments;
use crate::cluster::{self, Api};
use crate::error::Result;
use crate::manifest::Release;
use crate::settings::Options;
use crate::source::{self, Cluster, Request, World};

pub struct Inputs {
    pub request: Request,
    pub world: World,
    api: Option<Rc<Api>>,
}

/// What a command needs a cluster for.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Connection,
    /// Its capabilities and its answers to `lookup`, unless flags say otherwise.
    Everything,
}

impl Inputs {
    pub fn gather(arguments: &ReleaseArguments, options: &Options, needs: Needs) -> Result<Self> {
        let cluster = Path::new("cluster");
        let default = (needs == Needs::Everything).then_some(cluster);
        let [capabilities, lookup] =
            [&options.capabilities, &options.lookup].map(|given| given.as_deref().or(default));
        let connects = needs != Needs::Nothing || [capabilities, lookup].contains(&Some(cluster));
        if connects && crate::fetch::confine::is_confined() {
            return Err("a render in Argo CD may not reach the cluster".into());
        }
        let api = connects.then(|| Api::connect(&arguments.connection).map(Rc::new)).transpose()?;
        let home = home_namespace().or_else(|| api.as_ref().map(|api| api.namespace.clone()));
        let mut request = options.request(home.as_deref().unwrap_or("default"), &arguments.remote)?;
        let known = match (capabilities, &api) {
            (Some(given), Some(api)) if given == cluster => {
                Some(cluster::capabilities(api).map(|(version, apis)| Cluster::actual(version, apis))?)
            }
            (file, _) => file.map(Cluster::from_file).transpose()?,
        };
        if let Some(known) = known {
            request.cluster = request.cluster.over(known);
        }
        let mut world = World::default();
        world.answers = match (lookup, api.clone()) {
            (Some(given), Some(api)) if given == cluster => {
                Some(Box::new(move |query| cluster::lookup(&api, query)))
            }
            (Some(file), _) => Some(source::answers_from(source::read_rendered(file)?, &request.namespace)),
            (None, _) => None,
        };
        world.now = source_date()?;
        world.resolves_hosts = arguments.enable_dns;
        world.downloads.progress =
            (!arguments.quiet && !options.resolved.is_listed && std::io::stderr().is_terminal())
                .then_some(progress_bar);
        Ok(Self { request, world, api })
    }

    /// With no source, a release that has nothing in it.
    pub fn load(&mut self) -> Result<Release> {
        if self.request.source.as_os_str().is_empty() {
            return Ok(Release::new(&self.request.name, &self.request.namespace, Vec::new()));
        }
        source::load(&self.request, &mut self.world)
    }

    /// The connection, where one was needed.
    pub fn api(&self) -> Result<Rc<Api>> {
        Ok(self.api.clone().ok_or("there is no connection to a cluster")?)
    }
}

pub fn home_namespace() -> Option<String> {
    std::env::var("HELM_NAMESPACE").ok().filter(|namespace| !namespace.is_empty())
}

fn source_date() -> Result<Option<Timestamp>> {
    let Some(epoch) = std::env::var_os("SOURCE_DATE_EPOCH").filter(|epoch| !epoch.is_empty()) else {
        return Ok(None);
    };
    let now = epoch.to_str().and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    Ok(Some(now.ok_or("SOURCE_DATE_EPOCH must be a number of seconds")?))
}

fn progress_bar(name: &str, length: Option<u64>, download: Box<dyn Read>) -> Box<dyn Read> {
    let bar = length.map_or_else(indicatif::ProgressBar::no_length, indicatif::ProgressBar::new);
    let style = indicatif::ProgressStyle::with_template("{bar:30} {bytes} {wide_msg}")
        .unwrap_or_else(|_| indicatif::ProgressStyle::default_bar());
    Box::new(
        bar.with_style(style)
            .with_message(crate::report::plain(name))
            .with_finish(indicatif::ProgressFinish::AndClear)
            .wrap_read(download),
    )
}
