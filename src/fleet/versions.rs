//! The releases as they are now and as they were at a Git revision, and which of them differ.

use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::declared::Key;
use super::memory::Memory;
use super::notes::{assumptions, by_cause, unread_charts};
use super::tree::Tree;
use super::{Choice, Fleet, Member, Search, Shape};
use crate::error::{Error, Result};
use crate::fetch::{self, Checkout};
use crate::settings::{AnswerSource, Draft, Input, ReleaseSpec, Settings};
use crate::source::{Layer, SetFlag};

/// The releases that a command has to render, each beside its old version.
pub struct Comparison {
    pub shape: Shape,
    pub releases: Vec<Versions>,
    /// What was skipped, though something of it changed.
    pub unchecked: Vec<Member>,
    /// What is skipped at both revisions, or with no revision at all.
    pub skipped: Vec<Member>,
    /// What fails alike at both revisions.
    still_failing: Vec<Member>,
    /// How many releases have the same inputs at both revisions.
    pub unchanged: usize,
    pub notes: Vec<String>,
    pub memory: Arc<Memory>,
}

pub struct Versions {
    /// As it is now. One that was removed has an absent spec.
    pub new: Member,
    /// `None` where no revision is compared.
    pub old: Option<Result<ReleaseSpec>>,
    pub side: Side,
}

/// The revisions that have a release.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Both,
    Added,
    Removed,
}

/// A member, or something that was skipped.
struct Item {
    member: Member,
    is_skipped: bool,
}

impl Item {
    /// Nothing below it is checked, so it must not pass as a failure that was there before.
    fn hides_releases(&self) -> bool {
        let about = &self.member.about;
        let leads_on = about.is_entry_point
            || matches!(about.declaration.kind.as_str(), "Kustomization" | "ApplicationSet");
        leads_on && !self.is_skipped && self.member.spec.is_err() && !about.has_children_found
    }
}

impl Comparison {
    /// With no old version.
    pub fn of(fleet: Fleet) -> Self {
        let notes = assumptions(&fleet.members);
        let releases =
            fleet.members.into_iter().map(|new| Versions { new, old: None, side: Side::Both }).collect();
        let Fleet { shape, skipped, memory, .. } = fleet;
        Self {
            shape,
            releases,
            unchecked: Vec::new(),
            skipped,
            still_failing: Vec::new(),
            unchanged: 0,
            notes,
            memory,
        }
    }

    /// What was assumed, and what was not checked though it has not changed.
    pub fn all_notes(&self) -> Vec<String> {
        let still_fails =
            |member: &Member| format!("{} has not changed, and still fails: {}", member.id, member.reason());
        let skipped = by_cause(&self.skipped, Member::skip_note);
        [self.notes.clone(), by_cause(&self.still_failing, still_fails), skipped].concat()
    }

    pub fn with_revision(
        revision: &str,
        search: &Search<'_>,
        settings: &Settings,
        flags: &Draft,
        choice: Choice<'_>,
    ) -> Result<Self> {
        // Git looks for changes while the working tree is searched.
        let (new, checkout) = std::thread::scope(|scope| {
            let checkout = scope.spawn(|| {
                let parting = fetch::parting(revision);
                Checkout::of(Path::new(""), parting.as_deref().unwrap_or(revision))
                    .map(|checkout| (checkout, parting))
            });
            (search.run(settings, flags), checkout.join().unwrap_or_else(|_| Err("cannot run git".into())))
        });
        let ((checkout, parting), mut new) = (checkout?, new?);
        let past = Search { tree: search.tree.at(search.memory.keep(checkout)), ..search.clone() };
        let mut old =
            past_fleet(&past, settings, flags).map_err(|error| error.note("that is in the old version"))?;
        choice.check(new.all().chain(old.all()))?;
        if new.all().chain(old.all()).next().is_none() {
            return Err(Fleet::nothing_found());
        }
        let unread = unread_charts([&mut old, &mut new], &past.tree, &search.tree);
        let mut comparison = Self::between(old, new, &past.tree, choice);
        comparison.notes.extend(unread);
        if let Some(commit) = parting {
            comparison.notes.insert(0, format!(
                "{revision} has gone on since this branch left it, so the comparison is with {commit:.12}, where they parted"
            ));
        }
        Ok(comparison)
    }

