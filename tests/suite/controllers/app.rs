//! One release in a namespace and a Git repository of its own, by one of the ways in.

use serde_json::{Value as Json, json};

use super::api::{self, condition, core, items, name, text};
use super::git;
use super::stack::{JOB_IMAGE, Stack, log, require, until};
use crate::cluster::server::decoded;
use crate::support::{Run, TRUEUP, objects, run};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Way {
    AsHelm,
    Plugin,
    /// Argo CD on committed manifests.
    Rendered,
    Stages,
    Patches,
}

/// What renders the chart.
#[derive(Clone, Copy, PartialEq)]
pub enum Renderer {
    Helm,
    Trueup,
    /// For Argo CD's `helm`: whichever `TRUEUP_ENABLED` says.
    ServerDefault,
}

pub struct App<'a> {
    pub stack: &'a Stack<'a>,
    pub way: Way,
    /// That of the release, its namespace, and its Application or Kustomization.
    pub name: String,
    /// More flags for each render in CI.
    pub flags: String,
}

const KUSTOMIZATIONS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations";

impl<'a> App<'a> {
    pub fn new(stack: &'a Stack<'a>, way: Way, name: &str) -> Self {
        let app = Self { stack, way, name: name.to_owned(), flags: String::new() };
        app.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");
        app.write("chart/values.yaml", "");
        app.run("git", "init -q -b main").ok();
        api::send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        app
    }

    pub fn step(&self, what: &str) {
        log("progress", &format!("{}: {what}", self.name));
    }

    pub fn folder(&self) -> std::path::PathBuf {
        self.stack.cluster.folder.path().join("repositories").join(&self.name)
    }

    pub fn write(&self, path: &str, content: &str) {
        self.stack.cluster.folder.write(&format!("repositories/{}/{path}", self.name), content);
    }

    pub fn run(&self, program: &str, arguments: &str) -> Run {
        run(
            self.stack
                .cluster
                .folder
                .command(program)
                .current_dir(self.folder())
                .args(arguments.split_whitespace()),
            "",
        )
    }

    pub fn is_argocd(&self) -> bool {
        matches!(self.way, Way::AsHelm | Way::Plugin | Way::Rendered)
    }

    /// Runs a command of trueup's on the release, with the flags of its way in.
    pub fn trueup(&self, command: &str, flags: &str) -> Run {
        let release = format!("{0} chart -n {0}", self.name);
        let release = match self.way {
            Way::AsHelm | Way::Plugin => format!("{release} --target argocd --render-sensitive"),
            Way::Rendered => format!("{release} --target argocd"),
            Way::Stages => format!("{release} --target flux"),
            Way::Patches => "--helm-release out/release.yaml".to_owned(),
        };
        self.run(TRUEUP, &format!("{command} {release} {flags}"))
    }

    /// Renders the chart as CI would, commits, and has the engine look.
    pub fn publish(&self, renderer: Renderer) {
        let source = format!("--job-image {JOB_IMAGE} {}", self.flags);
        let flux = format!("{source} --flux-source GitRepository/{}", self.name);
        match (self.way, renderer) {
            (Way::AsHelm | Way::Plugin, _) => {}
            (Way::Patches, _) => self.write_helm_release(renderer, &flux),
            (_, Renderer::Trueup) => {
                let _ = std::fs::remove_file(self.folder().join("out/helm.yaml"));
                let flags = if self.way == Way::Stages { flux } else { source };
                self.trueup("render", &format!("{flags} --output-dir out")).ok();
            }
            _ => {
                let command = format!("template {0} chart -n {0} --include-crds {1}", self.name, self.flags);
                let rendered = self.run("helm", &command).ok();
                let pinned = objects(&rendered).into_iter().map(|mut object| {
                    if !["Definition", "Configuration"].iter().any(|end| text(&object["kind"]).ends_with(end))
                    {
                        object["metadata"]["namespace"] = self.name.as_str().into();
                    }
                    format!("---\n{}", trueup::yaml::write_json(&object))
                });
                self.write("out/helm.yaml", &pinned.collect::<String>());
            }
        }
        self.commit();
        self.declare(renderer);
        self.refresh("normal");
    }

    pub fn commit(&self) {
        self.run("git", "add -A --force").ok();
        self.run("git", "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m test")
            .ok();
    }

    /// Takes back the last commit, as a rollback through Git does.
    pub fn revert(&self) {
        self.run("git", "revert --no-commit HEAD").ok();
        self.commit();
        self.refresh("normal");
    }

