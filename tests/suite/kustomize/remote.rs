//! Bases that are named by their URL. Each repository and server here is the test's own.

use super::{WEB, files};
use crate::beside::mock::{self, Mock};
use crate::support::{Folder, Run, TRUEUP, assert_has, assert_lacks, run};

fn git(repository: &Folder, arguments: &str) -> String {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"];
    run(repository.command("git").args(identity).args(arguments.split(' ')), "").ok().trim().to_owned()
}

fn url(repository: &Folder) -> String {
    format!("file://{}", repository.path().display())
}

fn repository() -> Folder {
    let repository = files(WEB);
    repository.commit();
    repository
}

fn build(user: &Folder, entry: &str, variables: &[(&str, &str)]) -> Run {
    user.write("app/kustomization.yaml", format!("resources:\n- '{entry}'\n"));
    run(user.command(TRUEUP).args(["render", "--raw", "app"]).envs(variables.iter().copied()), "")
}

#[test]
fn a_branch_is_followed_and_a_tag_or_a_commit_is_not() {
    let (repository, user) = (repository(), Folder::new());
    let (url, first) = (url(&repository), git(&repository, "rev-parse HEAD"));
    let at = |reference: &str| {
        build(&user, &format!("{url}//base?ref={reference}"), &[("TRUEUP_ALLOWED_URLS", &url)]).ok()
    };
    git(&repository, "tag -a v1 -m v1");
    assert_has(&at(""), "name: web");
    repository.write("base/kustomization.yaml", "resources: [web.yaml]\nnamePrefix: new-");
    repository.commit();
    assert_has(&at(""), "name: new-web");
    assert_has(&at(&git(&repository, "branch --show-current")), "name: new-web");
    assert_lacks(&at("v1"), "new-");
    assert_eq!(at(&first), at("v1"));
}

#[test]
fn a_cached_commit_needs_no_server_but_the_same_login() {
    let (repository, user) = (repository(), Folder::new());
    let url = url(&repository);
    let (entry, allowed) = (
        format!("{url}//base?ref={}", git(&repository, "rev-parse HEAD")),
        ("TRUEUP_ALLOWED_URLS", url.as_str()),
    );
    let fetched = build(&user, &entry, &[allowed]).ok();
    drop(repository);
    assert_eq!(build(&user, &entry, &[allowed]).ok(), fetched);
    assert_has(&build(&user, &entry, &[allowed, ("GIT_ASKPASS", "/another/login")]).fails(2), "cannot fetch");
}

#[test]
fn only_https_and_ssh_are_allowed_unless_there_is_a_list() {
    let (repository, user) = (repository(), Folder::new());
    let (url, server) = (url(&repository), Mock::plain(|_| mock::ok("{kind: A, metadata: {name: a}}")));
    for entry in [format!("{url}//base"), format!("{}/a.yaml", server.url), format!("{}/a/b.git", server.url)]
    {
        let said = build(&user, &entry, &[]).fails(2);
        assert_has(&said, "only HTTPS and SSH");
        assert_has(&said, "app/kustomization.yaml:2");
        assert_has(
            &build(&user, &entry, &[("TRUEUP_ALLOWED_URLS", &format!("{url}-other"))]).fails(2),
            "not allowed",
        );
    }
    assert!(server.take().is_empty());
}

#[test]
fn a_ref_is_never_an_option_or_a_refspec() {
    let (repository, user) = (repository(), Folder::new());
    let url = url(&repository);
    for reference in ["--depth=2", "%2BHEAD", "HEAD:refs/heads/a"] {
        let said =
            build(&user, &format!("{url}//base?ref={reference}"), &[("TRUEUP_ALLOWED_URLS", &url)]).fails(2);
        assert_has(&said, "must be a branch, a tag or a commit");
    }
}

#[test]
fn a_submodule_must_be_allowed_too() {
    let (inner, outer, user) = (repository(), Folder::new(), Folder::new());
    outer.write("kustomization.yaml", "resources: [vendor/base]");
    outer.commit();
    git(&outer, &format!("submodule add -q {} vendor", url(&inner)));
    outer.commit();
    let both = format!("{},{}", url(&outer), url(&inner));
    assert_has(&build(&user, &url(&outer), &[("TRUEUP_ALLOWED_URLS", &both)]).ok(), "kind: Service");
    assert_has(
        &build(&user, &url(&outer), &[("TRUEUP_ALLOWED_URLS", &url(&outer))]).fails(2),
        "its submodule vendor",
    );
}

#[test]
fn a_remote_base_reads_nothing_outside_its_repository() {
    let (repository, user) = (Folder::new(), Folder::new().with("private.txt", "hunter2"));
    repository.write("kustomization.yaml", "configMapGenerator: [{name: a, files: [link]}]");
    std::os::unix::fs::symlink(user.path().join("private.txt"), repository.path().join("link")).unwrap();
    repository.commit();
    user.write("trueup.yaml", "defaults: {loadRestrictor: LoadRestrictionsNone}");
    let url = url(&repository);
    assert_has(&build(&user, &url, &[("TRUEUP_ALLOWED_URLS", &url)]).fails(2), "there is no file");
}

#[test]
fn a_redirect_must_be_allowed_too() {
    let target = Mock::plain(|_| mock::ok("{kind: A, metadata: {name: fetched}}"));
    let head = format!("302 Found\r\nlocation: {}/a.yaml", target.url);
    let (server, user) = (Mock::plain(move |_| mock::status(&head)), Folder::new());
    for path in ["a.yaml", "a/b.git"] {
        build(&user, &format!("{}/{path}", server.url), &[("TRUEUP_ALLOWED_URLS", &server.url)]).fails(2);
        assert!(!server.take().is_empty() && target.take().is_empty(), "{path}");
    }
    let both = format!("{},{}", server.url, target.url);
    assert_has(
        &build(&user, &format!("{}/a.yaml", server.url), &[("TRUEUP_ALLOWED_URLS", &both)]).ok(),
        "name: fetched",
    );
}

#[test]
fn an_error_shows_no_login() {
    let server = Mock::plain(|_| mock::status("404 Not Found"));
    let url = format!("http://user:hunter2@{}", server.address);
    for path in ["a.yaml?token=hunter2", "a/b.git"] {
        let said = build(&Folder::new(), &format!("{url}/{path}"), &[("TRUEUP_ALLOWED_URLS", &url)]).fails(2);
        assert_has(&said, &server.address);
        assert_lacks(&said, "hunter2");
    }
}
