//! Proxies and a pod's own cluster. Each test has a network of its own, in which no other host exists.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::json;

use super::Program;
use super::kubeconfigs::{api, base64, cluster, kubeconfig};
use super::mock::{Mock, authority, status};
use crate::cluster::server::in_own_network;
use crate::support::{Folder, assert_has, run};

const BOTH: [Program; 2] = [Program::Trueup, Program::Original];

/// The variables, with `@` for the proxy; the server's URL; and whether the proxy is used.
const RULES: [(&str, &str, bool); 26] = [
    ("HTTPS_PROXY=http://@", "https://a.test", true),
    ("https_proxy=@", "https://a.test", true),
    ("HTTP_PROXY=@", "http://a.test", true),
    ("HTTP_PROXY=@", "https://a.test", false),
    ("HTTPS_PROXY=@", "http://a.test", false),
    ("ALL_PROXY=@", "https://a.test", false),
    ("HTTPS_PROXY=;https_proxy=@", "https://a.test", true),
    ("HTTPS_PROXY=127.0.0.1:1;https_proxy=@", "https://a.test", false),
    ("HTTPS_PROXY=@", "https://localhost:1", false),
    ("HTTPS_PROXY=@", "https://127.9.9.9:1", false),
    ("HTTPS_PROXY=@", "https://[::1]:1", false),
    ("HTTPS_PROXY=@;NO_PROXY=*", "https://a.test", false),
    ("HTTPS_PROXY=@;NO_PROXY=, ,:443,b.test,", "https://a.test", true),
    ("HTTPS_PROXY=@;no_proxy=b.test, A.test", "https://a.test", false),
    ("HTTPS_PROXY=@;NO_PROXY=a.test", "https://sub.a.test", false),
    ("HTTPS_PROXY=@;NO_PROXY=a.test", "https://nota.test", true),
    ("HTTPS_PROXY=@;NO_PROXY=.a.test", "https://a.test", true),
    ("HTTPS_PROXY=@;NO_PROXY=*.a.test", "https://sub.a.test", false),
    ("HTTPS_PROXY=@;NO_PROXY=a.test:443", "https://a.test", false),
    ("HTTPS_PROXY=@;NO_PROXY=a.test:443", "https://a.test:6443", true),
    ("HTTPS_PROXY=@;NO_PROXY=192.0.2.77/24", "https://192.0.2.1", false),
    ("HTTPS_PROXY=@;NO_PROXY=192.0.2.0/25", "https://192.0.2.200", true),
    ("HTTPS_PROXY=@;NO_PROXY=2.1", "https://192.0.2.1", true),
    ("HTTPS_PROXY=@;NO_PROXY=192.0.2.1:6443", "https://192.0.2.1:6443", false),
    ("HTTPS_PROXY=@;NO_PROXY=2001:db8::/32", "https://[2001:db8::1]", false),
    ("HTTPS_PROXY=@;NO_PROXY=[2001:db8::1]:443", "https://[2001:db8:0::1]", false),
];

#[test]
#[ignore = "needs Helm, kubectl and a network namespace"]
fn the_proxy_variables_mean_what_they_do_in_go() {
    in_own_network(|| {
        let proxy = Mock::plain(|_| status("403 No"));
        for (variables, url, is_used) in RULES {
            let variables = variables.replace('@', &proxy.address);
            let folder =
                Folder::new().with("kubeconfig", kubeconfig(&json!({"server": url}), &json!({"token": "t"})));
            for program in BOTH {
                let download = program.template_of("helm", &folder, &format!("db --repo {url}"));
                for mut command in [download, program.asking_cluster(&folder, "")] {
                    run(command.envs(variables.split(';').filter_map(|pair| pair.split_once('='))), "");
                    assert_eq!(!proxy.take().is_empty(), is_used, "{command:?}");
                }
            }
        }
    });
}

