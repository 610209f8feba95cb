//! Work on the text of paths, with no look at the disk. `Path`'s own methods parse each step anew, which is a fifth of
//! the search of a large repository, so a path that is clean already is handled as bytes.

use std::path::{Component, Path, PathBuf};

/// The text of a path that has no step `.` or `..` and no empty one, but for a `./` at its start, which is left out.
pub fn plain(path: &Path) -> Option<&str> {
    let text = path.to_str().filter(|_| cfg!(unix))?;
    let (text, steps) = match text.as_bytes() {
        [] | [b'.'] => return Some(""),
        [b'.', b'/', steps @ ..] => (&text[2..], steps),
        [b'/', steps @ ..] | steps => (text, steps),
    };
    steps.split(|byte| *byte == b'/').all(|step| !matches!(step, b"" | b"." | b"..")).then_some(text)
}

/// Without `.`, and with each `..` taken off where it can be, as Go does. The current folder is the empty path.
pub fn clean(path: impl Into<PathBuf>) -> PathBuf {
    let path = path.into();
    match plain(&path) {
        Some(text) if text.len() == path.as_os_str().len() => return path,
        Some(text) => return text.into(),
        None => {}
    }
    let mut cleaned = PathBuf::with_capacity(path.as_os_str().len());
    for step in path.components() {
        match (step, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(cleaned.pop()),
            _ => cleaned.push(step),
        }
    }
    cleaned
}

/// `Path::join`, in one allocation.
pub fn join(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::with_capacity(folder.as_os_str().len() + 1 + path.as_ref().as_os_str().len());
    joined.extend([folder, path.as_ref()]);
    joined
}

/// A local path, in the spelling that cannot be taken for `REPOSITORY/CHART`.
pub fn dotted(path: &Path) -> PathBuf {
    match plain(path) {
        Some("") => ".".into(),
        Some(text) => join(Path::new("."), text),
        None => Path::new(".").join(path).components().collect(),
    }
}

/// The rest of a clean path after a clean folder, which is empty for the folder itself.
pub fn below<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    match (path.to_str(), folder.to_str()) {
        (Some(path), Some(folder)) if cfg!(unix) && !matches!(folder, "" | "/") => {
            let rest = path.strip_prefix(folder)?;
            Some(Path::new(if rest.is_empty() { rest } else { rest.strip_prefix('/')? }))
        }
        _ => path.strip_prefix(folder).ok(),
    }
}

/// A [`plain`] path, as it is spelled from the current folder, whose real path is `here`.
pub fn from_here<'a>(path: &'a Path, here: &Path) -> Option<&'a str> {
    let text = plain(path)?;
    if text.starts_with('/') { below(Path::new(text), here)?.to_str() } else { Some(text) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..ProptestConfig::default() })]

        #[test]
        fn the_shortcuts_agree_with_the_standard_library(path in "[ab./]{0,7}", folder in "[ab./]{0,4}") {
            let (path, folder) = (Path::new(&path), Path::new(&folder));
            let text = |path: PathBuf| path.into_os_string();
            prop_assert_eq!(text(join(folder, path)), text(folder.join(path)));
            prop_assert_eq!(text(dotted(path)), text(Path::new(".").join(path).components().collect()));
            let as_in_go = crate::gotemplate::functions::clean_path(path.to_str().unwrap());
            prop_assert_eq!(text(clean(path)), if as_in_go == "." { "" } else { &as_in_go });
            let (path, folder) = (clean(path), clean(folder));
            prop_assert_eq!(below(&path, &folder), path.strip_prefix(&folder).ok());
        }
    }
}
