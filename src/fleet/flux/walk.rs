//! Follows one cluster's Kustomizations down from its entry point.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value as Json;

use super::applied::{Applied, Taint, is_helm_release, is_kustomization, label};
use super::known::{Index, Loose, can_be_referred_to};
use super::sources::{BOOTSTRAP, References, Scope, folder_of, root_of};
use super::variables::Variables;
use super::{build, helm_release};
use crate::diff::Removal;
use crate::engine::Target;
use crate::error::{Error, Result};
use crate::fleet::declared::{About, Declaration, Declared, Key, Unresolved};
use crate::fleet::memory::Built;
use crate::fleet::search::Context;
use crate::manifest::{Fields, Object, add, child};
use crate::paths::dotted;
use crate::settings::{Draft, Input, Overrides};
use crate::{limits, parallel};

/// A folder or a file that a cluster starts from.
pub struct EntryPoint {
    pub path: PathBuf,
    pub cluster: String,
}

#[derive(Default)]
pub struct Walked {
    pub declared: Vec<Declared>,
    /// The folder that each Kustomization applies.
    pub folders: Vec<(Key, PathBuf)>,
    /// The files of the Kustomizations and HelmReleases that were reached.
    pub reached: HashSet<PathBuf>,
}

/// A Kustomization that is built, and waits for its variables.
struct Waiting {
    applied: Arc<Applied>,
    about: About,
    built: Arc<Built>,
}

struct Walk<'a> {
    references: References<'a>,
    unbuilt: Vec<Arc<Applied>>,
    waiting: Vec<Waiting>,
    helm_releases: Vec<Arc<Applied>>,
    seen: HashSet<Key>,
    walked: Walked,
}

pub fn walk<'a>(entry: &EntryPoint, context: &'a Context<'a>, loose: &'a Loose<'a>) -> Walked {
    let mut walk = Walk {
        references: References::new(context, loose, Scope::Cluster),
        unbuilt: Vec::new(),
        waiting: Vec::new(),
        helm_releases: Vec::new(),
        seen: HashSet::default(),
        walked: Walked::default(),
    };
    walk.start(entry);
    walk.follow();
    let Walk { references, helm_releases, mut walked, .. } = walk;
    walked
        .declared
        .extend(parallel::releases(&helm_releases, |applied| helm_release::declared(applied, &references)));
    walked.declared.iter_mut().for_each(|declared| declared.about.declaration.entry.clone_from(&entry.path));
    walked
}

