//! Bootstrap beside itself, killed, and without a cluster or a permission.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, mpsc};

use trueup::pki;

use super::adoption::{contents, use_chart};
use super::server::{Cluster, Server, eventually};
use crate::parts::secret;
use crate::support::{TRUEUP, assert_has, assert_lacks};

fn assert_consistent(cluster: &Cluster, flags: &str) {
    assert_eq!(
        cluster.secret("client", "url"),
        format!("db://app:{}@old/app", cluster.secret("db", "password"))
    );
    let leaf = pki::certificates(cluster.secret("operator-tls", "tls.crt").as_bytes()).remove(0);
    super::backend::tls(cluster);
    assert!(leaf.is_signed_by(pki::certificates(cluster.bundle().as_bytes()).last().unwrap()));
    assert_eq!(cluster.bootstrap(flags), "=== stderr ===\ntrueup: nothing to write\n");
}

cluster_test! { fn eight_bootstraps_at_once_agree(cluster) {
    use_chart(cluster);
    for _ in 0..2 {
        cluster.clear();
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| cluster.bootstrap("")))));
        assert_consistent(cluster, "");
        assert_eq!(pki::certificates(cluster.bundle().as_bytes()).len(), 1);
    }
}}

/// Passes requests on to `kubectl proxy`. Once `writes_left` runs out, it says so and keeps the answer back.
pub fn relay(writes_left: Arc<AtomicIsize>, cut: mpsc::Sender<()>) {
    let listener = TcpListener::bind("127.0.0.1:8002").unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect("127.0.0.1:8001").unwrap();
            let (mut from_client, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            let (counter, writes_left, cut) = (writes_left.clone(), writes_left.clone(), cut.clone());
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = from_client.read(&mut buffer) {
                    let is_write =
                        String::from_utf8_lossy(&buffer[..length]).contains("?fieldManager=trueup HTTP");
                    counter.fetch_sub(is_write.into(), Ordering::SeqCst);
                    let _ = to_server.write_all(&buffer[..length]);
                }
            });
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = server.read(&mut buffer) {
                    if writes_left.load(Ordering::SeqCst) == 0 {
                        return cut.send(()).unwrap();
                    }
                    let _ = client.write_all(&buffer[..length]);
                }
            });
        }
    });
}

cluster_test! { fn a_bootstrap_that_is_killed_at_any_write_is_finished_by_the_next(cluster) {
    use_chart(cluster);
    let _proxy = Server(cluster.folder.command("kubectl").arg("proxy").stdout(Stdio::null()).spawn().unwrap());
    eventually("the proxy listens", || TcpStream::connect("127.0.0.1:8001").is_ok());
    let (writes_left, (cut, was_cut)) = (Arc::new(AtomicIsize::new(0)), mpsc::channel());
    relay(writes_left.clone(), cut);
    // A fresh install, and an adopted one whose CA has to be replaced.
    for (is_adopted, flags) in [(false, ""), (true, "--set names={another.example.com}")] {
        for write in 1.. {
            cluster.clear();
            let password = is_adopted.then(|| (cluster.apply(&cluster.render("--raw")).ok(), contents(cluster).0[0].clone()).1);
            writes_left.store(write, Ordering::SeqCst);
            let arguments = format!("bootstrap demo app -n apps --kube-apiserver http://127.0.0.1:8002 {flags}");
            let mut child = Server(cluster.folder.command(TRUEUP).args(arguments.split_whitespace()).stdout(Stdio::null()).spawn().unwrap());
            let mut is_killed = false;
            eventually("it ends or is cut off", || {
                is_killed = was_cut.try_recv().is_ok();
                is_killed || child.0.try_wait().unwrap().is_some()
            });
            drop(child);
            cluster.bootstrap(flags);
            assert_consistent(cluster, flags);
            assert!(password.is_none_or(|password| password == contents(cluster).0[0]));
            if !is_killed {
                assert!(write > 7, "only {write} writes");
                break;
            }
        }
    }
}}

