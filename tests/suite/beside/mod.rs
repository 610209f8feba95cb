//! What Helm and kubectl accept, trueup accepts. Each test runs once with trueup and once with the original.
#![cfg(unix)]

/// Declares a test for both programs. The original's is in the ignored tier.
macro_rules! beside {
    (fn $name:ident($program:ident) $body:block) => {
        mod $name {
            use super::*;

            fn check($program: crate::beside::Program) $body

            #[test]
            fn trueup() {
                check(crate::beside::Program::Trueup);
            }

            #[test]
            #[ignore = "needs Helm and kubectl"]
            fn original() {
                check(crate::beside::Program::Original);
            }
        }
    };
}

mod encodings;
mod kubeconfigs;
mod logins;
pub mod mock;
mod networks;
mod outages;
mod registries;
mod repositories;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Folder, Run, TRUEUP, run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Trueup,
    Original,
}

impl Program {
    /// `helm template`, where `helm` is `helm` or `helm3`.
    fn template_of(self, helm: &str, folder: &Folder, arguments: &str) -> Command {
        let (program, verb) = match self {
            Program::Trueup if helm == "helm3" => (TRUEUP, "render --raw --helm-version 3"),
            Program::Trueup => (TRUEUP, "render --raw"),
            Program::Original => (helm, "template"),
        };
        let mut command = folder.command(program);
        command.args(verb.split(' ')).arg("demo").args(arguments.split_whitespace());
        command
    }

    fn template(self, folder: &Folder, arguments: &str) -> Run {
        run(&mut self.template_of("helm", folder, arguments), "")
    }

    /// A command that asks the cluster for its version, and does not try again. The flags are spelled as Helm's.
    fn asking_cluster(self, folder: &Folder, flags: &str) -> Command {
        let (program, arguments) = match self {
            Program::Trueup => (TRUEUP, format!("capabilities --timeout 0 {flags}")),
            Program::Original => {
                let flags = flags.replace("kube-apiserver", "server").replace("kube-as-user", "as");
                let flags = flags.replace("kube-ca-file", "certificate-authority").replace("--kube-", "--");
                ("kubectl", format!("get --raw /version {flags}"))
            }
        };
        let mut command = folder.command(program);
        command.args(arguments.split_whitespace());
        command
    }

    fn ask_cluster(self, folder: &Folder, flags: &str) -> Run {
        run(&mut self.asking_cluster(folder, flags), "")
    }
}

fn write_script(folder: &Folder, path: &str, script: &str) {
    folder.write("script", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(folder.path().join("script"), PermissionsExt::from_mode(0o755)).unwrap();
    // A file that this process has written may still be open in another thread's child, and then cannot be run.
    let copy = r#"mkdir -p "$(dirname "$0")" && cp script "$0""#;
    run(folder.command("sh").args(["-c", copy, path]), "").ok();
}

/// The archive of the chart `db`, which prints its version.
fn chart(version: &str) -> Vec<u8> {
    crate::charts::archive(&[
        ("db/Chart.yaml", &format!("apiVersion: v2\nname: db\nversion: {version}")),
        ("db/templates/a.yaml", "kind: A\nversion: {{ .Chart.Version }}"),
    ])
}

/// An index with version 1.0.0 of `db` at this URL.
fn index(url: &str) -> String {
    format!(
        "apiVersion: v1\nentries:\n  db:\n  - {{apiVersion: v2, name: db, version: 1.0.0, urls: ['{url}']}}\n"
    )
}
