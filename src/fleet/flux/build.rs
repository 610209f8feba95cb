//! Builds a folder as kustomize-controller does.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use super::applied::Applied;
use super::ignore::Ignore;
use super::sources::Source;
use crate::error::{Error, Result};
use crate::fetch::Entry;
use crate::fleet::declared::Line;
use crate::fleet::memory::{Built, Prepared, locked};
use crate::fleet::repository::from_root;
use crate::fleet::search::{Context, Reading};
use crate::fleet::tree::{KUSTOMIZATIONS, Tree, is_yaml};
use crate::kustomize::{self, Files, Found, Inline, Restrictor, SecretNames};
use crate::manifest::{Fields, Object};
use crate::paths::{below, clean, dotted, join};
use crate::source::{self, Request, World};

/// The objects of a Flux Kustomization, before its variables are filled in. A revision takes over the working tree's, if
/// nothing that they come from differs.
pub fn kustomization(applied: &Applied, source: &Source, context: &Context<'_>) -> Result<Arc<Built>> {
    let (tree, known) = (&context.repository.tree, &context.repository.memory.kustomizations);
    let folder = source.location.path(applied.spec()["path"].text())?;
    let key = (applied.object.text.clone(), source.location.root.clone(), source.ignore.clone());
    if let Some(now) = known.get(&key)
        && !tree.differs_with_links(&folder)
        && !now.built.looked_at.iter().chain(&now.also_read).any(|path| tree.differs_itself(path))
    {
        return Ok(now.built.clone());
    }
    let prepared = prepare(applied, source, &folder, context)?;
    let built = prepared.built.clone();
    if tree.revision().is_none() {
        known.insert(key, Arc::new(prepared));
    }
    Ok(built)
}