    fn between(mut old: Fleet, mut new: Fleet, tree: &Tree, choice: Choice<'_>) -> Self {
        let mut comparison = Self::of(Fleet::empty(new.shape, new.memory.clone()));
        let is_one_release =
            [&old, &new].iter().all(|fleet| fleet.shape == Shape::Single && fleet.members.len() == 1);
        let (before, after) = (old.items(&new.covered), new.items(&old.covered));
        let (old_gaps, new_gaps) = (Gaps::of(&before), Gaps::of(&after));
        let mut changes = Changes { tree, known: HashMap::default() };
        for (mut old, mut new) in pairs(before, after, is_one_release) {
            if !new.iter().chain(&old).next().is_some_and(|item| choice.takes(&item.member)) {
                continue;
            }
            let is_same = match (&mut old, &mut new) {
                (Some(old), Some(new)) => {
                    !new.hides_releases() && !changes.affect(&mut old.member, &mut new.member)
                }
                _ => false,
            };
            match (old, new) {
                (Some(old), Some(new)) if is_same => comparison.pass_over(old, new),
                (_, Some(new)) if new.is_skipped => comparison.unchecked.push(new.member),
                // What leads to it cannot be read now, so nothing says that it is gone.
                (Some(old), None) if new_gaps.hide(&old.member) => {}
                (Some(old), None) if old.is_skipped || old.member.spec.is_err() => {
                    comparison.unchecked.push(old.member)
                }
                (Some(Item { member, .. }), None) => {
                    let old = Some(member.release().and_then(|spec| on_disk(spec, tree)));
                    let new = Member { spec: member.spec.map(|spec| Box::new(spec.absent())), ..member };
                    comparison.releases.push(Versions { new, old, side: Side::Removed });
                }
                (Some(old), Some(new)) => {
                    let old = Some(old.member.release().and_then(|spec| on_disk(spec, tree)));
                    comparison.releases.push(Versions { new: new.member, old, side: Side::Both });
                }
                (None, Some(Item { member, .. })) => {
                    let (old, side) = match old_gaps.hide(&member) {
                        true => (Err(Error::new("what leads to it could not be read")), Side::Both),
                        false => (member.release().map(|spec| spec.absent()), Side::Added),
                    };
                    comparison.releases.push(Versions { new: member, old: Some(old), side });
                }
                (None, None) => {}
            }
        }
        comparison.notes.extend(assumptions(comparison.releases.iter().map(|versions| &versions.new)));
        comparison
    }

    fn pass_over(&mut self, old: Item, new: Item) {
        match &new.member.spec {
            _ if new.is_skipped => self.skipped.push(new.member),
            Ok(_) => {
                self.unchanged += 1;
                // Freeing each would take as long as comparing it.
                std::mem::forget((old, new));
            }
            Err(_) => self.still_failing.push(new.member),
        }
    }
}

impl Fleet {
    pub fn nothing_found() -> Error {
        Error::new("name a SOURCE: a chart, a manifest file or folder, or - for standard input")
            .note("or list releases in trueup.yaml")
            .note("no Flux Kustomization, Application or ApplicationSet was found in this folder")
    }

    /// A file that looks like an entry point here, while another led to it at the other revision, was only left behind.
    fn items(&mut self, covered_there: &HashSet<PathBuf>) -> Vec<Item> {
        let members = self.members.drain(..).map(|member| Item { member, is_skipped: false });
        let items = members.chain(self.skipped.drain(..).map(|member| Item { member, is_skipped: true }));
        let is_left_behind = |entry: &PathBuf| covered_there.contains(entry) && !self.covered.contains(entry);
        items.filter(|item| !is_left_behind(&item.member.about.declaration.entry)).collect()
    }
}

/// What failed or was skipped, and so may lead to releases that are not known.
struct Gaps {
    keys: HashSet<Key>,
    entries: HashSet<PathBuf>,
}

