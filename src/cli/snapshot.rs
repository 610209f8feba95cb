//! `trueup snapshot`.

use std::path::{Path, PathBuf};

use super::delivery::Delivery;
use super::inputs::{Inputs, Needs};
use super::release::{ReleaseArguments, for_each};
use super::{Failure, print_coloured};
use crate::error::Result;
use crate::output::{self, Files, Folder};
use crate::report;
use crate::settings::Options;
use crate::source::Layer;

pub const EXAMPLES: &str = "Examples:
  trueup snapshot                    # every release in trueup.yaml
  trueup snapshot ./chart --check    # with its defaults, and with each ci/*-values.yaml

Exit status: 0 fine, 1 out of date or refused as unsafe, 2 error.";

/// Names the index of each folder. A release's own name and namespace may change.
const OWNER: [&str; 2] = ["snapshot", "files"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Write nothing, and show how the snapshots are out of date
    #[arg(long)]
    check: bool,
    /// The folder of the snapshots [default: snapshots, beside the settings]
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
    #[command(flatten)]
    release: ReleaseArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let root = arguments
        .output_dir
        .clone()
        .unwrap_or_else(|| arguments.release.settings_file().unwrap_or_default().with_file_name("snapshots"));
    let cases: Vec<Options> = arguments.release.chosen()?.into_iter().flat_map(cases).collect();
    let (mut diffs, outcome) = for_each(
        &cases,
        |case| case,
        |case| Ok(update(arguments, &root.join(case.id()), render(arguments, case)?)?),
    );
    let ids: Vec<String> = cases.iter().map(Options::id).collect();
    // A failed release may be one that stands for many, whose folders must stay.
    let is_ours = |name: &String| {
        outcome.is_ok()
            && (arguments.release.is_for_all()
                || name.split_once('@').is_some_and(|(id, _)| ids.iter().any(|own| own == id)))
    };
    for name in
        names_in(&root).iter().filter(|name| !ids.contains(name) && is_ours(name) && root.join(name).is_dir())
    {
        diffs.push(update(arguments, &root.join(name), Files::new())?);
    }
    diffs.retain(|diff| !diff.is_empty());
    if arguments.check {
        print_coloured(&diffs.concat(), arguments.color)?;
    }
    let verb = if arguments.check { "out of date" } else { "changed" };
    arguments.release.tell(&[format!("{} snapshots, {} {verb}", cases.len(), diffs.len())]);
    outcome?;
    if arguments.check && !diffs.is_empty() { Err(Failure::Reported) } else { Ok(()) }
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

/// The release itself, and one more for each of its chart's files of values for CI.
fn cases(mut release: Options) -> Vec<Options> {
    let folder_name = |name: &str| {
        name.replace(|mark: char| !mark.is_ascii_alphanumeric() && !"._-".contains(mark), "-")
            .trim_start_matches('.')
            .to_owned()
    };
    // Snapshots are for Git, whatever the release's own output is for.
    (release.id, release.render_sensitive) = (
        Some(Some(folder_name(&release.id())).filter(|id| !id.is_empty()).unwrap_or("release".to_owned())),
        Some(false),
    );
    let folder = release.source.clone().unwrap_or_default().join("ci");
    let has_variants = release.ci_values.unwrap_or(release.resolved.layers.is_empty())
        && folder.with_file_name("Chart.yaml").exists();
    let variant = |name: &String| {
        let mut variant = Options {
            id: Some(format!("{}@{}", release.id(), folder_name(name.strip_suffix("-values.yaml")?))),
            ..release.clone()
        };
        variant.resolved.layers.insert(0, Layer::File(folder.join(name)));
        variant.resolved.is_listed = true;
        Some(variant)
    };
    let variants: Vec<Options> =
        has_variants.then(|| names_in(&folder)).iter().flatten().filter_map(variant).collect();
    [release].into_iter().chain(variants).collect()
}

fn render(arguments: &Arguments, options: &Options) -> Result<Files, Failure> {
    let mut inputs = Inputs::gather(&arguments.release, options, Needs::Nothing)?;
    let (delivery, mut files) = (Delivery::new(&arguments.release, options), Files::new());
    let arranged = delivery.arrange(inputs.load()?, &options.policy(), false, |subject| {
        files = output::withheld_files(subject)
    })?;
    files.extend(output::snapshot_files(
        &arranged.placed,
        options.target(),
        &inputs.request.name,
        &inputs.request.namespace,
    ));
    Ok(files)
}

/// Returns how the folder differed.
fn update(arguments: &Arguments, path: &Path, files: Files) -> Result<String> {
    let stored = Folder::look_at(path, OWNER[0], OWNER[1])?.stored();
    if stored == files {
        return Ok(String::new());
    }
    if arguments.check {
        return Ok(report::files_diff(&path.display().to_string(), &stored, &files));
    }
    let folder = Folder::open(path, OWNER[0], OWNER[1])?;
    if files.is_empty() {
        folder.remove()?
    } else {
        folder.replace(files, false)?
    }
    Ok(path.display().to_string())
}
