//! Gives each release of a list a name of its own, which is also that of its folder.

use foldhash::{HashMap, HashSet};

use super::Member;
use crate::error::{Error, Result};

pub fn folder_name(name: &str) -> String {
    let safe = name.replace(|mark: char| !mark.is_ascii_alphanumeric() && !"._-".contains(mark), "-");
    safe.trim_start_matches('.').to_owned()
}

/// An id as the name of a folder, which cannot be empty.
pub fn id_as_folder(id: &str) -> String {
    let name = folder_name(id);
    if name.is_empty() { "release".to_owned() } else { name }
}

/// An id that is unique stays. The others get their cluster before them, then their entry point, and at last a number.
pub fn make_unique(members: &mut [&mut Member]) -> Result<()> {
    let mut taken = HashSet::default();
    for Member { id, .. } in members.iter().map(|member| &**member).filter(|member| !member.is_declared()) {
        if id.is_empty() || folder_name(id) != *id {
            return Err(Error::new(format!(
                "{id:?} cannot name a folder; give that release an `id` of letters, digits, `.`, `_` and `-`"
            )));
        }
        if !taken.insert(id.to_lowercase()) {
            return Err(Error::new(format!("two releases are called {id}; give one an `id`")));
        }
    }
    for member in members.iter_mut().filter(|member| member.is_declared()) {
        member.id = id_as_folder(&member.id);
    }
    prefix_shared(members, |member| member.about.declaration.cluster.clone().unwrap_or_default());
    prefix_shared(members, |member| {
        member.about.declaration.entry.with_extension("").to_string_lossy().into_owned()
    });
    let mut numbers: HashMap<String, usize> = HashMap::default();
    for member in members.iter_mut().filter(|member| member.is_declared()) {
        let wanted = member.id.clone();
        while !taken.insert(member.id.to_lowercase()) {
            let number = numbers.entry(wanted.clone()).or_insert(1);
            *number += 1;
            member.id = format!("{wanted}-{number}");
        }
    }
    Ok(())
}

/// Where releases share an id and differ in something, puts that before it.
fn prefix_shared(members: &mut [&mut Member], prefix_of: fn(&Member) -> String) {
    let mut holders: HashMap<String, Vec<usize>> = HashMap::default();
    for (place, member) in members.iter().enumerate() {
        holders.entry(member.id.to_lowercase()).or_default().push(place);
    }
    for places in holders.into_values().filter(|places| places.len() > 1) {
        let prefixes = Vec::from_iter(places.iter().map(|place| prefix_of(members[*place])));
        if prefixes.iter().all(|prefix| *prefix == prefixes[0]) {
            continue;
        }
        for (place, prefix) in places.into_iter().zip(prefixes) {
            let (member, prefix) = (&mut members[place], folder_name(prefix.trim_start_matches(['.', '/'])));
            if member.is_declared() && !prefix.is_empty() {
                member.id = format!("{prefix}-{}", member.id);
            }
        }
    }
}
