//! Kustomizations as a source.

mod charts;
mod errors;
mod features;
mod overlays;
#[cfg(unix)]
mod remote;
mod safety;

use crate::support::{Folder, Run, run};

/// Files written one after the other, each below a line `== PATH`.
fn files(archive: &str) -> Folder {
    archive.split("\n== ").skip(1).fold(Folder::new(), |folder, file| {
        let (path, content) = file.split_once('\n').unwrap_or((file, ""));
        folder.with(path, format!("{content}\n"))
    })
}

fn kustomize(folder: &Folder, arguments: &str) -> Run {
    run(folder.command("kustomize").args(arguments.split(' ')), "")
}

const WEB: &str = "
== base/kustomization.yaml
resources: [web.yaml]
== base/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app
        image: registry.example.com:5000/app:1
        envFrom:
        - configMapRef: {name: settings}
        - secretRef: {name: login}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  ports:
  - {name: http, port: 80}";
