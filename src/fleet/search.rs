//! From the flags and the settings to the members of a fleet.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::declared::{About, Declaration, Declared, Findings, Inputs, Line, Unresolved};
use super::memory::Memory;
use super::repository::Repository;
use super::tree::Tree;
use super::{Fleet, Member, Shape, argocd, flux, ids};
use crate::error::{Error, Result};
use crate::fetch::RemoteOptions;
use crate::kustomize::SecretNames;
use crate::secrets::credential::Credential;
use crate::settings::{Draft, Merge, ReleaseSpec, Settings};
use crate::source::Layer;
use crate::{limits, parallel};

/// What the releases are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// To be named. No chart is downloaded.
    List,
    /// To be looked at. A Secret's content is replaced where it would show.
    Review,
    /// To be applied, so each value is the real one.
    Apply,
    /// To be as in the cluster, even where the name of a generated Secret is a hash of its content.
    Exact,
}

impl Reading {
    pub fn is_real(self) -> bool {
        matches!(self, Reading::Apply | Reading::Exact)
    }
}

#[derive(Clone)]
pub struct Search<'a> {
    pub reading: Reading,
    /// The command line's logins, for what a search has to render.
    pub remote: &'a RemoteOptions,
    pub tree: Tree,
    pub memory: Arc<Memory>,
}

/// What a reader needs to follow one entry of the settings.
pub(super) struct Context<'a> {
    pub repository: &'a Repository<'a>,
    pub reading: Reading,
    pub remote: &'a RemoteOptions,
    /// The entry, with the flags over it.
    pub given: &'a Draft,
    pub defaults: &'a Draft,
    pub variables: BTreeMap<String, String>,
}

impl Context<'_> {
    pub fn spec(&self, mut draft: Draft) -> ReleaseSpec {
        if !self.given.says_nothing() {
            draft = self.given.clone().over(draft);
        }
        if !self.defaults.says_nothing() {
            draft = draft.over(self.defaults.clone());
        }
        let mut spec = ReleaseSpec::from(draft);
        if self.reading == Reading::Exact {
            spec.request.kustomize.secret_names = SecretNames::Hashed;
        }
        for layer in &spec.request.values {
            if let Layer::Substituted { source, texts } = layer {
                let credential = |text: &String| Credential { name: source.name.clone(), text: text.clone() };
                spec.request.credentials.texts.extend(texts.iter().map(credential));
            }
        }
        // Values that are given for all releases are for the charts among them.
        if spec.request.kustomize.kustomization.is_some() {
            spec.request.values.clear();
        }
        spec
    }
}

impl<'a> Search<'a> {
    pub fn new(reading: Reading, remote: &'a RemoteOptions) -> Self {
        Self { reading, remote, tree: Tree::remembering(), memory: Arc::default() }
    }

    /// The releases that the flags name, or else those of the settings, or else those of the repository.
    pub fn run(&self, settings: &Settings, flags: &Draft) -> Result<Fleet> {
        let repository = std::cell::LazyCell::new(|| {
            Repository::around(&settings.folder, &settings.repositories, self.tree.clone(), &self.memory)
        });
        let is_named = flags.overrides.names_release();
        let is_listed = !is_named && !settings.releases.is_empty();
        let entries = if is_listed { &settings.releases } else { std::slice::from_ref(flags) };
        let mut fleet = Fleet::empty(Shape::List, self.memory.clone());
        for (index, entry) in entries.iter().enumerate() {
            let given = if is_listed { flags.clone().over(entry.clone()) } else { entry.clone() };
            let written = settings.written.get(index).filter(|_| is_listed);
            let inputs = Inputs::of(&(&settings.shared, written.map(|written| &written.text)));
            let file = if is_listed { settings.file.display().to_string() } else { String::new() };
            let declaration = Declaration {
                file,
                line: Line::Known(written.map_or(1, |written| written.line)),
                ..Default::default()
            };
            let about = About { declaration, inputs, ..About::default() };
            if entry.overrides.source.is_some() {
                fleet.members.push(described(given.over(settings.defaults.clone()).into(), about));
                continue;
            }
            let variables = settings.defaults.overrides.var.iter().chain(&given.overrides.var);
            let context = Context {
                repository: &repository,
                reading: self.reading,
                remote: self.remote,
                given: &given,
                defaults: &settings.defaults,
                variables: variables
                    .map(|variable| (variable.name.clone(), variable.value.clone()))
                    .collect(),
            };
            let findings = follow(&context, &settings.folder, &about)?;
            fleet.add(findings, &context, about.inputs.facts);
            limits::RELEASES.check(fleet.members.len(), "the fleet")?;
        }
        if is_named && flags.overrides.flux.is_none() && fleet.members.len() <= 1 {
            fleet.shape = Shape::Single;
        } else {
            let skipped = fleet.skipped.iter_mut().chain(&mut fleet.idle);
            ids::make_unique(&mut Vec::from_iter(fleet.members.iter_mut().chain(skipped)))?;
        }
        Ok(fleet)
    }
}