impl Walk<'_> {
    fn start(&mut self, entry: &EntryPoint) {
        let (context, cluster) = (self.references.context, Some(entry.cluster.clone()));
        let path = dotted(&entry.path).display().to_string();
        let declaration = Declaration {
            kind: "Folder".to_owned(),
            name: entry.cluster.clone(),
            cluster: cluster.clone(),
            source: path,
            ..Default::default()
        };
        let (id, mut about) =
            (format!("cluster-{}", entry.cluster), About { declaration, ..About::default() });
        let objects = match build::entry(&entry.path, context).and_then(|built| built.objects.clone()) {
            Ok(objects) => objects,
            Err(error) => {
                about.is_entry_point = true;
                return self.walked.declared.push(Declared { id, about, draft: Err(error.into()) });
            }
        };
        self.walked.folders.push((about.declaration.key(), entry.path.clone()));
        let applied = |object: &Arc<Object>| {
            let default = if is_helm_release(object) { "" } else { BOOTSTRAP };
            let namespace = object.body["metadata"]["namespace"].as_str().unwrap_or(default).to_owned();
            Arc::new(Applied {
                object: object.clone(),
                namespace,
                cluster: cluster.clone(),
                taints: Vec::new(),
                parents: Vec::new(),
            })
        };
        objects
            .iter()
            .filter(|object| can_be_referred_to(object))
            .for_each(|object| self.references.index.add(applied(object)));
        let kustomizations =
            Vec::from_iter(objects.iter().filter(|object| is_kustomization(object)).map(applied));
        self.recognise(&kustomizations);
        // `flux bootstrap` leaves a Kustomization in the folder that applies the folder itself.
        let applies_entry = |applied: &&Arc<Applied>| {
            let reference = &applied.spec()["sourceRef"];
            self.references.own.contains(&label(reference))
                && folder_of(&applied.object.body, self.references.own_root(reference)) == entry.path
        };
        if let Some(root) = kustomizations.iter().find(applies_entry) {
            return self.take(root.clone());
        }
        objects.iter().filter(|object| is_followed(object)).for_each(|object| self.take(applied(object)));
        about.declaration.file =
            objects.first().map(|object| object.origin.path.to_string()).unwrap_or_default();
        objects.iter().for_each(|object| about.inputs.add(&object.text));
        let draft = Ok(plain_release(&entry.cluster, BOOTSTRAP, objects));
        self.walked.declared.push(Declared { id, about, draft });
    }

    /// A source whose paths are here is this repository, whatever carries it to the cluster.
    fn recognise(&mut self, kustomizations: &[Arc<Applied>]) {
        let (repository, mut sources) = (self.references.context.repository, Vec::new());
        for applied in kustomizations {
            let (reference, path) = (&applied.spec()["sourceRef"], applied.spec()["path"].text());
            let source = self.references.index.get(applied, reference);
            let is_above = Path::new(&*applied.object.origin.path)
                .starts_with(folder_of(&applied.object.body, &repository.root));
            let is_own = match &source {
                _ if reference["kind"] == "ExternalArtifact" => false,
                _ if reference.is_null() || reference["name"] == BOOTSTRAP => true,
                Some(source) if source.object.kind() == "GitRepository" => is_above && repository.has(path),
                _ => repository.has(path),
            };
            let root = root_of(reference, path, &applied.object, repository);
            if root != repository.root {
                self.references.pushed_folder.get_or_insert(root);
            }
            self.references.own.extend(is_own.then(|| label(reference)));
            match source.filter(|source| source.object.kind() == "GitRepository") {
                Some(source) if is_own => repository.call_own(source.spec()["url"].text()),
                Some(source) => sources.push((source, path)),
                None => {}
            }
        }
        repository.recognise(&Vec::from_iter(
            sources.iter().map(|(source, path)| (source.spec()["url"].text(), *path)),
        ));
    }

    fn take(&mut self, applied: Arc<Applied>) {
        let (object, about) = (&applied.object, || applied.about());
        self.walked.reached.insert(PathBuf::from(&*object.origin.path));
        if is_helm_release(object) {
            self.helm_releases.push(applied);
        } else if !is_kustomization(object) {
            let reason = Error::new("the Flux Operator makes its objects in the cluster").note(
                "to check them, save the output of `flux-operator build` and name that file with --flux",
            );
            self.walked.declared.push(Declared {
                id: id_of(&applied),
                about: about(),
                draft: Err(Unresolved::Skipped(reason)),
            });
        } else if self.seen.insert(applied.key()) {
            match limits::RELEASES
                .check(self.seen.len(), "the cluster")
                .and(limits::FLEET_DEPTH.check(applied.parents.len(), "it"))
            {
                Ok(()) => self.unbuilt.push(applied),
                Err(message) => self.fail(&applied, about(), Error::new(message).into()),
            }
        }
    }

    fn fail(&mut self, applied: &Applied, about: About, problem: Unresolved) {
        self.walked.declared.push(Declared { id: id_of(applied), about, draft: Err(problem) });
    }

    /// A Kustomization may need a source or variables that another one applies, so each waits as long as that can help.
    fn follow(&mut self) {
        loop {
            let references = &self.references;
            let has_source =
                |applied: &mut Arc<Applied>| references.has_source(applied, &applied.spec()["sourceRef"]);
            let buildable = Vec::from_iter(self.unbuilt.extract_if(.., has_source));
            let has_variables = |waiting: &mut Waiting| {
                waiting.finds_variables(|from, reference| references.index.get(from, reference).is_some())
            };
            let ready = Vec::from_iter(self.waiting.extract_if(.., has_variables));
            if !buildable.is_empty() || !ready.is_empty() {
                self.build(buildable);
                self.finish(ready, &Index::default());
            } else if !self.waiting.is_empty() {
                self.finish_without_waiting();
            } else if !self.unbuilt.is_empty() {
                let rest = std::mem::take(&mut self.unbuilt);
                self.build(rest);
            } else {
                return;
            }
        }
    }

    /// A Kustomization may apply the very ConfigMap that it takes its variables from.
    fn finish_without_waiting(&mut self) {
        let mut unfilled = Index::default();
        for Waiting { applied, built, .. } in &self.waiting {
            for object in
                built.objects.iter().flatten().filter(|object| object.is("ConfigMap") || object.is("Secret"))
            {
                unfilled.add(Arc::new(child_of(applied, object.clone(), Vec::new(), &[])));
            }
        }
        let index = &self.references.index;
        let is_found = |from: &Applied, reference: &Json| {
            index.get(from, reference).or_else(|| unfilled.get(from, reference)).is_some()
        };
        let mut next =
            Vec::from_iter(self.waiting.extract_if(.., |waiting| waiting.finds_variables(is_found)));
        if next.is_empty() {
            let leads_on = |waiting: &mut Waiting| {
                waiting.built.objects.iter().flatten().any(|object| is_kustomization(object))
            };
            next.extend(self.waiting.extract_if(.., leads_on));
        }
        if next.is_empty() {
            next.append(&mut self.waiting);
        }
        self.finish(next, &unfilled);
    }

    fn build(&mut self, kustomizations: Vec<Arc<Applied>>) {
        let (references, mut located) = (&self.references, Vec::new());
        for applied in kustomizations {
            let (mut about, spec) = (applied.about(), applied.spec());
            about.declaration.source =
                format!("{} of {}", spec["path"].as_str().unwrap_or("./"), label(&spec["sourceRef"]));
            let unknown = applied.check_known(&[&spec["path"], &spec["sourceRef"], &spec["components"]]);
            let source = unknown.map_err(Unresolved::from).and_then(|()| {
                references.source(&applied, &spec["sourceRef"], spec["path"].text(), &mut about)
            });
            if let Ok(source) = &source {
                let folder = folder_of(&applied.object.body, &source.location.root);
                self.walked.folders.extend(
                    (source.location.root == references.own_root(&spec["sourceRef"]))
                        .then(|| (about.declaration.key(), folder)),
                );
            }
            located.push((applied, about, source));
        }
        let results = parallel::releases(&located, |(applied, _, source)| {
            let source = source.as_ref().map_err(Unresolved::clone)?;
            Ok(build::kustomization(applied, source, references.context)?)
        });
        for ((applied, mut about, source), result) in located.into_iter().zip(results) {
            match result {
                Ok(built) if built.objects.is_ok() => self.waiting.push(Waiting { applied, about, built }),
                other => {
                    // The build stopped early, so it does not tell all that it depends on.
                    let folder =
                        source.iter().map(|source| folder_of(&applied.object.body, &source.location.root));
                    about.inputs.paths.extend(folder);
                    if let Err(problem) = other.and_then(|built: Arc<Built>| Ok(built.objects.clone()?)) {
                        self.fail(&applied, about, problem);
                    }
                }
            }
        }
    }

    fn finish(&mut self, ready: Vec<Waiting>, unfilled: &Index) {
        let references = &self.references;
        let finished = parallel::releases(&ready, |waiting| waiting.finish(references, unfilled));
        for (declared, children) in finished {
            self.walked.declared.push(declared);
            for applied in children {
                if is_followed(&applied.object) {
                    self.take(applied)
                } else {
                    self.references.index.add(applied)
                }
            }
        }
    }
}

