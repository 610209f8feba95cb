//! `trueup render`.

use std::path::{Path, PathBuf};

use super::helm_flags::HelmFlags;
use super::release::ReleaseArguments;
use super::{print, print_objects};
use crate::engine::{FluxOptions, Placed, Target};
use crate::error::{Error, Failure, Result};
use crate::fleet::{Reading, Shape};
use crate::output::{self, Folder, InTheWay};
use crate::pipeline::{self, ClusterUse, Invocation, Plan, Purpose};
use crate::settings::{Input, ReleaseSpec};
use crate::source;

pub const EXAMPLES: &str = "Examples:
  trueup render redis ./redis -n cache -f values.yaml
  trueup render redis ./redis --target argocd --job-image registry.example.com/trueup:0.1.0
  trueup render redis ./redis --target flux --bootstrap manual --output-dir apps/redis
  kustomize build . | trueup render -
  trueup render --output-dir rendered    # every release in trueup.yaml";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Write each object to a file in this folder, and not to standard output
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// Turn every rule off and print what Helm prints, Secrets included
    #[arg(long)]
    raw: bool,
    /// Read the cluster, and print each live caBundle that would otherwise be missing or cleared
    #[arg(long, conflicts_with = "raw")]
    live: bool,
    /// Encrypt every sealed Secret anew, even one that has not changed
    #[arg(long, help_heading = "Secrets")]
    reseal: bool,
    #[command(flatten)]
    release: ReleaseArguments,
    #[command(flatten)]
    flux: FluxOptions,
    #[command(flatten)]
    helm: HelmFlags,
}

/// What one release leaves to be printed.
#[derive(Default)]
struct Output {
    text: String,
    placed: Vec<Placed>,
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let flag_notes = arguments.helm.check()?;
    let fleet = arguments.release.fleet_for(if arguments.raw { Reading::Exact } else { Reading::Apply })?;
    let invocation = Invocation {
        cluster_use: if arguments.live { ClusterUse::LiveBundles } else { ClusterUse::None },
        asks_cluster: arguments.helm.uses_cluster(),
        ..arguments.release.invocation(fleet.shape)
    };
    let outputs = fleet.each(|spec| arguments.output_of(spec, &invocation)).all()?;
    for output in &outputs {
        print(&output.text)?;
        print_objects(&output.placed)?;
    }
    for output in &outputs {
        arguments.release.tell(&output.notes);
    }
    arguments.release.tell(&flag_notes);
    // The process ends here, and freeing a large release takes a while.
    std::mem::forget(outputs);
    Ok(())
}

impl Arguments {
    fn output_of(&self, spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<Output, Failure> {
        let id = spec.id.clone();
        let folder = self.output_dir.as_ref().map(|root| match invocation.shape {
            Shape::Single if self.helm.release_name => root.join(&spec.request.name),
            shape => shape.folder(root, &id),
        });
        let mut output = match self.raw {
            true => self.as_helm(spec, invocation, folder.as_deref())?,
            false => self.safely(spec, invocation, folder.as_deref())?,
        };
        if invocation.shape == Shape::List {
            output.notes.iter_mut().for_each(|line| *line = format!("{id}: {line}"));
        }
        Ok(output)
    }

    fn as_helm(
        &self,
        spec: ReleaseSpec,
        invocation: &Invocation<'_>,
        folder: Option<&Path>,
    ) -> Result<Output> {
        let helm = spec.request.helm;
        let raw = pipeline::raw(spec, invocation)?;
        let text = match folder {
            Some(path) => output::write_as_helm(&raw.printed, path, &raw.name, &raw.namespace)?,
            None if self.helm.show_only.is_empty() => raw.printed.stream(),
            None => raw.printed.only(&self.helm.show_only, helm)?,
        };
        Ok(Output { text, notes: raw.notes, ..Output::default() })
    }

    fn safely(
        &self,
        mut spec: ReleaseSpec,
        invocation: &Invocation<'_>,
        folder: Option<&Path>,
    ) -> Result<Output, Failure> {
        if spec.target == Target::Flux && folder.is_none() && matches!(spec.input, Input::Source) {
            return Err(
                Error::new("--target flux writes a folder for each stage, so it needs --output-dir").into()
            );
        }
        let mut flux = self.flux.clone();
        if let (Some(path), Shape::List) = (&mut flux.flux_path, invocation.shape) {
            *path = format!("{}/{}", path.trim_end_matches('/'), spec.id);
        }
        spec.sealing.output = folder.map(Path::to_owned);
        spec.sealing.reseals = self.reseal;
        let mut plan = pipeline::plan(spec, invocation, Purpose::Apply)?;
        if let Some(path) = folder {
            write(&plan, path, &flux)?;
            return Ok(Output { notes: plan.notes, ..Output::default() });
        }
        show_only(&mut plan, &self.helm.show_only)?;
        plan.join_stream(invocation.shape)?;
        Ok(Output { placed: plan.objects, notes: plan.notes, ..Output::default() })
    }
}

fn write(plan: &Plan, path: &Path, flux: &FluxOptions) -> Result<()> {
    let folder = Folder::open(path, &plan.namespace, &plan.name)?;
    let files = match plan.target {
        Target::Flux => output::stage_files(&plan.staged(), &folder, flux)?,
        _ => output::object_files(&plan.objects, &plan.namespace),
    };
    folder.replace(files, InTheWay::Refuse)
}

fn show_only(plan: &mut Plan, globs: &[String]) -> Result<()> {
    if globs.is_empty() {
        return Ok(());
    }
    if let Some(glob) =
        globs.iter().find(|glob| !plan.templates.iter().any(|name| source::is_shown(glob, name)))
    {
        return Err(source::not_found(glob));
    }
    plan.objects.retain(|placed| globs.iter().any(|glob| source::is_shown(glob, &placed.object.origin.name)));
    Ok(())
}