    fn git_repository(&self) -> Json {
        json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository",
            "metadata": {"name": self.name, "namespace": "flux-system"},
            "spec": {"url": self.url(), "ref": {"branch": "main"}, "interval": "1m"},
        })
    }

    fn url(&self) -> String {
        format!("http://{}/{}", git::ADDRESS, self.name)
    }

    fn write_helm_release(&self, renderer: Renderer, flags: &str) {
        let source = json!({"kind": "GitRepository", "name": self.name, "namespace": "flux-system"});
        let mut release = json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease",
            "metadata": {"name": self.name, "namespace": self.name},
            "spec": {
                "interval": "15s", "timeout": "3m", "driftDetection": {"mode": "enabled"},
                "chart": {"spec": {"chart": "./chart", "sourceRef": source}},
                "install": {"strategy": {"name": "RetryOnFailure", "retryInterval": "10s"}},
                "upgrade": {"strategy": {"name": "RetryOnFailure", "retryInterval": "10s"}},
            },
        });
        if self.name.ends_with("client-side") {
            release["spec"]["install"]["serverSideApply"] = false.into();
        }
        self.write("source.yaml", &trueup::yaml::write_json(&self.git_repository()));
        self.write("out/release.yaml", &trueup::yaml::write_json(&release));
        let mut resources = vec!["release.yaml"];
        if renderer == Renderer::Trueup {
            let printed = self.trueup("flux patches", &format!("{flags} --output-dir out/jobs")).ok();
            json_patch::merge(&mut release, &objects(&printed)[0]);
            self.write("out/release.yaml", &trueup::yaml::write_json(&release));
            self.trueup("flux patches", &format!("{flags} --output-dir out/jobs --check")).ok();
            resources.push("jobs");
        }
        self.write("out/kustomization.yaml", &trueup::yaml::write_json(&json!({"resources": resources})));
    }

    fn application(&self) -> String {
        format!("/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/{}", self.name)
    }

    fn declare(&self, renderer: Renderer) {
        let declared = if self.is_argocd() {
            let mut source = json!({"repoURL": self.url(), "targetRevision": "main", "path": "chart"});
            match (self.way, renderer) {
                (Way::Rendered, _) => source["path"] = "out".into(),
                (Way::Plugin, Renderer::Trueup) => source["plugin"] = json!({"name": "trueup"}),
                (Way::AsHelm, Renderer::Trueup) => {
                    source["helm"] = json!({"parameters": [{"name": "trueup.enabled", "value": "true"}]});
                }
                _ => {}
            }
            let retry = json!({"limit": 3, "backoff": {"duration": "5s", "factor": 1}});
            json!({
                "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
                "metadata": {"name": self.name, "namespace": "argocd", "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
                "spec": {
                    "project": "default", "source": source,
                    "destination": {"server": "https://kubernetes.default.svc", "namespace": self.name},
                    "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "retry": retry},
                },
            })
            .to_string()
        } else {
            let sooner = json!({"interval": "30s", "retryInterval": "3s", "timeout": "40s"});
            let patch = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "any"}, "spec": sooner});
            let top = json!({
                "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
                "metadata": {"name": self.name, "namespace": "flux-system"},
                "spec": {
                    "sourceRef": {"kind": "GitRepository", "name": self.name}, "path": "./out", "prune": true,
                    "interval": "2m", "retryInterval": "3s",
                    "patches": [{"target": {"kind": "Kustomization"}, "patch": patch.to_string()}],
                },
            });
            format!("{}{top}", self.git_repository())
        };
        self.stack.cluster.apply(&declared).ok();
    }

    /// `depth` is Argo CD's: normal or hard.
    pub fn refresh(&self, depth: &str) {
        let (path, annotations) = match self.is_argocd() {
            true => (self.application(), json!({"argocd.argoproj.io/refresh": depth})),
            false => (
                format!(
                    "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories/{}",
                    self.name
                ),
                json!({"reconcile.fluxcd.io/requestedAt": jiff::Timestamp::now().to_string()}),
            ),
        };
        api::patch(&path, &json!({"metadata": {"annotations": annotations}}));
    }

    /// What keeps it from being Synced and Healthy, or Ready, at the last commit.
    pub fn state(&self, revision: &str) -> Result<(), String> {
        if self.is_argocd() {
            let app = api::get(&self.application());
            let (status, operation) = (&app["status"], &app["status"]["operationState"]);
            let is_done = app["operation"].is_null()
                && app["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null()
                && status["sync"]["revision"] == revision
                && status["sync"]["comparedTo"]["source"] == app["spec"]["source"]
                && operation["phase"] == "Succeeded";
            let behind =
                items(&status["resources"]).iter().filter(|resource| resource["status"] == "OutOfSync");
            let behind: Vec<_> = behind
                .map(|resource| format!("{}/{}", text(&resource["kind"]), text(&resource["name"])))
                .collect();
            return require(
                is_done && status["sync"]["status"] == "Synced" && status["health"]["status"] == "Healthy",
                format!(
                    "{} {} {} {} {} {behind:?}",
                    status["sync"]["status"],
                    status["health"]["status"],
                    operation["phase"],
                    operation["message"],
                    status["conditions"]
                ),
            );
        }
        let mut watched = self.kustomizations();
        require(!watched.is_empty(), "there is no Kustomization")?;
        if self.way == Way::Patches {
            watched.push(self.helm_release());
        }
        // A stage that waits for another only repeats its complaint.
        watched.sort_by_key(|object| condition(object, "Ready")["reason"] == "DependencyNotReady");
        for object in &watched {
            let (ready, status) = (condition(object, "Ready"), &object["status"]);
            let reached =
                status["lastAppliedRevision"].as_str().unwrap_or(text(&status["lastAttemptedRevision"]));
            let is_wanted = match object["kind"] == "HelmRelease" {
                true => std::fs::read_to_string(self.folder().join("chart/Chart.yaml"))
                    .unwrap()
                    .contains(&format!("{reached}\n")),
                false => reached.contains(revision),
            };
            let is_current = is_wanted && ready["observedGeneration"] == object["metadata"]["generation"];
            require(
                is_current && ready["status"] == "True",
                format!("{} at {reached}: {}", name(object), ready["message"]),
            )?;
        }
        Ok(())
    }

    pub fn helm_release(&self) -> Json {
        api::get(&format!("/apis/helm.toolkit.fluxcd.io/v2/namespaces/{0}/helmreleases/{0}", self.name))
    }

    fn kustomizations(&self) -> Vec<Json> {
        let mut found = api::list(&format!(
            "{KUSTOMIZATIONS}?labelSelector=kustomize.toolkit.fluxcd.io/name%3D{}",
            self.name
        ));
        found.push(api::get(&format!("{KUSTOMIZATIONS}/{}", self.name)));
        found
    }

    pub fn revision(&self) -> String {
        self.run("git", "rev-parse HEAD").ok().trim().to_owned()
    }

    #[track_caller]
    pub fn settle(&self, what: &str) {
        let (revision, mut last) = (self.revision(), String::new());
        until(&format!("{what} has settled"), || {
            self.state(&revision).inspect_err(|complaint| {
                if *complaint != last {
                    log("states", &format!("{}: {complaint}", self.name));
                    last.clone_from(complaint);
                }
            })
        });
        self.step(what);
    }

    /// Has the engine render and compare once more, and checks that this leaves everything as it is.
    #[track_caller]
    pub fn assert_stays(&self) {
        let marks = || {
            let operation = api::get(&self.application())["status"]["operationState"]["startedAt"].clone();
            (self.holdings(), operation, self.stack.kubelet.runs(&self.name, ""))
        };
        let before = marks();
        self.refresh("hard");
        // Flux's stages come round by themselves.
        std::thread::sleep(std::time::Duration::from_secs(if self.is_argocd() { 10 } else { 35 }));
        self.settle("a second look");
        assert_eq!(before, marks());
    }

    pub fn secret(&self, name: &str, key: &str) -> String {
        decoded(&api::get(&core(&self.name, &format!("secrets/{name}")))["data"][key])
    }

    pub fn pod_template(&self, deployment: &str) -> Json {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/{deployment}", self.name);
        api::get(&path)["spec"]["template"].take()
    }

    /// Each claim and Secret of the release, with what must not be lost of it.
    pub fn holdings(&self) -> Vec<(String, Json)> {
        let mut found = Vec::new();
        for secret in api::list(&core(&self.name, "secrets")) {
            if !name(&secret).contains("trueup") && secret["type"] != "helm.sh/release.v1" {
                let digest = trueup::engine::short_digest(&secret["data"].to_string());
                found.push((format!("Secret/{}", name(&secret)), digest.into()));
            }
        }
        let mut lasting = api::list(&core(&self.name, "persistentvolumeclaims"));
        lasting.extend(api::list(&format!("/apis/{0}.example.com/v1/namespaces/{0}/widgets", self.name)));
        for object in lasting.iter().filter(|object| object["metadata"]["deletionTimestamp"].is_null()) {
            found.push((name(object).to_owned(), object["metadata"]["uid"].clone()));
        }
        found
    }

    #[track_caller]
    pub fn assert_holds(&self, before: &[(String, Json)]) {
        let now = self.holdings();
        let lost: Vec<_> = before.iter().filter(|held| !now.contains(held)).collect();
        assert!(lost.is_empty(), "{} lost or changed {lost:?}", self.name);
    }

    /// Flux would go on applying it twice a minute, which starves the releases that come later.
    pub fn suspend(&self) {
        for kustomization in self.kustomizations().iter().rev().filter(|found| found.is_object()) {
            api::patch(
                &format!("{KUSTOMIZATIONS}/{}", name(kustomization)),
                &json!({"spec": {"suspend": true}}),
            );
        }
    }

    pub fn uninstall(&mut self) {
        if self.way == Way::Stages || self.way == Way::Patches {
            self.flags += " --flux-deletion-policy delete";
            self.publish(Renderer::Trueup);
            self.settle("the deletion policy");
        }
        let top =
            if self.is_argocd() { self.application() } else { format!("{KUSTOMIZATIONS}/{}", self.name) };
        api::delete(&top);
        until("the release is gone", || {
            let workloads = api::list(&format!("/apis/apps/v1/namespaces/{}/deployments", self.name));
            require(api::get(&top).is_null() && workloads.is_empty(), "it is not")
        });
        self.step("the uninstall");
    }
}
