//! The controllers as processes, around the test's API server. Every address is in the test's own network namespace.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::kubelet::Kubelet;
use super::{api, git};
use crate::cluster::server::{CA_FILE, Cluster, Server, isolated};
use crate::support::{TRUEUP, project, run};

pub const JOB_IMAGE: &str = "example.com/trueup:1";

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Argocd,
    Flux,
}

pub struct Stack<'a> {
    pub cluster: &'a Cluster,
    pub kubelet: Kubelet<'a>,
    servers: Mutex<Vec<Server>>,
    repo_server: Mutex<Option<Server>>,
}

pub type Scenario<'a> = (String, Box<dyn FnOnce(&Stack<'_>) + Send + 'a>);

/// Runs a test on a new stack.
pub fn on(engine: Engine, test: impl FnOnce(&Stack<'_>)) {
    isolated(|cluster| {
        let stack = Stack {
            cluster,
            kubelet: Kubelet::new(cluster),
            servers: Mutex::default(),
            repo_server: Mutex::default(),
        };
        stack.start_kubernetes();
        match engine {
            Engine::Argocd => stack.start_argocd(),
            Engine::Flux => stack.start_flux(),
        }
        stack.kubelet.during(|| test(&stack));
    });
}

/// Waits until `state` has nothing more to complain of.
#[track_caller]
pub fn until(what: &str, mut state: impl FnMut() -> Result<(), String>) {
    let seconds = std::env::var("TRUEUP_TEST_PATIENCE").map_or(400, |given| given.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while let Err(complaint) = state() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}: {complaint}");
        std::thread::sleep(Duration::from_secs(1));
    }
}

pub fn require(holds: bool, complaint: impl ToString) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.to_string()) }
}

/// Where the programs' logs and the test's progress go, if they are to outlive it.
fn log_file(name: &str) -> Option<std::fs::File> {
    let folder = PathBuf::from(std::env::var_os("TRUEUP_TEST_LOGS")?);
    Some(
        std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(folder.join(format!("{name}.log")))
            .unwrap(),
    )
}

pub fn log(name: &str, line: &str) {
    use std::io::Write;
    if let Some(mut file) = log_file(name) {
        file.write_all(format!("{} {line}\n", jiff::Timestamp::now().strftime("%T")).as_bytes()).unwrap();
    }
}

