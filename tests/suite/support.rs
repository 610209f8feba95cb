//! Runs the real binary on files that a test writes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value as Json;

/// The binary of this build, unless the tests are compiled for another one, such as the one that is shipped.
pub const TRUEUP: &str = match option_env!("TRUEUP_UNDER_TEST") {
    Some(other) => other,
    None => env!("CARGO_BIN_EXE_trueup"),
};

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A chart `app` with one template.
    pub fn chart(template: &str) -> Self {
        Self::new()
            .with("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
            .with("app/templates/all.yaml", template)
    }

    pub fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path().join(path)).unwrap()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Every file below a folder, sorted.
    pub fn files(&self, below: &str) -> Vec<String> {
        fn walk(path: PathBuf) -> Vec<PathBuf> {
            match std::fs::read_dir(&path) {
                Ok(entries) => entries.flat_map(|entry| walk(entry.unwrap().path())).collect(),
                Err(_) => vec![path],
            }
        }
        let root = self.path().join(below);
        let mut files: Vec<_> = walk(root.clone())
            .iter()
            .map(|file| file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned())
            .collect();
        files.sort();
        files
    }

    /// A command that sees nothing of the developer's environment, their kubeconfig least of all.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path())
            .env_clear()
            .env("HOME", self.path())
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("KUBECONFIG", self.path().join("kubeconfig"));
        command
    }

    /// Commits everything, in a repository that is made if need be.
    pub fn commit(&self) {
        for line in
            ["init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -q -m test"]
        {
            run(self.command("git").args(line.split(' ')), "").ok();
        }
    }

    /// A PATH on which the binary comes first, under this name.
    #[cfg(unix)]
    pub fn path_with(&self, name: &str) -> std::ffi::OsString {
        let folder = self.path().join(".bin");
        std::fs::create_dir_all(&folder).unwrap();
        let _ = std::os::unix::fs::symlink(TRUEUP, folder.join(name));
        std::env::join_paths(
            [folder].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
        )
        .unwrap()
    }

    /// The arguments are split at spaces.
    pub fn trueup(&self, arguments: &str) -> Run {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: &str, arguments: &str) -> Run {
        run(self.command(TRUEUP).args(arguments.split_whitespace()), input)
    }
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn run(command: &mut Command, input: &str) -> Run {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run {
        status: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}\n{}", self.stderr, self.stdout);
        self.stdout
    }

    /// What it said, having printed nothing.
    #[track_caller]
    pub fn fails(self, status: i32) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (status, ""), "{}", self.stderr);
        self.stderr
    }

    #[track_caller]
    pub fn transcript(self) -> String {
        let stderr = self.stderr.clone();
        format!("{}=== stderr ===\n{stderr}", self.ok())
    }
}

pub fn objects(stream: &str) -> Vec<Json> {
    let documents = trueup::yaml::split_documents(stream).into_iter();
    documents
        .map(|chunk| trueup::yaml::read_first(chunk.text).unwrap().into_json())
        .filter(|body| !body.is_null())
        .collect()
}

/// As kubectl takes it.
pub fn exact_label(object: &Json) -> String {
    format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

/// Without the digest that tells the Jobs of two sources apart.
pub fn label(object: &Json) -> String {
    static DIGEST: LazyLock<Regex> = LazyLock::new(|| Regex::new("-[0-9a-f]{8}-trueup-").unwrap());
    DIGEST.replace(&exact_label(object), "-trueup-").into_owned()
}

/// A line for each object, with its Argo CD hook and wave.
pub fn outline(stream: &str) -> String {
    let line = |object: &Json| {
        let mark =
            |key: &str| object["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")].as_str();
        format!(
            "{:<8} {:>2}  {}\n",
            mark("hook").unwrap_or("-"),
            mark("sync-wave").unwrap_or("0"),
            label(object)
        )
    };
    objects(stream).iter().map(line).collect()
}

#[track_caller]
pub fn find(stream: &str, wanted: &str) -> Json {
    objects(stream)
        .into_iter()
        .find(|object| label(object) == wanted)
        .unwrap_or_else(|| panic!("no {wanted} in\n{stream}"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// The same cases on every run.
pub fn runner(cases: u32) -> proptest::test_runner::TestRunner {
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })
}

/// A file of the project that is derived from something else. `TRUEUP_RECORD=1` writes it anew.
#[track_caller]
pub fn assert_current(path: &str, wanted: &str) {
    let file = project(path);
    if std::env::var_os("TRUEUP_RECORD").is_some() {
        std::fs::write(&file, wanted).unwrap();
    }
    let is_current = std::fs::read_to_string(file).is_ok_and(|text| text.replace("\r\n", "\n") == wanted);
    assert!(is_current, "{path} is stale; run the tests with TRUEUP_RECORD=1");
}
