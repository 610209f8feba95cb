//! A remote base's repository, fetched by the user's own `git` with the user's own logins.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::base::{allowed_urls, check_base_url};
use super::cache::digest;
use super::{Listener, confine, shown};
use crate::error::{Doing, Error, Result};
use crate::limits;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Repository {
    /// As Git takes it, so also `user@host:path`.
    pub url: String,
    /// A branch, a tag or a commit. Empty for the default branch.
    pub reference: String,
    pub has_submodules: bool,
}

/// What Git says when it never got to talk to the server, so that the cache may stand in for it.
const UNREACHABLE: [&str; 5] = [
    "Could not resolve host",
    "Failed to connect",
    "Connection refused",
    "timed out",
    "Network is unreachable",
];

/// These would point Git at the repository that trueup is run in, as they do within a Git hook.
const OF_ANOTHER_REPOSITORY: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

/// `user@host:path` as the URL that it stands for.
fn as_url(address: &str) -> String {
    match address.split_once([':', '/']) {
        Some((host, path)) if !address.contains("://") => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        _ => address.to_owned(),
    }
}

fn is_commit(reference: &str) -> bool {
    [40, 64].contains(&reference.len()) && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Repository {
    /// Its address for messages, without a scheme or a login.
    pub fn shown(&self) -> String {
        let url = shown(&as_url(&self.url));
        url.split_once("://").map_or(&*url, |(_, rest)| rest).to_owned()
    }

    fn check(&self) -> Result<()> {
        let is_plain = |mark: char| !mark.is_whitespace() && !mark.is_control() && !":*^~?[\\".contains(mark);
        if self.reference.starts_with(['-', '+']) || !self.reference.chars().all(is_plain) {
            return Err("a remote base's `ref` must be a branch, a tag or a commit".into());
        }
        // Git takes `helper::address` for a program to run, and ssh a host with a dash for an option.
        if self.url.starts_with('-')
            || (self.url.contains("::") && !self.url.contains('['))
            || ["@-", "//-"].iter().any(|it| self.url.contains(it))
        {
            return Err("a remote base's address is not that of a repository".into());
        }
        check_base_url(&as_url(&self.url))
    }

    /// The folder of its files at the reference, below `cache`.
    pub(super) fn checkout(&self, cache: &Path, listener: &mut Listener) -> Result<PathBuf> {
        self.check()?;
        let failure = format!("cannot fetch {}", self.shown());
        let home = cache.join(self.cache_key());
        fs::create_dir_all(&home).doing(format_args!("{failure}: cannot write {}", cache.display()))?;
        let scratch = tempfile::tempdir_in(&home).doing(&failure)?;
        let git = Git::new(&self.url, scratch.path().join("git"));
        let last = home.join(format!("{}.ref", digest(self.reference.as_bytes())));
        let (mut commit, name) = match self.resolve(&git) {
            Ok(found) => found,
            Err(error) => {
                let is_down = UNREACHABLE.iter().any(|sign| error.message.contains(sign));
                let known =
                    fs::read_to_string(&last).ok().filter(|commit| is_down && home.join(commit).is_dir());
                let commit = known.ok_or_else(|| Error::new(format!("{failure}: {error}")))?;
                listener.notes.push(format!(
                    "cannot reach {}; using the commit {commit} that it gave last time",
                    self.shown()
                ));
                (commit, String::new())
            }
        };
        if !home.join(&commit).is_dir() {
            let tree = scratch.path().join("tree");
            commit = self
                .fetch(&git, &name, &tree, &mut 0)
                .map_err(|error| Error { message: format!("{failure}: {error}"), ..error })?;
            // The folder appears whole or not at all. If another render was first, its folder is the same.
            let _ = fs::rename(&tree, home.join(&commit));
        }
        let _ = fs::write(last, &commit);
        let folder = home.join(commit).canonicalize().doing(&failure)?;
        confine::admit(&folder);
        Ok(folder)
    }

    /// Git finds its logins through the environment. With all of that in the key, the cache hands a private
    /// repository to nobody else, nor a submodule to a render that may not fetch it.
    fn cache_key(&self) -> String {
        let tells_login = |name: &str| {
            (name.starts_with("GIT_") && !OF_ANOTHER_REPOSITORY.contains(&name))
                || ["HOME", "XDG_CONFIG_HOME", "ARGOCD_APP_PROJECT_NAME", "ARGOCD_APP_SOURCE_REPO_URL"]
                    .contains(&name)
        };
        let mut login =
            Vec::from_iter(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(tells_login)));
        login.sort();
        digest(format!("{:?}", (&self.url, self.has_submodules, allowed_urls(), login)).as_bytes())
    }

    /// The commit that the reference stands for now, and the name to fetch it by.
    fn resolve(&self, git: &Git) -> Result<(String, String)> {
        let wanted = if self.reference.is_empty() { "HEAD" } else { &self.reference };
        if is_commit(wanted) {
            return Ok((wanted.to_lowercase(), wanted.to_owned()));
        }
        git.init()?;
        let listed = git.run(&["ls-remote", "--", &self.url, wanted, &format!("{wanted}^{{}}")])?;
        let commit_of = |name: &str| {
            listed
                .lines()
                .find_map(|line| line.strip_suffix(name)?.strip_suffix('\t').filter(|it| is_commit(it)))
        };
        let found = ["", "refs/", "refs/tags/", "refs/heads/"].iter().find_map(|start| {
            let name = format!("{start}{wanted}");
            Some((commit_of(&format!("{name}^{{}}")).or_else(|| commit_of(&name))?.to_owned(), name))
        });
        found.ok_or_else(|| {
            Error::new(format!("it has no branch or tag {wanted}, and a commit must be written in full"))
        })
    }

    /// Writes the files into `tree`, and returns their commit.
    fn fetch(&self, git: &Git, name: &str, tree: &Path, repositories: &mut usize) -> Result<String> {
        *repositories += 1;
        limits::SUBMODULES.check(*repositories, "the repository")?;
        git.init()?;
        git.run(&[
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            &self.url,
            name,
        ])?;
        let commit = git.run(&["rev-parse", "FETCH_HEAD^{commit}"])?.trim().to_owned();
        let listing = git.run(&["ls-tree", "-r", "-l", "-z", &commit])?;
        let entries: Vec<TreeEntry<'_>> = listing.split('\0').filter_map(TreeEntry::parse).collect();
        let size = entries.iter().map(|entry| 4096 + entry.size).sum();
        limits::REPOSITORY_BYTES.check(size, "the repository")?;
        fs::create_dir_all(tree).doing("cannot write its files")?;
        git.run(&["--work-tree", &tree.to_string_lossy(), "read-tree", "-u", "--reset", &commit])?;

        if !self.has_submodules {
            return Ok(commit);
        }
        // Git's own `submodule update` would follow whatever address the repository gives.
        for TreeEntry { object, path, .. } in entries.into_iter().filter(|entry| entry.kind == "commit") {
            let Some(url) = submodule_url(git, &commit, path) else { continue };
            let inner = Self { url: self.join(&url), reference: object.to_owned(), has_submodules: true };
            let git = Git::new(&inner.url, git.folder.with_extension(repositories.to_string()));
            let folder = tree.join(path);
            let fetched = if let (Ok(real), Ok(top)) = (folder.canonicalize(), tree.canonicalize())
                && real == top.join(path)
            {
                inner.check().and_then(|()| inner.fetch(&git, &inner.reference, &folder, repositories))
            } else {
                Err("its folder is a link".into())
            };
            fetched.map_err(|error| {
                Error { message: format!("its submodule {path}: {error}"), ..error }
                    .note("`submodules=false` in the base's address leaves submodules out")
            })?;
        }
        Ok(commit)
    }

    /// A submodule's address may be relative to that of its repository.
    fn join(&self, address: &str) -> String {
        if !address.starts_with("./") && !address.starts_with("../") {
            return address.to_owned();
        }
        let base = url::Url::parse(&format!("{}/", as_url(&self.url).trim_end_matches('/')));
        base.and_then(|base| base.join(address)).map_or_else(|_| String::new(), String::from)
    }
}