cluster_test! { fn nothing_is_half_written_without_a_permission_or_with_an_invalid_secret(cluster) {
    use_chart(cluster);
    cluster.kubectl("create clusterrole some --verb get,create,update --resource secrets").ok();
    cluster.kubectl("create clusterrole reads --verb get --resource validatingwebhookconfigurations").ok();
    for role in ["some", "reads"] {
        cluster.kubectl(&format!("create clusterrolebinding {role} --clusterrole {role} --user limited")).ok();
    }
    eventually("the roles take effect", || cluster.trueup("bootstrap", "--kube-as-user limited").fails(2).contains("cannot create resource \"validatingwebhookconfigurations\""));

    cluster.folder.write("app/templates/bad.yaml", secret("zz", "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: MARKER}"));
    let said = cluster.trueup("bootstrap", "").fails(2);
    assert_has(&said, "secrets/zz in apps: the API server answered 422");
    assert_lacks(&said, "MARKER");
    assert_eq!(cluster.get("secrets")["items"].as_array().unwrap().len(), 0);

    assert_has(&cluster.trueup("bootstrap", "--kube-apiserver https://127.0.0.1:1").fails(2), "cannot reach the cluster at https://127.0.0.1:1");
    std::fs::remove_file(cluster.folder.path().join("app/templates/bad.yaml")).unwrap();
    assert_has(&cluster.folder.trueup("bootstrap demo app -n new").ok(), "create namespaces/new");
}}

/// Passes requests on to `kubectl proxy`, one to a connection, unless `fault` has an answer for the request's first line.
/// An empty answer drops the connection, and `stall` holds it.
fn unreliable(fault: impl Fn(&str) -> Option<&'static str> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut held = Vec::new();
        for client in listener.incoming().flatten() {
            let mut reader = std::io::BufReader::new(&client);
            let head: Vec<String> = std::io::BufRead::lines(&mut reader)
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let mut body = vec![
                0;
                head.iter()
                    .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                    .unwrap_or(0)
            ];
            reader.read_exact(&mut body).unwrap();
            match head.first().map_or(Some(""), |line| fault(line)) {
                Some("") => {}
                Some("stall") => held.push(client),
                Some(status) => drop(write!(
                    &client,
                    "HTTP/1.1 {status}\r\nRetry-After: 0\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                )),
                None => {
                    let mut server = TcpStream::connect("127.0.0.1:8001").unwrap();
                    write!(server, "{}\r\nConnection: close\r\n\r\n", head.join("\r\n"))
                        .and_then(|()| server.write_all(&body))
                        .unwrap();
                    let _ = std::io::copy(&mut server, &mut &client);
                }
            }
        }
    });
    format!("--kube-apiserver {address}")
}

cluster_test! { fn a_server_that_conflicts_throttles_fails_stalls_or_restarts_loses_nothing(cluster) {
    use_chart(cluster);
    let _proxy = Server(cluster.folder.command("kubectl").arg("proxy").stdout(Stdio::null()).spawn().unwrap());
    eventually("the proxy listens", || TcpStream::connect("127.0.0.1:8001").is_ok());
    let is_write = |line: &str| line.contains("?fieldManager=trueup HTTP");
    for answer in ["409 Conflict", "429 Too Many Requests", "500 Internal Server Error", ""] {
        cluster.clear();
        let count = AtomicIsize::new(0);
        let flags = unreliable(move |line| ((is_write(line) || !answer.starts_with("409")) && count.fetch_add(1, Ordering::SeqCst) % 3 == 0).then_some(answer));
        cluster.bootstrap(&flags);
        assert_consistent(cluster, "");
    }
    let before = contents(cluster);
    for (answer, commands) in [("500 Internal Server Error", &["bootstrap", "diff"][..]), ("", &["bootstrap", "diff"]), ("stall", &["bootstrap"])] {
        let flags = unreliable(move |_| Some(answer)) + " --set host=new";
        commands.iter().for_each(|command| drop(cluster.trueup(command, &flags).fails(2)));
        assert_eq!(contents(cluster), before);
    }
}}

cluster_test! { fn the_servers_rejections_show_no_content(cluster) {
    let marker = "hunter2Hunter2hunter2";
    let bodies = ["type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: @}", "stringData: {a: [@]}", "data: {a: '@!'}", "stringData: {'bad key': @}"];
    for body in bodies {
        cluster.use_chart(&[&secret("db", &body.replace('@', "{{ .Values.word }}").replace("}}}", "}} }"))]);
        for (command, flags) in [("bootstrap", ""), ("bootstrap", "--dry-run"), ("diff", "--raw"), ("diff", "--render-sensitive --format json"), ("diff", "--format markdown")] {
            let run = cluster.trueup(command, &format!("{flags} --set word={marker}"));
            crate::leaks::assert_hidden(marker, &(run.stderr + &run.stdout), command);
        }
    }
}}