impl Gaps {
    fn of(items: &[Item]) -> Self {
        let gaps = || {
            items
                .iter()
                .filter(|item| item.member.spec.is_err())
                .map(|item| &item.member.about)
                .filter(|about| !about.has_children_found)
        };
        Self {
            keys: gaps().map(|about| about.declaration.key()).collect(),
            entries: gaps()
                .filter(|about| about.is_entry_point)
                .map(|about| about.declaration.entry.clone())
                .collect(),
        }
    }

    fn hide(&self, member: &Member) -> bool {
        member.about.parents.iter().any(|parent| self.keys.contains(parent))
            || member.about.declaration.entry.ancestors().any(|entry| self.entries.contains(entry))
    }
}

/// In the new order, and then what is gone.
fn pairs(old: Vec<Item>, new: Vec<Item>, is_one_release: bool) -> Vec<(Option<Item>, Option<Item>)> {
    let mut old: Vec<Option<Item>> = old.into_iter().map(Some).collect();
    let mut pairs: Vec<(Option<Item>, Option<Item>)> =
        new.into_iter().map(|item| (None, Some(item))).collect();
    let key = |item: &Item| item.member.is_declared().then(|| item.member.about.declaration.key());
    match_by(&mut old, &mut pairs, |item| (is_one_release && !item.is_skipped).then_some(()));
    match_by(&mut old, &mut pairs, |item| Some((key(item)?, item.member.about.declaration.entry.clone())));
    match_by(&mut old, &mut pairs, key);
    // An id may move between an entry of the settings and an object, but two objects with one id are two releases.
    let described = old
        .iter()
        .chain(pairs.iter().map(|(_, new)| new))
        .flatten()
        .filter(|item| !item.member.is_declared());
    let ids: HashSet<String> = described.map(|item| item.member.id.clone()).collect();
    match_by(&mut old, &mut pairs, |item| ids.get(&item.member.id));
    pairs.extend(old.into_iter().flatten().map(|item| (Some(item), None)));
    pairs
}

fn match_by<K: Hash + Eq>(
    old: &mut [Option<Item>],
    pairs: &mut [(Option<Item>, Option<Item>)],
    key_of: impl Fn(&Item) -> Option<K>,
) {
    let mut places: HashMap<K, Vec<usize>> = HashMap::default();
    for (place, item) in old.iter().enumerate().rev() {
        if let Some(key) = item.as_ref().and_then(&key_of) {
            places.entry(key).or_default().push(place);
        }
    }
    for (before, after) in pairs.iter_mut().filter(|(before, _)| before.is_none()) {
        let place = after.as_ref().and_then(&key_of).and_then(|key| places.get_mut(&key)?.pop());
        *before = place.and_then(|place| old[place].take());
    }
}

struct Changes<'a> {
    tree: &'a Tree,
    /// Whether anything that a path leads to differs. Many releases share a chart.
    known: HashMap<OsString, bool>,
}

impl Changes<'_> {
    fn affect(&mut self, old: &mut Member, new: &mut Member) -> bool {
        let (before, after) = (&old.about.inputs, &new.about.inputs);
        let error_of = |member: &Member| member.spec.as_ref().err().map(|error| error.message.clone());
        if before.facts != after.facts || error_of(&*old) != error_of(&*new) {
            return true;
        }
        let mut paths = [&before.paths[..], &after.paths].concat();
        [old, new]
            .into_iter()
            .flat_map(|member| &mut member.spec)
            .for_each(|spec| paths.extend(paths_of(spec)));
        paths.into_iter().any(|path| {
            let leads_to_change = |path: &OsString| self.tree.leads_to_change(path.as_ref());
            *self.known.entry(path.into_os_string()).or_insert_with_key(leads_to_change)
        })
    }
}