impl Stack<'_> {
    /// Runs those that `TRUEUP_TEST_ONLY` matches, a few at a time. One that fails hides no other.
    pub fn run_all(&self, mut scenarios: Vec<Scenario<'_>>, at_once: usize) {
        let only = regex::Regex::new(&std::env::var("TRUEUP_TEST_ONLY").unwrap_or_default()).unwrap();
        scenarios.retain(|(name, _)| only.is_match(name));
        let (pending, failures) = (Mutex::new(scenarios.into_iter()), Mutex::new(Vec::new()));
        let next = || pending.lock().unwrap().next();
        std::thread::scope(|scope| {
            for _ in 0..at_once {
                scope.spawn(|| {
                    while let Some((name, scenario)) = next() {
                        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| scenario(self))) {
                            Ok(()) => log("progress", &format!("{name}: passed")),
                            Err(panic) => {
                                let reason = panic.downcast_ref::<String>().cloned().unwrap_or_default();
                                log("progress", &format!("{name}: FAILED: {reason}"));
                                failures.lock().unwrap().push(name);
                            }
                        }
                    }
                });
            }
        });
        assert_eq!(failures.into_inner().unwrap(), Vec::<String>::new());
    }

    fn command(&self, name: &str, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.cluster.folder.command(words.next().unwrap());
        let output = || log_file(name).map_or(std::process::Stdio::null(), Into::into);
        command.args(words).stdout(output()).stderr(output()).env("TMPDIR", self.path("tmp"));
        // Memory is cheaper than the time that Go takes to collect it.
        command.env("GOGC", "400");
        command
    }

    fn path(&self, within: &str) -> PathBuf {
        let path = self.cluster.folder.path().join(within);
        std::fs::create_dir_all(&path).unwrap();
        path
    }

    fn keep(&self, command: &mut Command) {
        let child = command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        self.servers.lock().unwrap().push(Server(child));
    }

    fn start_kubernetes(&self) {
        run(Command::new("ip").args("route add local 10.78.0.0/16 dev lo".split(' ')), "").ok();
        self.keep(&mut self.command("proxy", "kubectl proxy --address=127.0.0.1 --port=8001"));
        until("the proxy answers", || require(api::get("/version").is_object(), "it does not"));
        self.keep(&mut self.command(
            "kube-controller-manager",
            "kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
            --kube-api-qps=200 --kube-api-burst=400 --controllers=deployment,replicaset,statefulset,daemonset,job,garbagecollector,namespace,serviceaccount,endpoint,endpointslice,ttl-after-finished,pvc-protection,clusterrole-aggregation,disruption",
        ));
        git::serve(self.path("repositories"));
    }

    /// Applies the CRDs whose files in `TRUEUP_TEST_CRDS` have this in their names.
    fn define(&self, part: &str) {
        let folder = std::env::var("TRUEUP_TEST_CRDS")
            .expect("TRUEUP_TEST_CRDS names a folder of the controllers' CRDs");
        for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap()) {
            if file.file_name().to_string_lossy().contains(part) {
                self.cluster.kubectl(&format!("apply --server-side -f {}", file.path().display())).ok();
            }
        }
        until("the CRDs are established", || {
            let done = self.cluster.kubectl("wait --for condition=Established crd --all");
            require(done.status == 0, done.stderr)
        });
    }

    fn start_flux(&self) {
        self.define("toolkit.fluxcd.io");
        self.cluster.kubectl("create namespace flux-system").ok();
        self.path("artifacts");
        let own = [
            (
                "source-controller",
                "--storage-path=artifacts --storage-addr=127.0.0.1:9090 --storage-adv-addr=127.0.0.1:9090",
            ),
            ("kustomize-controller", "--concurrent=30"),
            ("helm-controller", "--concurrent=10"),
        ];
        for (program, flags) in own {
            let flags = flags.replace("=artifacts", &format!("={}", self.path("artifacts").display()));
            let shared = "--metrics-addr=0 --health-addr=0 --events-addr= --enable-leader-election=false
                --requeue-dependency=2s --max-retry-delay=5s";
            let mut command = self.command(program, &format!("{program} {shared} {flags}"));
            self.keep(command.env("RUNTIME_NAMESPACE", "flux-system"));
        }
    }

    /// It only knows how to connect as a pod does, so it gets a pod's files in a mount namespace of its own.
    pub fn start_sealed_secrets(&self) {
        self.define("sealedsecrets");
        let script = format!(
            "account=/var/run/secrets/kubernetes.io/serviceaccount
            mount -t tmpfs none /var/run && mkdir -p $account && cp {CA_FILE} $account/ca.crt && printf admin > $account/token &&
            exec sealed-secrets-controller --key-renew-period=0 --listen-addr=127.0.0.1:18090 --listen-metrics-addr=127.0.0.1:18091"
        );
        let mut command = self.command("sealed-secrets-controller", "unshare --mount sh -c");
        command.arg(script).env("POD_NAMESPACE", "kube-system");
        self.keep(command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", "6443"));
    }

    fn argocd(&self, program: &str, flags: &str) -> Command {
        let mut command = self.command(program, &format!("argocd {flags} --logformat=text"));
        command.envs([("ARGOCD_BINARY_NAME", program), ("ARGOCD_GPG_ENABLED", "false")]);
        command.env("ARGOCD_FAKE_IN_CLUSTER", "true").env("ARGOCD_PLUGINSOCKFILEPATH", self.path("sockets"));
        command.env("ARGOCD_ASK_PASS_SOCK", self.path("tmp").join("ask-pass.sock"));
        command.env("ARGOCD_SSH_DATA_PATH", self.path("ssh")).env("ARGOCD_TLS_DATA_PATH", self.path("tls"));
        // As the files in deploy/argocd set them.
        command.envs([("TRUEUP_RENDER_SENSITIVE", "true"), ("TRUEUP_JOB_IMAGE", JOB_IMAGE)]);
        command
    }

    fn start_argocd(&self) {
        self.define("app");
        self.cluster.kubectl("create namespace argocd").ok();
        self.cluster.apply(ARGOCD_SETTINGS).ok();
        self.keep(
            &mut self.command("redis", "redis-server --bind 127.0.0.1 --port 6379 --save 999999 999999"),
        );
        let config = format!("--config-dir-path={}", project("deploy/argocd/plugin").display());
        self.keep(
            self.argocd("argocd-cmp-server", &config).env("PATH", self.cluster.folder.path_with("trueup")),
        );
        self.restart_repo_server("false");
        self.keep(&mut self.argocd(
            "argocd-application-controller",
            "--namespace=argocd --redis=127.0.0.1:6379 --repo-server=127.0.0.1:8081 --repo-server-plaintext
            --commit-server=127.0.0.1:8086 --metrics-port=18082 --app-resync=120 --app-resync-jitter=0
            --self-heal-backoff-cap-seconds=5 --repo-server-timeout-seconds=180",
        ));
    }

    /// With this value of `TRUEUP_ENABLED`.
    pub fn restart_repo_server(&self, enabled: &str) {
        let mut running = self.repo_server.lock().unwrap();
        *running = None;
        let link = self.path("as-helm").join("helm");
        let _ = std::os::unix::fs::symlink(TRUEUP, &link);
        let mut command = self.argocd(
            "argocd-repo-server",
            "--address=127.0.0.1 --port=8081 --metrics-address=127.0.0.1 --metrics-port=18084 --redis=127.0.0.1:6379
            --disable-tls --client-ca-path= --plugin-use-manifest-generate-paths",
        );
        let path = format!("{}:{}", self.path("as-helm").display(), std::env::var("PATH").unwrap());
        *running = Some(Server(command.env("PATH", path).env("TRUEUP_ENABLED", enabled).spawn().unwrap()));
        until("the repo-server listens", || {
            std::net::TcpStream::connect("127.0.0.1:8081").map(drop).map_err(|error| error.to_string())
        });
    }
}

const ARGOCD_SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
data:
  resource.customizations.ignoreDifferences.apiextensions.k8s.io_CustomResourceDefinition: |
    jsonPointers: [/spec/preserveUnknownFields]
  # No operator runs here, and Argo CD would wait for this one's report.
  resource.customizations.health.monitoring.coreos.com_Prometheus: return {status = 'Healthy'}
  resource.exclusions: |
    - {apiGroups: ['', discovery.k8s.io, coordination.k8s.io, events.k8s.io], kinds: [Endpoints, EndpointSlice, Lease, Event]}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, namespace: argocd}
stringData: {server.secretkey: test}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec:
  sourceRepos: ['*']
  destinations: [{namespace: '*', server: '*'}]
  clusterResourceWhitelist: [{group: '*', kind: '*'}]
";
