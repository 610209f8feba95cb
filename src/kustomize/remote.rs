//! The many ways to write a base that is in a Git repository.

use std::path::{Component, Path};

use super::folder::clean;
use crate::fetch::git::Repository;

pub struct Base {
    pub repository: Repository,
    /// The folder within the repository.
    pub path: String,
}

fn strip_any_case<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_at_checked(start.len())
        .filter(|(head, _)| head.eq_ignore_ascii_case(start))
        .map(|(_, rest)| rest)
}

impl Base {
    /// `None` for what Kustomize takes for a local path.
    pub fn parse(entry: &str) -> Option<Self> {
        let (address, query) = entry.split_once('?').unwrap_or((entry, ""));
        let (host, rest) = split_host(strip_any_case(address, "git::").unwrap_or(address))?;
        let (repository, path) = split_marked(rest).or_else(|| {
            if host == "file://" {
                return Some((rest, ""));
            }
            let owner = rest.find('/')? + 1;
            Some(rest.split_at(rest[owner..].find('/').map_or(rest.len(), |length| owner + length)))
        })?;
        let path = path.strip_prefix('/').unwrap_or(path);
        if repository.is_empty() || clean(Path::new(path)).components().next() == Some(Component::ParentDir) {
            return None;
        }
        let given = |name: &str| {
            url::form_urlencoded::parse(query.as_bytes())
                .find(|(key, value)| key == name && !value.is_empty())
                .map(|(_, value)| value.into_owned())
        };
        let repository = Repository {
            url: host + repository,
            reference: given("ref").or_else(|| given("version")).unwrap_or_default(),
            has_submodules: !given("submodules")
                .is_some_and(|word| ["0", "f", "false"].contains(&word.to_lowercase().as_str())),
        };
        Some(Self { repository, path: path.to_owned() })
    }
}

/// Whether a web address says by its form that it is a repository's, and not a file's.
pub fn is_marked(url: &str) -> bool {
    let path = url.split('?').next().and_then(|address| address.splitn(4, '/').nth(3)).unwrap_or_default();
    path.contains("//") || path.contains("_git/") || path.split('/').any(|step| step.ends_with(".git"))
}

/// What goes before the repository's path in the address that Git gets, and the rest.
fn split_host(address: &str) -> Option<(String, &str)> {
    let schemes = ["ssh://", "https://", "http://", "file://"];
    let (scheme, rest) = schemes
        .into_iter()
        .find_map(|scheme| Some((scheme, strip_any_case(address, scheme)?)))
        .unwrap_or(("", address));
    if scheme == "file://" {
        return Some((scheme.to_owned(), rest));
    }
    let is_user = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|mark| mark.is_ascii_alphanumeric() || mark == '-')
    };
    let (user, rest) =
        rest.split_at(rest.find('@').filter(|at| is_user(&rest[..*at])).map_or(0, |at| at + 1));
    let is_github = ["github.com/", "github.com:"].iter().any(|host| strip_any_case(rest, host).is_some());
    if scheme.is_empty() && user.is_empty() && !is_github {
        return None;
    }
    let ends: &[char] = if scheme.is_empty() { &['/', ':'] } else { &['/'] };
    let (host, rest) = rest.split_at(rest.find(ends)? + 1);
    let host = match is_github {
        true if scheme == "ssh://" || !user.is_empty() => format!("{user}github.com:"),
        true => "https://github.com/".to_owned(),
        false => [scheme, user, host].concat(),
    };
    Some((host, rest))
}

/// Parts a repository from its folder at `_git/NAME`, `//` or `.git`.
fn split_marked(rest: &str) -> Option<(&str, &str)> {
    if let Some(name) = rest.find("_git/").map(|at| at + "_git/".len()) {
        return Some(rest.split_at(rest[name..].find('/').map_or(rest.len(), |length| name + length)));
    }
    rest.split_once("//").or_else(|| Some(rest.split_at(rest.find(".git")? + ".git".len())))
}