/// One line of `git ls-tree -l`.
struct TreeEntry<'a> {
    /// `blob`, or `commit` for a submodule.
    kind: &'a str,
    object: &'a str,
    /// Zero for a submodule.
    size: usize,
    path: &'a str,
}

impl<'a> TreeEntry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (about, path) = line.split_once('\t')?;
        let mut words = about.split_whitespace().skip(1);
        Some(Self {
            kind: words.next()?,
            object: words.next()?,
            size: words.next()?.parse().unwrap_or(0),
            path,
        })
    }
}

fn submodule_url(git: &Git, commit: &str, path: &str) -> Option<String> {
    let settings = git
        .run(&["config", "--no-includes", "--blob", &format!("{commit}:.gitmodules"), "--list", "-z"])
        .ok()?;
    let pairs = || settings.split('\0').filter_map(|pair| pair.split_once('\n'));
    let name = pairs().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| value == path))?;
    pairs().find(|(key, _)| key.strip_suffix(".url") == Some(name)).map(|(_, url)| url.to_owned())
}

/// Runs `git` in a bare repository of its own.
struct Git {
    folder: PathBuf,
    /// The transports that a redirect or a rewritten address may use.
    protocols: String,
    password: Option<String>,
}

impl Git {
    fn new(address: &str, folder: PathBuf) -> Self {
        let url = url::Url::parse(&as_url(address)).ok();
        let scheme = url.as_ref().map(url::Url::scheme).filter(|scheme| ["http", "file"].contains(scheme));
        let login = url
            .as_ref()
            .filter(|url| url.scheme() != "ssh")
            .map(|url| url.password().unwrap_or(url.username()));
        Self {
            folder,
            protocols: format!("https:ssh:{}", scheme.unwrap_or("https")),
            password: login.filter(|login| !login.is_empty()).map(str::to_owned),
        }
    }

