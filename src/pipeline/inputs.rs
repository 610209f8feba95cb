//! Gathers what a render reads besides its source: the cluster, if it is asked for, and the environment.

use std::io::{IsTerminal, Read};
use std::rc::Rc;

use jiff::Timestamp;

use super::{Purpose, encrypted};
use crate::cluster::{self, Api, Connection};
use crate::error::{Error, Failure, Result};
use crate::fetch::{RemoteOptions, confine};
use crate::fleet::Shape;
use crate::fleet::argocd::directory;
use crate::manifest::Release;
use crate::rewrite;
use crate::secrets::delivery::Destination;
use crate::secrets::sops::WithoutKey;
use crate::settings::{AnswerSource, Input, ReleaseSpec};
use crate::source::{self, Cluster, Following, World};

/// What a command line says for all of its releases.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub connection: &'a Connection,
    pub remote: &'a RemoteOptions,
    pub cluster_use: ClusterUse,
    /// Whether a chart is told of the cluster by the cluster itself, unless its settings name a file.
    pub asks_cluster: bool,
    pub resolves_hosts: bool,
    pub is_quiet: bool,
    pub shape: Shape,
    pub words: &'a (dyn Words + Sync),
}

/// What a command itself needs a cluster for.
#[derive(Clone, Copy, PartialEq)]
pub enum ClusterUse {
    None,
    Connection,
    /// To print each caBundle as it is live.
    LiveBundles,
}

pub trait Words {
    /// The arguments that give another command the same release and cluster.
    fn naming(&self, spec: &ReleaseSpec, shape: Shape) -> Vec<String>;
}

/// For a release that no command line of ours describes.
impl<const N: usize> Words for [&str; N] {
    fn naming(&self, _: &ReleaseSpec, _: Shape) -> Vec<String> {
        self.iter().map(ToString::to_string).collect()
    }
}

pub struct Inputs {
    pub world: World,
    api: Option<Rc<Api>>,
}

impl Inputs {
    /// Completes the release's request with what it finds.
    pub fn gather(spec: &mut ReleaseSpec, invocation: &Invocation<'_>, purpose: Purpose<'_>) -> Result<Self> {
        let default = invocation.asks_cluster.then_some(&AnswerSource::Cluster);
        let (capabilities, lookup) =
            (spec.capabilities.as_ref().or(default), spec.lookup.as_ref().or(default));
        let mut inputs = Self { world: World::default(), api: None };
        if invocation.cluster_use != ClusterUse::None
            || [capabilities, lookup].contains(&Some(&AnswerSource::Cluster))
        {
            if confine::is_confined() {
                return Err("a render in Argo CD may not reach the cluster".into());
            }
            inputs.api =
                Some(Rc::new(Api::connect(&invocation.connection.for_context(spec.context.as_deref())?)?));
        }
        let request = &mut spec.request;
        let of_context = || inputs.api.as_ref().map(|api| api.namespace.clone());
        request.namespace = spec
            .namespace
            .clone()
            .or_else(|| source::kustomization::own_namespace(request))
            .or_else(home_namespace)
            .or_else(of_context)
            .unwrap_or("default".to_owned());
        request.remote = invocation.remote.for_release(&request.remote);
        request.following = match (spec.policy.routes.destination, purpose) {
            (Destination::Git, _) => Following::ToConceal,
            (Destination::Cluster, Purpose::Review | Purpose::AsPrinted) => Following::ToMask,
            _ => Following::Not,
        };
        request.is_last = invocation.shape == Shape::Single;
        if let Some(source) = capabilities {
            request.cluster = request.cluster.clone().over(inputs.capabilities(source)?);
        }
        if let Purpose::Lint { .. } = purpose {
            request.include_crds |= spec.lint.reads_chart_crds;
            let version = request.cluster.kube_version(request.helm)?.normalized;
            spec.policy.kube_minor =
                version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default();
            request.cluster.assume_served(spec.policy.kube_minor);
        }
        inputs.world.answers = match lookup {
            Some(AnswerSource::Cluster) => {
                let api = inputs.api()?;
                Some(Box::new(move |query| cluster::lookup(&api, query)))
            }
            Some(AnswerSource::File(file)) => {
                Some(source::answers_from(source::read_rendered(file)?, &request.namespace))
            }
            None => None,
        };
        if purpose.is_for_reading() {
            inputs.world.decrypted.without_key = WithoutKey::UsePlaceholders;
        }
        inputs.world.now = source_date()?;
        inputs.world.resolves_hosts = invocation.resolves_hosts;
        if !invocation.is_quiet && invocation.shape == Shape::Single && std::io::stderr().is_terminal() {
            inputs.world.downloads.progress = Some(progress_bar);
        }
        Ok(inputs)
    }

    fn capabilities(&self, source: &AnswerSource) -> Result<Cluster> {
        match source {
            AnswerSource::File(file) => Cluster::from_file(file),
            AnswerSource::Cluster => {
                let (kube_version, api_versions) = cluster::capabilities(&*self.api()?)?;
                Ok(Cluster::actual(kube_version, api_versions))
            }
        }
    }

    /// The release as its source has it, and then rewritten.
    pub fn load(&mut self, spec: &mut ReleaseSpec, purpose: Purpose<'_>) -> Result<Release, Failure> {
        let request = &spec.request;
        let mut release = match &mut spec.input {
            Input::Source => source::load(request, &mut self.world)
                .map_err(|error| self.world.decrypted.note().into_iter().fold(error, Error::note))?,
            Input::Manifests(objects) => {
                let objects = objects.drain(..).map(std::sync::Arc::unwrap_or_clone).collect();
                Release::new(&request.name, &request.namespace, objects)
            }
            Input::Files(files) => Release::new(&request.name, &request.namespace, directory::read(files)?),
            Input::Absent => return Ok(Release::new(&request.name, &request.namespace, Vec::new())),
        };
        let is_download = matches!(spec.input, Input::Source) && spec.request.is_remote();
        spec.policy.routes.is_chart_public.get_or_insert(is_download && !self.world.downloads.used_login);
        encrypted::settle(&mut release, spec, purpose, &mut self.world.decrypted)?;
        rewrite::apply_patches(&mut release, &spec.request.patches)?;
        release.credentials.extend(spec.request.credentials.texts.iter().cloned());
        rewrite::settle_credentials(&mut release, &spec.policy, spec.request.following)?;
        match purpose {
            Purpose::AsPrinted => rewrite::reveal(&mut release)?,
            _ => rewrite::relocate(&mut release, &spec.policy)?,
        }
        encrypted::check_no_stray(&release)?;
        Ok(release)
    }

    pub fn api(&self) -> Result<Rc<Api>> {
        Ok(self.api.clone().ok_or("there is no connection to a cluster")?)
    }
}

pub fn home_namespace() -> Option<String> {
    crate::environment::variable("HELM_NAMESPACE")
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
