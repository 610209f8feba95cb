//! Slash-separated paths, as text: nothing here touches a file.

use super::{Function, Pace, reads};

pub const TABLE: &[Function] = &[
    reads("base", "s", |_, a| {
        let path = a.text(0);
        let last = path.rsplit('/').find(|part| !part.is_empty());
        Ok(last.unwrap_or(if path.is_empty() { "." } else { "/" }).into())
    }),
    reads("dir", "s", |_, a| {
        let path = a.text(0);
        Ok(clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into())
    })
    .at(Pace::ByCharacter),
    reads("ext", "s", |_, a| {
        let path = a.text(0);
        Ok(path
            .rfind(['.', '/'])
            .map(|at| &path[at..])
            .filter(|end| end.starts_with('.'))
            .unwrap_or_default()
            .into())
    }),
    reads("clean", "s", |_, a| Ok(clean(&a.text(0)).into())).at(Pace::ByCharacter),
    reads("isAbs", "s", |_, a| Ok(a.str(0).starts_with(b"/").into())),
];

/// Go's `path.Clean`.
pub fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if is_absolute || parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
