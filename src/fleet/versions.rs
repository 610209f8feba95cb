//! The releases as they are now and as they were at a Git revision.

use std::path::{Path, PathBuf};

use super::{Fleet, Member, Shape};
use crate::error::{Error, Result};
use crate::fetch::Checkout;
use crate::settings::{Draft, ReleaseSpec, Settings};
use crate::source::{Layer, SetFlag};

pub struct Versions {
    pub id: String,
    pub new: Result<ReleaseSpec>,
    /// `None` where no revision is compared.
    pub old: Option<Result<ReleaseSpec>>,
}

/// Pairs each release with itself in the old fleet. One that only a side has is absent from the other.
pub fn versions(new: Fleet, old: Option<Fleet>) -> Vec<Versions> {
    let Some(mut old) = old else {
        let alone = |member: Member| Versions { id: member.id, new: member.spec, old: None };
        return new.members.into_iter().map(alone).collect();
    };
    let is_one_release = new.shape == Shape::Single && old.shape == Shape::Single;
    let mut pairs = Vec::new();
    for member in new.members {
        let before = match old.members.iter().position(|other| is_one_release || other.id == member.id) {
            Some(at) => old.members.remove(at).spec,
            None => Ok(absent(&member)),
        };
        pairs.push(Versions { id: member.id, new: member.spec, old: Some(before) });
    }
    for member in old.members {
        pairs.push(Versions { new: Ok(absent(&member)), id: member.id, old: Some(member.spec) });
    }
    pairs
}

fn absent(member: &Member) -> ReleaseSpec {
    match &member.spec {
        Ok(spec) => spec.absent(),
        Err(_) => ReleaseSpec::from(Draft::default()).absent(),
    }
}

impl Fleet {
    /// What the same command found at a revision. Files outside the repository are the same on both sides.
    pub fn at(checkout: &Checkout, mut settings_file: Option<PathBuf>, mut flags: Draft) -> Result<Self> {
        let mut past = Past { checkout, has_moved: false };
        flags.layers.retain_mut(|layer| match layer {
            Layer::File(path) | Layer::Set { flag: SetFlag::File, folder: path, .. } => past.had(path),
            _ => true,
        });
        let given = &mut flags.overrides;
        let sources = [&mut given.source, &mut given.application, &mut given.helm_release];
        let had_source = sources.into_iter().flatten().all(|path| past.had(path));
        let had_settings = settings_file.as_mut().is_some_and(|file| past.had(file));
        let settings = match settings_file {
            Some(file) if had_settings => Settings::read(&file)?,
            _ => Settings::empty_in(checkout.moved(Path::new(".")).unwrap_or_default()),
        };
        if !past.has_moved || given.source.as_deref() == Some(Path::new("-")) {
            return Err(Error::new("neither the source nor a values file is in this Git repository"));
        }
        if !had_source {
            return Ok(Self { shape: Shape::Single, members: Vec::new(), notes: Vec::new() });
        }
        let fleet = Self::find(&settings, &flags)?;
        for spec in fleet.members.iter().flat_map(|member| &member.spec) {
            checkout.complete(&spec.request.source)?;
        }
        Ok(fleet)
    }
}

struct Past<'a> {
    checkout: &'a Checkout,
    /// Whether any path so far was in the repository.
    has_moved: bool,
}

impl Past<'_> {
    /// Points a path of the repository at the checkout, and tells whether there is a file.
    fn had(&mut self, path: &mut PathBuf) -> bool {
        let Some(old) = self.checkout.moved(path) else { return true };
        self.has_moved = true;
        *path = old;
        path.exists()
    }
}
