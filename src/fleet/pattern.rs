//! The dialects of glob that Argo CD and Flux take, each built on Go's `filepath.Match`.

use crate::glob::matches_glob;

/// Nested braces multiply, so a pattern stops growing here.
const MOST_ALTERNATIVES: usize = 1024;

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The folders of a pattern that come before its first wildcard.
pub fn fixed_start(pattern: &str) -> &str {
    let Some(first) = pattern.find(['*', '?', '[', '{']) else { return pattern };
    &pattern[..pattern[..first].rfind('/').map_or(0, |slash| slash + 1)]
}

/// `*` stays within a folder, `**` stands for any number of folders, and `{a,b}` for either.
pub fn matches_by_folder(pattern: &str, path: &str) -> bool {
    let steps: Vec<&str> = path.split('/').collect();
    alternatives(pattern).iter().any(|pattern| matched_lengths(pattern, &steps)[steps.len()])
}

/// `*` runs across folders, and `{a,b}` stands for either.
pub fn matches_across_folders(pattern: &str, path: &str) -> bool {
    let flat = |text: &str| text.replace('/', "\0");
    alternatives(pattern).iter().any(|pattern| matches_step(&flat(pattern), &flat(path)))
}

pub fn matches_step(pattern: &str, name: &str) -> bool {
    if let Some(ending) = pattern.strip_prefix('*').filter(|ending| !ending.contains(['*', '?', '[', '\\'])) {
        return name.ends_with(ending);
    }
    if is_glob(pattern) || pattern.contains('\\') {
        matches_glob(&pattern.replace("[!", "[^"), name)
    } else {
        pattern == name
    }
}

/// For each count of steps, whether the pattern matches that many from the start.
pub fn matched_lengths(pattern: &str, steps: &[&str]) -> Vec<bool> {
    let mut matched = vec![false; steps.len() + 1];
    matched[0] = true;
    for part in pattern.split('/').filter(|part| !part.is_empty() && *part != ".") {
        if part == "**" {
            (1..matched.len()).for_each(|length| matched[length] |= matched[length - 1]);
            continue;
        }
        for length in (1..matched.len()).rev() {
            matched[length] = matched[length - 1] && matches_step(part, steps[length - 1]);
        }
        matched[0] = false;
    }
    matched
}

fn alternatives(pattern: &str) -> Vec<String> {
    let (mut done, mut open) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(pattern) = open.pop() {
        // The innermost pair comes first, so its commas are its own.
        let pair = pattern.find('}').and_then(|end| Some((pattern[..end].rfind('{')?, end)));
        match pair {
            Some((start, end)) if done.len() + open.len() < MOST_ALTERNATIVES => {
                let choices = pattern[start + 1..end].split(',');
                open.extend(choices.map(|choice| [&pattern[..start], choice, &pattern[end + 1..]].concat()));
            }
            _ => done.push(pattern),
        }
    }
    done
}