/// A release that the flags or the settings describe in full.
fn described(spec: ReleaseSpec, mut about: About) -> Member {
    let declaration = &mut about.declaration;
    declaration.name.clone_from(&spec.request.name);
    declaration.namespace = spec.namespace.clone().unwrap_or_default();
    declaration.source = super::source_of(&spec);
    Member { id: spec.id.clone(), spec: Ok(Box::new(spec)), about }
}

fn follow(context: &Context<'_>, folder: &Path, about: &About) -> Result<Findings> {
    type Reader = fn(&Path, &Context<'_>) -> Result<Findings>;
    let given = &context.given.overrides;
    let (path, read): (_, Reader) = match (&given.application, &given.helm_release, &given.flux) {
        (Some(path), ..) => (path, argocd::follow),
        (_, Some(path), _) => (path, flux::helm_releases),
        (.., Some(path)) => (path, flux::follow),
        _ => {
            let folder = context.repository.spelled(folder);
            if !context.repository.tree.exists(&folder) {
                return Ok(Findings::default());
            }
            context.repository.read_marks(&folder);
            let (mut all, more) = (flux::discover(&folder, context), argocd::discover(&folder, context)?);
            all.declared.extend(more.declared);
            all.covered.extend(more.covered);
            return Ok(all);
        }
    };
    let spelled = context.repository.spelled(path);
    let found = match context.repository.tree.exists(&spelled) {
        true => read(&spelled, context),
        // Standard input, or a pipe.
        false if path == Path::new("-") || (path.exists() && !path.is_file() && !path.is_dir()) => {
            read(path, context)
        }
        // What a change adds had no releases before.
        false if context.repository.tree.revision().is_some() => Ok(Findings::default()),
        false => Err(Error::new(format!("there is no file or folder {}", path.display()))),
    };
    Ok(found.unwrap_or_else(|error| {
        let mut declared = Declared::unreadable(&spelled, error.into());
        (declared.about.declaration.file, declared.about.declaration.line) =
            (about.declaration.file.clone(), about.declaration.line.clone());
        Findings { declared: vec![declared], covered: Vec::new() }
    }))
}

/// One of the lists of a [`Fleet`].
enum List {
    Members,
    Skipped,
    Idle,
}

impl Fleet {
    fn add(&mut self, findings: Findings, context: &Context<'_>, facts: u64) {
        let is_release = |declared: &&Declared| matches!(declared.draft, Ok(_) | Err(Unresolved::Failed(_)));
        let count = findings.declared.iter().filter(is_release).count();
        self.covered.extend(findings.covered);
        let member = |declared: Declared| {
            let id = match &context.given.overrides.id {
                Some(own) if count == 1 && is_release(&&declared) => own.clone(),
                Some(prefix) => format!("{prefix}-{}", declared.id),
                None => declared.id,
            };
            let mut about = declared.about;
            about.inputs.add(&facts);
            let placed = |error: Error| match (&error.place, about.declaration.file.as_str()) {
                (Some(place), file) if place.line == Line::UNKNOWN => {
                    Err(error.at(file, about.declaration.line.number()))
                }
                (Some(_), _) | (None, "") => Err(context.repository.memory.with_own_names(error)),
                (None, file) => Err(error.at(file, about.declaration.line.number())),
            };
            let (list, spec) = match declared.draft {
                Ok(draft) => (List::Members, Ok(Box::new(context.spec(*draft)))),
                Err(Unresolved::Failed(error)) => (List::Members, placed(error)),
                Err(Unresolved::Skipped(reason)) => (List::Skipped, placed(reason)),
                Err(Unresolved::Idle(reason)) => (List::Idle, placed(reason)),
            };
            (list, Member { id, spec, about })
        };
        for (list, member) in parallel::releases(findings.declared, member) {
            match list {
                List::Members => self.members.push(member),
                List::Skipped => self.skipped.push(member),
                List::Idle => self.idle.push(member),
            }
        }
    }
}
