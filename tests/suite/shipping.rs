//! The files that a release consists of, and the scripts that pack and download it.
#![cfg(target_os = "linux")]

use std::path::Path;

use regex_lite::Regex;

use crate::remote::Server;
use crate::support::{Folder, Run, TRUEUP, assert_current, assert_has, project, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_shipped_files_name_the_image_of_this_version() {
    let name = std::fs::read_to_string(project("deploy/image")).unwrap();
    assert!(
        name.trim().ends_with("/trueup"),
        "the image must be called trueup, so that it can be found again"
    );
    let image = format!("{}:{VERSION}", name.trim());
    let (any_image, any_version) =
        (Regex::new(r"[\w.:/-]+/trueup:[\w.-]+").unwrap(), Regex::new(r"(?m)^version: .*$").unwrap());
    let mut count = 0;
    for file in walkdir::WalkDir::new(project("deploy")).into_iter().flatten() {
        let Ok(text) = std::fs::read_to_string(file.path()) else { continue };
        count += any_image.find_iter(&text).count();
        let text = any_image.replace_all(&text, &image);
        assert_current(
            file.path().to_str().unwrap(),
            &any_version.replace(&text, format!("version: {VERSION}")),
        );
    }
    assert!(count > 0);
}

#[test]
fn the_jobs_can_run_the_published_image() {
    let folder = Folder::chart(&crate::parts::secret("db", "stringData: {password: {{ randAlphaNum 9 }} }"));
    let done = folder.trueup("render app --target argocd --job-image published");
    match trueup::publisher::image() {
        Some(image) => assert_has(&done.ok(), &format!("image: {image}")),
        None => assert_has(&done.fails(2), "no image of this trueup is published"),
    }
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflows_pass_actionlint() {
    let folder = Folder::new();
    run(folder.command("actionlint").arg(project(".github/workflows/release.yml")), "").ok();
}

fn download(folder: &Folder, server: &Server, machine: &str) -> Run {
    let mut command = folder.command(project("release/download"));
    run(command.args([&server.url, "bin"]).env("RUNNER_OS", "Linux").env("RUNNER_ARCH", machine), "")
}

#[test]
#[ignore = "needs curl"]
fn the_action_takes_a_release_only_if_it_is_of_the_same_source_and_has_its_sum() {
    let (folder, target) = (Folder::new(), "x86_64-unknown-linux-gnu");
    let served = folder.path().to_owned();
    let server = Server::start(move |path, _| {
        let file = path.strip_prefix(&format!("/releases/download/v{VERSION}/"));
        match file.and_then(|file| std::fs::read(served.join(file)).ok()) {
            Some(content) => ("200 OK".to_owned(), content),
            None => ("404 No".to_owned(), Vec::new()),
        }
    });
    assert_has(&download(&folder, &server, "X64").ok(), "has no SOURCE_HASH");

    let pack = |tag: &str| {
        let binaries = Path::new(TRUEUP).parent().unwrap();
        run(folder.command(project("release/pack")).args([tag, target]).arg(binaries).env("GZIP", "-1"), "")
    };
    assert_has(&pack("v0.0.0").fails(1), "The tag is v0.0.0");
    pack(&format!("v{VERSION}")).ok();
    let archive = format!("trueup-v{VERSION}-{target}.tar.gz");
    folder.write("SOURCE_HASH", "another");
    assert_has(&download(&folder, &server, "X64").ok(), "This revision differs");
    folder.write("SOURCE_HASH", run(&mut folder.command(project("release/source-hash")), "").ok());
    folder.write("SHA256SUMS", format!("{}  {archive}\n", "0".repeat(64)));
    assert_has(&download(&folder, &server, "X64").fails(1), "does not have the sum");
    assert_has(&download(&folder, &server, "X86").ok(), "No binary is released");
    assert!(!folder.path().join("bin").exists());

    folder.write("SHA256SUMS", run(folder.command("sha256sum").arg(&archive), "").ok());
    download(&folder, &server, "X64").ok();
    assert_has(&run(folder.command(folder.path().join("bin/trueup")).arg("--version"), "").ok(), VERSION);
}
