//! One release, with all that was said about it merged and every default filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{AnswerSource, Draft, Overrides};
use crate::diff::{Ignore, Removal};
use crate::engine::{Controller, Target};
use crate::fetch::RemoteOptions;
use crate::kustomize::{self, SecretNames};
use crate::manifest::Object;
use crate::rules::{Exception, Level, Policy};
use crate::secrets::credential::Declared;
use crate::secrets::delivery::{Destination, JobImage, Routes, SecretPolicy};
use crate::secrets::names::{self, SecretValue};
use crate::secrets::seal;
use crate::source::{Cluster, Helm, Request};

#[derive(Clone)]
pub struct ReleaseSpec {
    /// Names its snapshots and its output folder.
    pub id: String,
    /// Where nobody gave one, the pipeline takes that of the environment or the cluster's context.
    pub namespace: Option<String>,
    /// The kubeconfig's context, where the settings name one.
    pub context: Option<String>,
    pub input: Input,
    /// What becomes of an object that leaves it.
    pub removal: Removal,
    /// The pipeline fills in its namespace, its logins and what the cluster tells.
    pub request: Request,
    pub capabilities: Option<AnswerSource>,
    pub lookup: Option<AnswerSource>,
    pub target: Target,
    pub policy: Policy,
    pub sealing: seal::Options,
    pub lint: LintSettings,
    pub ignore_differences: Vec<Ignore>,
    /// Whether snapshots also cover the chart's `ci/*-values.yaml`.
    pub has_ci_snapshots: bool,
    /// The `spec` of its HelmRelease.
    pub helm_release: Option<Json>,
    /// The namespace of the HelmRelease itself, which need not be the release's.
    pub helm_release_namespace: Option<String>,
}

/// Where a release's objects come from.
#[derive(Clone)]
pub enum Input {
    /// The request's source.
    Source,
    /// What Helm or Kustomize handed over, or what a fleet has built.
    Manifests(Vec<Arc<Object>>),
    /// The files of an Argo CD directory source.
    Files(Vec<PathBuf>),
    /// The release does not exist on this side of a comparison.
    Absent,
}

impl Input {
    pub fn of(objects: Vec<Object>) -> Self {
        Input::Manifests(objects.into_iter().map(Arc::new).collect())
    }
}

#[derive(Clone)]
pub struct LintSettings {
    pub levels: BTreeMap<String, Level>,
    pub exceptions: Vec<Exception>,
    /// Files or folders of CRDs to check custom resources against.
    pub crds: Vec<PathBuf>,
    /// Unless it is told not to, lint reads a chart's `crds/` folder for every target.
    pub reads_chart_crds: bool,
}

fn is_on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

/// A release's own entry comes after that of the defaults, and replaces it.
fn last_for_each_path(mut values: Vec<SecretValue>) -> Vec<SecretValue> {
    let mut paths = BTreeSet::new();
    values.reverse();
    values.retain(|value| paths.insert(value.path.clone()));
    values.reverse();
    values
}