fn prepare(applied: &Applied, source: &Source, folder: &Path, context: &Context<'_>) -> Result<Prepared> {
    let (spec, tree) = (applied.spec(), &context.repository.tree);
    let path = spec["path"].text();
    if !folder.starts_with(&source.location.root)
        || clean(Path::new(path)).starts_with("..")
        || !tree.is_folder(folder)
    {
        return Err(Error::new(format!("its path {path} is no folder of {}", source.name)));
    }
    let (mut components, mut also_read) = (Vec::new(), Vec::new());
    for component in spec["components"].items() {
        let place = source.location.path(&format!("{path}/{}", component.text()))?;
        components
            .extend((tree.exists(&place) || spec["ignoreMissingComponents"] != true).then_some(component));
        also_read.push(place);
    }
    let mut ignore = Ignore::new(tree, &source.location.root, &source.ignore);
    let mut body = own_or_generated(folder, &mut ignore, tree)?;
    for (field, own) in [
        ("targetNamespace", "namespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
        ("buildMetadata", "buildMetadata"),
    ] {
        if !spec[field].is_null() {
            body[own] = spec[field].clone();
        }
    }
    append(&mut body, "patches", spec["patches"].items().iter().cloned());
    append(&mut body, "components", components.into_iter().cloned());
    append(
        &mut body,
        "patchesStrategicMerge",
        spec["patchesStrategicMerge"].items().iter().map(|patch| patch.to_string().into()),
    );
    let as_text = |given: &Json| json!({ "patch": given["patch"].to_string(), "target": given["target"] });
    append(&mut body, "patchesJson6902", spec["patchesJson6902"].items().iter().map(as_text));
    spec["images"].items().iter().for_each(|image| set_image(&mut body, image));
    let inline = Inline { body, file: applied.object.origin.path.to_string(), line: Line::UNKNOWN };
    let built = run(folder, Some(inline), Some(&source.location.root), context);
    check_not_ignored(&built, &source.location.root, &mut ignore, tree)?;
    also_read.append(&mut ignore.looked_at);
    Ok(Prepared { built, also_read })
}

/// A folder or a file that Flux starts from.
pub fn entry(path: &Path, context: &Context<'_>) -> Result<Arc<Built>> {
    let repository = context.repository;
    if !repository.tree.is_folder(path) {
        let objects = repository.objects_in(path)?.to_vec();
        return Ok(Arc::new(Built { objects: Ok(objects), looked_at: vec![path.to_owned()] }));
    }
    let mut ignore = Ignore::new(&repository.tree, &repository.root, "");
    let body = own_or_generated(path, &mut ignore, &repository.tree)?;
    let inline = Inline { body, file: dotted(path).display().to_string(), line: 1 };
    // With the same root, the Kustomization that applies this folder takes the build over.
    let root = from_root(&repository.root, path).map(|_| repository.root.as_path());
    Ok(run(path, Some(inline), root, context))
}

/// A folder with its own kustomization, or with this one.
pub fn plain(folder: &Path, body: Option<Json>, context: &Context<'_>) -> Arc<Built> {
    let inline = body.map(|body| Inline { body, file: dotted(folder).display().to_string(), line: 1 });
    run(folder, inline, None, context)
}

pub fn append(kustomization: &mut Json, field: &str, items: impl Iterator<Item = Json>) {
    let all: Vec<Json> = kustomization[field].items().iter().cloned().chain(items).collect();
    match kustomization.as_object_mut() {
        Some(fields) if all.is_empty() => drop(fields.shift_remove(field)),
        _ => kustomization[field] = all.into(),
    }
}

fn set_image(kustomization: &mut Json, image: &Json) {
    let known = kustomization.get_mut("images").and_then(Json::as_array_mut);
    let Some(Json::Object(own)) =
        known.and_then(|known| known.iter_mut().find(|own| own["name"] == image["name"]))
    else {
        return append(kustomization, "images", std::iter::once(image.clone()));
    };
    if !image["newTag"].is_null() || !image["digest"].is_null() {
        own.retain(|field, _| field != "newTag" && field != "digest");
    }
    own.extend(image.entries().map(|(field, value)| (field.clone(), value.clone())));
}

/// Where a folder has no kustomization, Flux takes each YAML file below it, and each folder that has one.
fn own_or_generated(folder: &Path, ignore: &mut Ignore<'_>, tree: &Tree) -> Result<Json> {
    if let Some(file) = tree.kustomization_in(folder).filter(|file| !ignore.leaves_out(file)) {
        return match tree.json(&file)? {
            Json::Null => Ok(json!({ "resources": [] })),
            own @ Json::Object(_) => Ok(own),
            _ => Err(Error::new("a kustomization must be a map").at(file.display(), 1)),
        };
    }
    let mut resources = Vec::new();
    tree.walk(folder, &mut |inner, children| {
        children
            .retain(|child| child.entry == Entry::Folder || !ignore.leaves_out(&join(inner, &child.name)));
        let files =
            || children.iter().filter(|child| child.entry == Entry::File).map(|child| child.name.as_str());
        if files().any(|name| KUSTOMIZATIONS.contains(&name)) {
            resources.push(inner.to_owned());
            children.clear();
        } else {
            resources.extend(files().filter(|name| is_yaml(name)).map(|name| join(inner, name)));
        }
    });
    resources.sort();
    let name =
        |path: &PathBuf| dotted(below(path, folder).unwrap_or(path)).to_string_lossy().replace('\\', "/");
    Ok(json!({ "resources": Vec::from_iter(resources.iter().map(name)) }))
}

fn check_not_ignored(built: &Built, root: &Path, ignore: &mut Ignore<'_>, tree: &Tree) -> Result<()> {
    let Some((real_root, _)) = tree.find(root) else { return Ok(()) };
    for name in built.looked_at.iter().filter_map(|path| below(path, &real_root)?.to_str()) {
        if ignore.leaves_out_name(name) && tree.entry(&root.join(name)) == Some(Entry::File) {
            let error =
                Error::new(format!("it needs {}, which its source leaves out", root.join(name).display()));
            return Err(error.note("see .sourceignore, and `ignore` in the source"));
        }
    }
    Ok(())
}

/// A revision takes over the working tree's build, if nothing that it looked at differs.
fn run(
    folder: &Path,
    kustomization: Option<Inline>,
    root: Option<&Path>,
    context: &Context<'_>,
) -> Arc<Built> {
    let (tree, memory) = (&context.repository.tree, context.repository.memory);
    let body = kustomization.as_ref().map(|inline| inline.body.to_string());
    let key = (folder.to_owned(), root.map(Path::to_owned), body);
    let is_valid = |built: &Arc<Built>| !built.looked_at.iter().any(|path| tree.differs_itself(path));
    if let Some(built) = memory.builds.get(&key).filter(is_valid) {
        return built;
    }
    let files = Arc::new(Recorder { tree: tree.clone(), looked_at: Mutex::default() });
    let options = kustomize::Options {
        restrictor: Restrictor::None,
        root: root.map(dotted),
        kustomization,
        files: Some(files.clone()),
        secret_names: if context.reading == Reading::Exact {
            SecretNames::Hashed
        } else {
            SecretNames::Blind
        },
    };
    let request = Request {
        source: dotted(folder),
        kustomize: options,
        remote: context.remote.clone(),
        ..Request::default()
    };
    let objects = source::kustomization::build(&request, &mut World::default()).map(|release| {
        let named = |mut object: Object| {
            object.origin.path = memory.name_of(object.origin.path.trim_start_matches("./")).into();
            Arc::new(object)
        };
        release.objects.into_iter().map(named).collect()
    });
    let built = Arc::new(Built { objects, looked_at: std::mem::take(&mut locked(&files.looked_at)) });
    if tree.revision().is_none() {
        memory.builds.insert(key, built.clone());
    }
    built
}

struct Recorder {
    tree: Tree,
    looked_at: Mutex<Vec<PathBuf>>,
}

impl Files for Recorder {
    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.tree.read(path)
    }

    fn find(&self, path: &Path) -> Option<Found> {
        locked(&self.looked_at).push(path.to_owned());
        let (real, entry) = self.tree.find(path)?;
        if real.as_os_str() != path.as_os_str() {
            locked(&self.looked_at).push(real.clone());
        }
        Some(if entry == Entry::File { Found::File(real) } else { Found::Folder(real) })
    }
}