impl Waiting {
    fn finds_variables(&self, is_found: impl Fn(&Applied, &Json) -> bool) -> bool {
        self.applied.spec()["postBuild"]["substituteFrom"]
            .items()
            .iter()
            .all(|reference| is_found(&self.applied, reference))
    }

    /// Its release, and those of its objects that lead on or that others refer to.
    fn finish(&self, references: &References<'_>, unfilled: &Index) -> (Declared, Vec<Arc<Applied>>) {
        let (about, mut children) = (std::cell::RefCell::new(self.about.clone()), Vec::new());
        let find = |reference: &Json| match unfilled.get(&self.applied, reference) {
            Some(found) if references.index.get(&self.applied, reference).is_none() => Ok(Some(found)),
            _ => {
                // Its objects, once they are filled in, say all that its variables changed.
                let mut scratch = About::default();
                let found = references.find(&self.applied, reference, &mut scratch);
                about.borrow_mut().notes.append(&mut scratch.notes);
                found
            }
        };
        let variables = Variables::of(&self.applied, &find, references.context);
        let mut about = about.into_inner();
        let draft = variables
            .and_then(|variables| self.release(&variables, references.context, &mut about, &mut children));
        (Declared { id: id_of(&self.applied), about, draft: draft.map_err(Unresolved::from) }, children)
    }

