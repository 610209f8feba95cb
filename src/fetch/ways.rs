//! Tells by a few lookups how a path stands to a revision's changes and links. Most paths lead to none, and resolving
//! each would take a tenth of a large repository's diff.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashMap;

use crate::paths;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// Nothing at, above or below the path is changed or a link.
    Aside,
    AboveLink,
    AboveChange,
    /// The path has to be resolved.
    Unknown,
}

/// By the path from the current folder.
pub struct Ways(HashMap<String, Way>);

impl Ways {
    /// The names start at `top`, and `here` is the current folder.
    pub fn to<'a>(
        changed: &'a BTreeSet<String>,
        links: impl Iterator<Item = &'a String>,
        top: &Path,
        here: &Path,
    ) -> Self {
        let mut ways = Self(HashMap::default());
        let Some(start) = paths::below(here, top) else {
            ways.mark("", Way::Unknown);
            return ways;
        };
        let changed = changed.iter().map(|name| (Path::new(name), Way::AboveChange));
        for (name, above) in changed.chain(links.map(|name| (Path::new(name), Way::AboveLink))) {
            if start.starts_with(name) {
                ways.mark("", Way::Unknown);
            } else if let Some(name) = paths::below(name, start).and_then(Path::to_str) {
                folders_of(name).for_each(|folder| ways.mark(folder, above));
                ways.mark(name, Way::Unknown);
            }
        }
        ways
    }

    fn mark(&mut self, name: &str, way: Way) {
        let known = self.0.entry(name.to_owned()).or_insert(way);
        *known = way.max(*known);
    }

    pub fn at(&self, path: &Path, here: &Path) -> Way {
        let Some(name) = paths::from_here(path, here) else { return Way::Unknown };
        let way_at = |name: &str| self.0.get(name).copied().unwrap_or(Way::Aside);
        let settled = folders_of(name).map(way_at).find(|way| matches!(way, Way::Aside | Way::Unknown));
        settled.unwrap_or_else(|| way_at(name))
    }
}

/// From the current folder, which is the empty text, down.
fn folders_of(name: &str) -> impl Iterator<Item = &str> {
    [0].into_iter().chain(memchr::memchr_iter(b'/', name.as_bytes())).map(|end| &name[..end])
}
