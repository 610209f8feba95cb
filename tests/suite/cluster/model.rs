//! Random sequences of all that users and Jobs do. No value that was ever live may be lost.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, mpsc};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use trueup::cluster::state::{DEPTH, State};
use trueup::pki;

use super::day_two::{day_two, run_bootstrap_job};
use super::faults::relay;
use super::server::{Cluster, Server, decoded, eventually};
use crate::parts::secret;
use crate::support::{TRUEUP, assert_has};

const KEYS: [&str; 6] =
    ["db/password", "db/token", "client/url", "client/app.ini", "tls/tls.crt", "tls/tls.key"];

fn use_chart(cluster: &Cluster) {
    let start = "{{ $password := .Values.password | default (randAlphaNum 16) }}
{{ $leaf := genSelfSignedCertWithKey `app` nil (list .Values.host) 365 (genPrivateKey `ecdsa`) }}\n";
    let token = "{{ with .Values.token }}token: {{ . }}{{ end }}";
    let lines = "{{ range .Values.settings }}\n    {{ . }} = {{ randAlphaNum 20 }}\n{{- end }}";
    cluster.use_chart(&[
        start,
        &secret("db", &format!("stringData:\n  password: {{{{ $password }}}}\n  empty: ''\n  {token}")),
        &secret("client", &format!("stringData:\n  url: 'db://app:{{{{ $password }}}}@{{{{ .Values.host }}}}'\n  app.ini: |\n    [main]{lines}")),
        &secret("tls", "data:\n  tls.crt: {{ b64enc $leaf.Cert }}\n  tls.key: {{ b64enc $leaf.Key }}"),
    ]);
    cluster.folder.write("app/values.yaml", "{host: old, token: first-token, settings: [key, salt]}");
}

/// Upgrades, and then wrong values. To take an earlier one again is a rollback.
const VALUES: [&str; 8] = [
    "",
    "--set host=new",
    "--set token=second-token",
    "--set settings={salt,key}",
    "--set token=null",
    "--set password=dev-password",
    "--set password=other-password,host=dev",
    "--set settings={salt}",
];

struct Model<'a> {
    cluster: &'a Cluster,
    random: StdRng,
    /// Each key's values, from the one that was live longest ago.
    seen: BTreeMap<&'static str, Vec<String>>,
    writes_left: Arc<AtomicIsize>,
    was_cut: mpsc::Receiver<()>,
}

