//! A disposable API server, and the calls that tests make to it.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use data_encoding::BASE64;
use serde_json::Value as Json;

use crate::support::{Folder, Run, run};

/// Endpoints may not be loopback addresses, so the test's network namespace has this one too.
pub const NODE_ADDRESS: &str = "10.77.0.1";
pub const CA_FILE: &str = "certs/apiserver.crt";
const INSIDE: &str = "TRUEUP_TEST_ISOLATED";

pub struct Cluster {
    pub folder: Folder,
    _servers: [Server; 2],
}

pub struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn isolated(test: impl FnOnce(&Cluster)) {
    in_own_network(|| test(&Cluster::start()));
}

/// Starts the calling test again with a network, processes and mounts of its own.
pub fn in_own_network(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let script = format!("ip link set lo up && ip address add {NODE_ADDRESS}/32 dev lo && \"$@\"");
    let mut command = Command::new("unshare");
    command
        .args([
            "--map-root-user",
            "--net",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-c",
            &script,
            "sh",
        ])
        .env(INSIDE, "1");
    command.arg(std::env::current_exe().unwrap()).args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--ignored",
        "--nocapture",
    ]);
    let inner = run(&mut command, "");
    assert!(inner.status == 0 && inner.stdout.contains("1 passed"), "{}", inner.stderr);
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Cluster {
    fn start() -> Self {
        let kubeconfig = format!(
            "{{apiVersion: v1, kind: Config, current-context: test, contexts: [{{name: test, context: {{cluster: test, user: admin, namespace: apps}}}}],
            clusters: [{{name: test, cluster: {{server: 'https://127.0.0.1:6443', certificate-authority: {CA_FILE}}}}}], users: [{{name: admin, user: {{token: admin}}}}]}}"
        );
        let folder = Folder::chart("")
            .with("kubeconfig", kubeconfig)
            .with("tokens.csv", "admin,admin,1,system:masters\n");
        folder.write("accounts.key", trueup::pki::new_key("ecdsa").unwrap());
        let start = |line: &str| {
            let mut words = line.split_whitespace();
            Server(
                folder
                    .command(words.next().unwrap())
                    .args(words)
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .expect(line),
            )
        };
        let etcd = start(
            "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380",
        );
        let api = start(
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --bind-address=127.0.0.1 --secure-port=6443
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=127.77.0.0/16
            --token-auth-file=tokens.csv --authorization-mode=RBAC --allow-privileged=true --enable-aggregator-routing=true
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
            --service-account-issuer=https://127.0.0.1 --disable-admission-plugins=ServiceAccount",
        );
        let cluster = Self { folder, _servers: [etcd, api] };
        eventually("the API server is ready", || {
            cluster.kubectl("get --raw /readyz").status == 0
                && cluster.kubectl("create namespace apps").status == 0
        });
        cluster
    }

    pub fn kubectl(&self, arguments: &str) -> Run {
        self.kubectl_with(arguments, "")
    }

    pub fn kubectl_with(&self, arguments: &str, input: &str) -> Run {
        run(self.folder.command("kubectl").args(arguments.split_whitespace()), input)
    }

    pub fn apply(&self, manifests: &str) -> Run {
        self.kubectl_with("apply -f -", manifests)
    }

    pub fn patch(&self, object: &str, patch: &Json) -> Run {
        self.kubectl_with(&format!("patch {object} --patch-file /dev/stdin"), &patch.to_string())
    }

    /// Null where it does not exist.
    pub fn get(&self, object: &str) -> Json {
        serde_json::from_str(&self.kubectl(&format!("get {object} -o json")).stdout).unwrap_or_default()
    }

    pub fn secret(&self, name: &str, key: &str) -> String {
        decoded(&self.get(&format!("secret/{name}"))["data"][key])
    }

    pub fn bundle(&self) -> String {
        decoded(
            &self.get("validatingwebhookconfiguration/operator")["webhooks"][0]["clientConfig"]["caBundle"],
        )
    }

    pub fn use_chart(&self, parts: &[&str]) {
        self.folder.write("app/templates/all.yaml", parts.concat());
    }

    /// Runs a command of trueup's on the chart, as the release `demo`.
    pub fn trueup(&self, command: &str, flags: &str) -> Run {
        self.folder.trueup(&format!("{command} demo app -n apps {flags}"))
    }

    pub fn render(&self, flags: &str) -> String {
        self.trueup("render", flags).ok()
    }

    pub fn bootstrap(&self, flags: &str) -> String {
        self.trueup("bootstrap", flags).transcript()
    }

    /// Back to an empty cluster.
    pub fn clear(&self) {
        self.kubectl("delete validatingwebhookconfigurations --all").ok();
        self.kubectl("delete clusterrole,clusterrolebinding -l app.kubernetes.io/managed-by").ok();
        self.kubectl("delete clusterrole,clusterrolebinding operator job --ignore-not-found").ok();
        self.kubectl("delete crd --all").ok();
        self.kubectl("delete secrets,configmaps,services,endpoints,endpointslices,deployments,cronjobs,jobs,pods,serviceaccounts,roles,rolebindings --all").ok();
    }
}

pub fn decoded(value: &Json) -> String {
    String::from_utf8(BASE64.decode(value.as_str().unwrap_or_default().as_bytes()).unwrap()).unwrap()
}