fn read(stream: &mut TcpStream, length: impl Into<usize>) -> Vec<u8> {
    let mut bytes = vec![0; length.into()];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

fn read_counted(stream: &mut TcpStream) -> String {
    let length = read(stream, 1u8)[0];
    String::from_utf8(read(stream, length)).unwrap()
}

/// The login and the name that a SOCKS client gives.
fn greet_socks(client: &mut TcpStream) -> String {
    read(client, 1u8);
    read_counted(client);
    client.write_all(&[5, 2]).unwrap();
    read(client, 1u8);
    let login = [read_counted(client), read_counted(client)].join(":");
    client.write_all(&[1, 0]).unwrap();
    assert_eq!(read(client, 4u8), [5, 1, 0, 3]);
    let name = read_counted(client);
    read(client, 2u8);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    format!("{login} {name}")
}

/// The same of a client that asks for a tunnel with `CONNECT`.
fn greet_http(client: &mut TcpStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(read(client, 1u8)[0].into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    let login = head.split("Basic ").nth(1).unwrap().lines().next().unwrap();
    let login = String::from_utf8(data_encoding::BASE64.decode(login.as_bytes()).unwrap()).unwrap();
    format!("{login} {}", head.split([' ', ':']).nth(1).unwrap())
}

/// A proxy that leads to one server whatever it is asked for, and tells what that was.
fn tunnel(server: &Mock, greet: fn(&mut TcpStream) -> String) -> (String, mpsc::Receiver<String>) {
    let (listener, (tell, told)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let (address, server) = (listener.local_addr().unwrap().to_string(), server.address.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = tell.send(greet(&mut client));
            let server = TcpStream::connect(&server).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, told)
}

#[test]
#[ignore = "needs Helm, kubectl and a network namespace"]
fn a_proxy_gets_its_login_and_resolves_the_name() {
    in_own_network(|| {
        let root = authority("root");
        let server = Mock::secure(&root, |heard| match heard.path.starts_with("/charts") {
            true => super::repositories::serve(heard),
            false => api(heard),
        });
        let url = "https://cluster.internal";
        for (scheme, greet) in [("socks5", greet_socks as fn(&mut TcpStream) -> String), ("http", greet_http)]
        {
            let (address, told) = tunnel(&server, greet);
            let proxy = format!("{scheme}://me:p%40ss@{address}");
            let entry = json!({"server": url, "certificate-authority-data": base64(&root.certificate), "proxy-url": proxy});
            let folder = Folder::new()
                .with("kubeconfig", kubeconfig(&entry, &json!({"token": "t"})))
                .with("ca.pem", &root.certificate);
            for program in BOTH {
                let mut download =
                    program.template_of("helm", &folder, &format!("db --repo {url}/charts --ca-file ca.pem"));
                let mut question = program.asking_cluster(&folder, "");
                // A kubeconfig's proxy is used whatever the variables say.
                for command in [download.env("HTTPS_PROXY", &proxy), question.env("NO_PROXY", "*")] {
                    run(command, "").ok();
                    assert_eq!(told.try_iter().last().unwrap(), "me:p@ss cluster.internal");
                }
            }
        }
    });
}

#[test]
#[ignore = "needs Helm, kubectl and a network namespace"]
fn a_pod_turns_to_its_own_cluster_only_where_no_other_is_configured() {
    in_own_network(|| {
        let root = authority("own");
        let (own, (other, entry)) = (Mock::secure(&root, api), cluster(api));
        let folder = Folder::chart("kind: A\nhome: {{ .Release.Namespace }}")
            .with("account/ca.crt", &root.certificate)
            .with("account/token", "pod")
            .with("account/namespace", "runners")
            .with("other", kubeconfig(&entry, &json!({"token": "t"})))
            .with("empty", "apiVersion: v1\nkind: Config\ncurrent-context: ''");
        // The test's mounts are its own too.
        let mount = "mount -t tmpfs none /var/run && mkdir -p $0 && cp account/* $0";
        run(folder.command("sh").args(["-c", mount, "/var/run/secrets/kubernetes.io/serviceaccount"]), "")
            .ok();
        let (host, port) = own.address.split_once(':').unwrap();
        let in_pod = |mut command: std::process::Command, list: &str| {
            let variables =
                [("KUBERNETES_SERVICE_HOST", host), ("KUBERNETES_SERVICE_PORT", port), ("KUBECONFIG", list)];
            run(command.envs(variables), "").ok()
        };
        for program in BOTH {
            for (list, server, token) in
                [("other:missing", &other, "t"), ("missing", &own, "pod"), ("empty", &own, "pod")]
            {
                in_pod(program.asking_cluster(&folder, ""), list);
                assert_eq!(server.last().header("authorization"), format!("Bearer {token}"));
                assert!(own.take().is_empty() && other.take().is_empty());
            }
            // A context that names no namespace leaves it to the pod.
            let flags = if program == Program::Trueup { "app --capabilities cluster" } else { "app" };
            assert_has(&in_pod(program.template_of("helm", &folder, flags), "other"), "home: runners");
            other.take();
        }
    });
}