impl Model<'_> {
    fn values(&mut self) -> &'static str {
        VALUES.choose(&mut self.random).unwrap()
    }

    /// Returns what it did.
    fn act(&mut self) -> String {
        let (cluster, values, others) = (self.cluster, self.values(), self.values());
        let key = *KEYS.choose(&mut self.random).unwrap();
        let (name, part) = key.split_once('/').unwrap();
        let (what, run) = match self.random.random_range(0..12) {
            0 | 1 => ("bootstrap", cluster.trueup("bootstrap", values)),
            2 => ("bootstrap --yes", cluster.trueup("bootstrap", &format!("--yes {values}"))),
            3 | 4 => ("Job", run_bootstrap_job(cluster, values)),
            5 => ("delete", cluster.kubectl(&format!("delete secret {name} --ignore-not-found"))),
            6 => (
                "delete key",
                cluster.patch(&format!("secret/{name}"), &serde_json::json!({"data": {part: null}})),
            ),
            7 => ("rotate", day_two(cluster, "rotate", key)),
            8 => ("restore", day_two(cluster, "restore", key)),
            9 => std::thread::scope(|scope| {
                let command = scope.spawn(|| cluster.trueup("bootstrap", &format!("--yes {others}")));
                let job = run_bootstrap_job(cluster, values);
                assert_eq!(command.join().unwrap().status, 0);
                ("race", job)
            }),
            10 => return self.kill(&format!("bootstrap demo app --yes {values}")),
            _ => return self.kill(&format!("rotate demo {key}")),
        };
        let is_sound =
            run.status == 0 || (run.status == 1 && !matches!(what, "Job" | "race" | "bootstrap --yes"));
        assert!(is_sound, "{what} {key} {values}: {}", run.stderr);
        format!("{what} {key} {values}")
    }

    fn kill(&mut self, arguments: &str) -> String {
        let writes = self.random.random_range(1..5i32);
        self.writes_left.store(writes as isize, Ordering::SeqCst);
        let mut command = self.cluster.folder.command(TRUEUP);
        command.args(arguments.split_whitespace()).args([
            "-n",
            "apps",
            "--kube-apiserver",
            "http://127.0.0.1:8002",
        ]);
        let mut child =
            Server(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("it ends or is cut off", || {
            self.was_cut.try_recv().is_ok() || child.0.try_wait().unwrap().is_some()
        });
        format!("{arguments}, killed after {writes} writes")
    }

    /// Every value that was live is live, or among those that `restore` offers, unless newer ones fill the depth.
    fn check(&mut self, log: &[String]) {
        let secrets = self.cluster.get("secrets");
        let find = |name: &str| {
            secrets["items"].as_array().unwrap().iter().find(|secret| secret["metadata"]["name"] == name)
        };
        let state = State::parse(find("demo-trueup-state").unwrap()).unwrap();
        for key in KEYS {
            let (name, part) = key.split_once('/').unwrap();
            let live = find(name).map(|secret| decoded(&secret["data"][part])).unwrap_or_default();
            let kept = state.history_of(name, part).unwrap().values();
            let seen = self.seen.entry(key).or_default();
            if !live.is_empty() {
                seen.retain(|value| *value != live);
                seen.push(live);
            }
            for (age, value) in seen.iter().rev().enumerate() {
                let is_kept = kept.iter().any(|version| version.content == value.as_bytes());
                assert!(is_kept || (age > 0 && kept.len() > DEPTH), "{key} lost a value after {log:#?}");
            }
        }
    }
}

cluster_test! { fn no_sequence_of_jobs_and_commands_loses_a_value(cluster) {
    use_chart(cluster);
    let _proxy = Server(cluster.folder.command("kubectl").arg("proxy").stdout(Stdio::null()).spawn().unwrap());
    eventually("the proxy listens", || std::net::TcpStream::connect("127.0.0.1:8001").is_ok());
    let (writes_left, (cut, was_cut)) = (Arc::new(AtomicIsize::new(0)), mpsc::channel());
    relay(writes_left.clone(), cut);
    let mut model = Model { cluster, random: StdRng::seed_from_u64(0), seen: BTreeMap::new(), writes_left, was_cut };
    for seed in 0..4 {
        cluster.kubectl("delete secrets --all").ok();
        (model.random, model.seen) = (StdRng::seed_from_u64(seed), BTreeMap::new());
        if seed % 2 == 0 { cluster.trueup("bootstrap", "").ok() } else { run_bootstrap_job(cluster, "").ok() };
        let mut log = vec![format!("install with seed {seed}")];
        for _ in 0..20 {
            model.check(&log);
            log.push(model.act());
        }
        // Whatever came before, the right values give a consistent whole, and the oldest copy comes back for real.
        cluster.bootstrap("--yes");
        model.check(&log);
        assert_has(&cluster.bootstrap(""), "nothing to write");
        assert_eq!(cluster.secret("client", "url"), format!("db://app:{}@old", cluster.secret("db", "password")), "{log:#?}");
        let pair = pki::Pair { certificate: cluster.secret("tls", "tls.crt"), key: cluster.secret("tls", "tls.key") };
        let signed = pki::issue(&pki::CertificateRequest::default(), Some(&pair.key), Some(&pair)).unwrap();
        assert!(pki::certificates(signed.certificate.as_bytes())[0].is_signed_by(&pki::certificates(pair.certificate.as_bytes())[0]), "{log:#?}");
        let state = State::parse(&cluster.get("secret/demo-trueup-state")).unwrap();
        let earlier = state.history_of("db", "password").unwrap().earlier(cluster.secret("db", "password").as_bytes());
        if let Some(oldest) = earlier.last() {
            day_two(cluster, "restore", &format!("db/password --to {}", earlier.len())).ok();
            assert_eq!(cluster.secret("db", "password").as_bytes(), oldest.content);
        }
    }
}}