    fn release(
        &self,
        variables: &Variables,
        context: &Context<'_>,
        about: &mut About,
        children: &mut Vec<Arc<Applied>>,
    ) -> Result<Box<Draft>> {
        let (spec, parents) = (self.applied.spec(), about.lineage());
        let (mut objects, mut all_taints) = (Vec::new(), Vec::new());
        about.notes.extend(variables.note());
        for object in self.built.objects.iter().flatten() {
            let (mut object, mut taints) = variables.fill(object.clone(), context);
            set_metadata(&mut object, &spec["commonMetadata"])?;
            taints.extend(
                Taint::within(&object.text, &self.applied.taints)
                    .into_iter()
                    .filter(|taint| taint.text().len() > 1),
            );
            about.inputs.add(&object.text);
            all_taints.extend(Taint::unprintable(&object, &taints, context));
            all_taints.extend(taints.iter().cloned());
            if is_followed(&object) || can_be_referred_to(&object) {
                children.push(Arc::new(child_of(&self.applied, object.clone(), taints, &parents)));
            }
            objects.push(object);
        }
        about.has_children_found = true;
        let namespace = spec["targetNamespace"].as_str().unwrap_or(&self.applied.namespace);
        let mut draft = plain_release(self.applied.object.name(), namespace, objects);
        draft.removal = (spec["prune"] == false).then_some(Removal::Orphaned);
        Taint::settle(&all_taints, &mut draft, about)?;
        Ok(draft)
    }
}

fn is_followed(object: &Object) -> bool {
    is_kustomization(object)
        || is_helm_release(object)
        || (object.kind() == "ResourceSet" && object.group() == "fluxcd.controlplane.io")
}

fn child_of(kustomization: &Applied, object: Arc<Object>, taints: Vec<Taint>, parents: &[Key]) -> Applied {
    let default = if is_kustomization(&object) { kustomization.namespace.as_str() } else { "" };
    let namespace = object.body["metadata"]["namespace"].as_str().unwrap_or(default).to_owned();
    Applied { object, namespace, cluster: kustomization.target_cluster(), taints, parents: parents.to_vec() }
}

/// A HelmRelease and its Kustomization often share their namespace and name.
fn id_of(applied: &Applied) -> String {
    let start = if is_kustomization(&applied.object) {
        "ks".to_owned()
    } else {
        applied.object.kind().to_lowercase()
    };
    format!("{start}-{}-{}", applied.namespace, applied.object.name())
}

fn plain_release(name: &str, namespace: &str, objects: Vec<Arc<Object>>) -> Box<Draft> {
    let overrides = Overrides {
        name: Some(name.to_owned()),
        namespace: Some(namespace.to_owned()),
        target: Some(Target::Flux),
        ci_values: Some(false),
        ..Overrides::default()
    };
    Box::new(Draft { input: Some(Input::Manifests(objects)), ..overrides.into() })
}

fn set_metadata(object: &mut Arc<Object>, common: &Json) -> Result<()> {
    // An encrypted object's MAC covers its metadata, and Flux sets these only after it has checked that.
    if common.is_null() || object.has_sops_section() {
        return Ok(());
    }
    let mut operations = Vec::new();
    for field in
        ["labels", "annotations"].into_iter().filter(|field| common[field].entries().next().is_some())
    {
        let pointer = child("/metadata", field);
        match object.body["metadata"][field].is_object() {
            true => operations.extend(
                common[field].entries().map(|(key, value)| add(&child(&pointer, key), value.clone())),
            ),
            false => operations.push(add(&pointer, common[field].clone())),
        }
    }
    Arc::make_mut(object).patch(&operations)
}