impl From<Draft> for ReleaseSpec {
    fn from(draft: Draft) -> Self {
        let id = draft.overrides.id();
        // Each field is named, so that a new one does not compile until it has an effect.
        let Overrides {
            id: _,
            application: _,
            helm_release: _,
            flux: _,
            var: _,
            clusters: _,
            values: _,
            values_object: _,
            set: _,
            set_string: _,
            set_file: _,
            set_json: _,
            set_literal: _,
            patches: _,
            name,
            source,
            namespace,
            context,
            helm_version,
            capabilities,
            lookup,
            kube_version,
            api_versions,
            include_crds,
            skip_crds,
            no_hooks,
            skip_tests,
            is_upgrade,
            skip_schema_validation,
            load_restrictor,
            target,
            render_sensitive,
            optional_volumes,
            secret_values,
            public_values,
            harmless,
            defer_conversion,
            job_image,
            job,
            bootstrap,
            no_roll,
            seal,
            age,
            seal_cert,
            set_secret,
            generate,
            keep,
            public_chart,
            repo,
            version,
            dependency_update,
            pass_credentials,
            plain_http,
            secrets,
            rules,
            ignore,
            ignore_differences,
            crds,
            ci_values,
        } = draft.overrides;
        let target = target.unwrap_or_default();
        let mut remote = RemoteOptions::default();
        remote.repo = repo;
        remote.version = version;
        remote.dependency_update = is_on(dependency_update);
        remote.pass_credentials = is_on(pass_credentials);
        remote.plain_http = is_on(plain_http);
        let set_secret = last_for_each_path(set_secret);
        let made = names::made_values(&generate, &set_secret);
        let routes = Routes {
            destination: if is_on(render_sensitive) { Destination::Cluster } else { Destination::Git },
            job_image: job_image.filter(|image| !image.is_empty()).map_or(JobImage::Missing, JobImage::Given),
            is_manual: bootstrap.is_some(),
            pruned_by: target.prunes().then(|| target.name()),
            secrets: secrets.into_iter().chain(keep.into_iter().map(SecretPolicy::keeping)).collect(),
            seal,
            borrowed: set_secret,
            is_chart_public: public_chart,
            ..Routes::default()
        };
        Self {
            id,
            namespace: namespace.filter(|given| !given.is_empty()),
            context,
            input: draft.input.unwrap_or(Input::Source),
            removal: draft.removal.unwrap_or_default(),
            capabilities,
            lookup,
            target,
            policy: Policy {
                routes,
                optional_volumes: optional_volumes.unwrap_or_default(),
                harmless,
                job,
                applier: target,
                defer_conversion: is_on(defer_conversion),
                leaves_workloads: is_on(no_roll),
                ..Policy::default()
            },
            sealing: seal::Options { age, certificate: seal_cert, ..seal::Options::default() },
            lint: LintSettings {
                levels: rules,
                exceptions: ignore,
                crds,
                reads_chart_crds: !is_on(skip_crds),
            },
            ignore_differences,
            has_ci_snapshots: ci_values.unwrap_or(draft.layers.is_empty()),
            helm_release: draft.helm_release,
            helm_release_namespace: draft.helm_release_namespace,
            request: Request {
                name: name.unwrap_or_else(|| "release-name".to_owned()),
                source: source.unwrap_or_default(),
                values: draft.layers,
                made,
                drops_defaults: is_on(draft.drops_defaults),
                credentials: Declared { secret: secret_values, public: public_values, texts: Vec::new() },
                patches: draft.patches,
                leaves_dependencies: is_on(draft.leaves_dependencies),
                kustomize: kustomize::Options {
                    restrictor: load_restrictor.unwrap_or_default(),
                    secret_names: if is_on(render_sensitive) {
                        SecretNames::Hashed
                    } else {
                        SecretNames::Blind
                    },
                    kustomization: draft.kustomization,
                    ..kustomize::Options::default()
                },
                cluster: Cluster { kube_version, api_versions, is_complete: false },
                helm: helm_version.unwrap_or_default(),
                remote,
                is_upgrade: is_on(is_upgrade),
                include_crds: is_on(include_crds) || (target.includes_crds() && !is_on(skip_crds)),
                no_hooks: is_on(no_hooks),
                skip_tests: is_on(skip_tests),
                skip_schema_validation: is_on(skip_schema_validation),
                ..Request::default()
            },
        }
    }
}

impl ReleaseSpec {
    /// The same release on the side of a comparison where it does not exist.
    pub fn absent(&self) -> Self {
        Self { input: Input::Absent, ..self.clone() }
    }

    /// No sync applies a chart's tests.
    pub fn without_tests(mut self) -> Self {
        self.request.skip_tests = true;
        self
    }

    /// The release as Flux's helm-controller installs it.
    pub fn under_controller(mut self, controller: Controller) -> Self {
        self.target = Target::Helm;
        self.request.helm = if controller.has_helm_4 { Helm::V4 } else { Helm::V3 };
        self.policy.applier = Target::Helm;
        self.policy.defer_conversion = false;
        self.policy.routes.destination = Destination::HelmRelease;
        self.policy.routes.seal = None;
        self.policy.routes.pruned_by = Some(Target::Helm.name());
        self
    }

    /// Helm 3 installs a post-renderer's output in the order in which it gets it, and takes no hook from it. A Job
    /// would start only after Helm has deleted the Secret that it is to protect.
    pub fn post_rendered_by_helm_3(mut self) -> Self {
        if self.target == Target::Helm {
            self.target = Target::Kubectl;
            self.policy.routes.job_image =
                JobImage::Useless("Helm 3 takes no hook from a post-renderer, so no Job can deliver it");
        }
        self
    }
}

impl RemoteOptions {
    /// The command line's logins and TLS settings, with what one release says about its chart.
    pub fn for_release(&self, release: &Self) -> Self {
        let mut options = self.clone();
        options.repo.clone_from(&release.repo);
        options.version.clone_from(&release.version);
        options.dependency_update = release.dependency_update;
        options.pass_credentials = release.pass_credentials;
        options.plain_http = release.plain_http;
        options
    }
}