/// What the same command finds at the revision.
fn past_fleet(past: &Search<'_>, now: &Settings, flags: &Draft) -> Result<Fleet> {
    let (tree, mut flags) = (&past.tree, flags.clone());
    let is_new = |path: &Path| tree.differs(path) && !tree.exists(path);
    if let (Some(source), Some(checkout)) = (&flags.overrides.source, tree.revision()) {
        let paths = paths_of(&mut flags.clone().into());
        let is_held = |path: &PathBuf| checkout.holds(path) && path.exists();
        if source == Path::new("-") || !paths.iter().chain([&now.file]).any(is_held) {
            return Err(Error::new("neither the source nor a values file is in this Git repository"));
        }
        if is_new(source) {
            return Ok(Fleet::empty(Shape::Single, past.memory.clone()));
        }
    }
    flags.layers.retain(|layer| !matches!(layer, Layer::File(path) if is_new(path)));
    let usual = now.folder.join(crate::settings::FILE_NAME);
    let file = if now.is_looked_for { &usual } else { &now.file };
    if file.as_os_str().is_empty() || !tree.differs(file) {
        return past.run(now, &flags);
    }
    if !tree.exists(file) {
        return if flags.overrides.names_release() {
            past.run(&Settings::empty_in(now.folder.clone()), &flags)
        } else if now.releases.iter().any(|release| release.overrides.source.is_some()) {
            Ok(Fleet::empty(Shape::List, past.memory.clone()))
        } else {
            // Settings that only say where to look change nothing in a cluster.
            past.run(now, &flags)
        };
    }
    let mut settings = Settings::parse(&tree.text(file)?, file)?;
    // A path is told from REPOSITORY/CHART by whether it exists, and the change may have removed it.
    for given in settings.releases.iter_mut().map(|release| &mut release.overrides) {
        if let Some(source) = given.source.as_mut().filter(|source| is_new_path(tree, &now.folder, source)) {
            *source = now.folder.join(&source);
        }
    }
    past.run(&settings, &flags)
}

fn is_new_path(tree: &Tree, folder: &Path, source: &Path) -> bool {
    let path = folder.join(source);
    tree.differs(&path) && tree.exists(&path) && !path.exists()
}

/// Calls `visit` with each path that a render reads, and takes what it gives in its place.
fn move_paths(
    spec: &mut ReleaseSpec,
    visit: &mut dyn FnMut(&Path, &[PathBuf]) -> Result<PathBuf>,
) -> Result<()> {
    let request = &mut spec.request;
    if matches!(spec.input, Input::Source) && request.remote.repo.is_none() {
        let beside = super::argocd::components_of(request);
        request.source = visit(&request.source, &beside)?;
    }
    let mut paths: Vec<&mut PathBuf> = spec.lint.crds.iter_mut().collect();
    if let Input::Files(files) = &mut spec.input {
        paths.extend(files);
    }
    for answers in spec.capabilities.iter_mut().chain(&mut spec.lookup) {
        if let AnswerSource::File(path) = answers {
            paths.push(path);
        }
    }
    for layer in &mut request.values {
        match layer {
            Layer::File(path) => paths.push(path),
            Layer::Set { flag: SetFlag::File, assignments, folder } => {
                let files =
                    assignments.split(',').filter_map(|assignment| Some(assignment.split_once('=')?.1));
                for file in Vec::from_iter(files.map(str::to_owned)) {
                    let (path, moved) = (folder.join(&file), visit(&folder.join(&file), &[])?);
                    if moved != path {
                        *assignments =
                            assignments.replace(&format!("={file}"), &format!("={}", moved.display()));
                    }
                }
            }
            _ => {}
        }
    }
    for path in paths {
        *path = visit(path, &[])?;
    }
    Ok(())
}

pub(super) fn paths_of(spec: &mut ReleaseSpec) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let _ = move_paths(spec, &mut |path, beside| {
        let is_local = |path: &&Path| !path.to_str().is_some_and(fetch::is_url);
        paths.extend([path].into_iter().filter(is_local).map(Path::to_owned).chain(beside.iter().cloned()));
        Ok(path.to_owned())
    });
    paths
}

/// The spec with each path that leads to a change pointed at the revision's files.
pub(super) fn on_disk(mut spec: ReleaseSpec, tree: &Tree) -> Result<ReleaseSpec> {
    move_paths(&mut spec, &mut |path, beside| tree.on_disk(path, beside))?;
    Ok(spec)
}