    fn init(&self) -> Result<()> {
        self.run(&["init", "--quiet", "--bare", "--template="]).map(drop)
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        let redirects = if allowed_urls().is_some() { "false" } else { "initial" };
        let [stdout, stderr] = ["out", "err"].map(|ending| self.folder.with_file_name(ending));
        let create = |path| fs::File::create(path).doing("cannot run git");
        let mut command = Command::new("git");
        for name in OF_ANOTHER_REPOSITORY {
            command.env_remove(name);
        }
        command
            .arg("--git-dir")
            .arg(&self.folder)
            .args(["-c", &format!("http.followRedirects={redirects}"), "-c", "core.autocrlf=false"])
            .args(arguments)
            .envs([
                ("GIT_ALLOW_PROTOCOL", self.protocols.as_str()),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("LC_ALL", "C"),
            ])
            // Git LFS would ask whichever server the repository names.
            .env("GIT_LFS_SKIP_SMUDGE", "1")
            .stdin(Stdio::null())
            .stdout(create(&stdout)?)
            .stderr(create(&stderr)?);
        let (mut child, start) =
            (command.spawn().doing("cannot run git, which a remote base needs")?, Instant::now());
        let status = loop {
            if let Some(status) = child.try_wait().doing("cannot run git")? {
                break status;
            }
            if let Err(refusal) = limits::GIT_SECONDS.check(start.elapsed().as_secs() as usize, "git") {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(refusal.into());
            }
            std::thread::sleep(
                (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            );
        };
        let read = |path| fs::read(path).map(String::from_utf8_lossy_owned).doing("cannot run git");
        if status.success() {
            return read(&stdout);
        }
        let text = read(&stderr)?;
        match &self.password {
            Some(password) => Err(Error::new(text.trim().replace(password, "…"))),
            None => Err(Error::new(text.trim())),
        }
    }
}
