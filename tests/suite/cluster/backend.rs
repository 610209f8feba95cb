//! A webhook server that allows and converts everything, and counts what it allowed.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value as Json, json};

use super::server::{Cluster, NODE_ADDRESS};

pub struct Backend {
    admissions: Arc<AtomicUsize>,
    stopped: Arc<AtomicBool>,
    listener: Mutex<Option<std::thread::JoinHandle<()>>>,
}

impl Backend {
    /// Serves with the certificate that the Secret `operator-tls` holds now. No Service routes to it yet.
    pub fn start(cluster: &Cluster) -> Self {
        let config = tls(cluster);
        let (admissions, stopped) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let (socket, counter, stop) =
            (TcpListener::bind((NODE_ADDRESS, 9443)).unwrap(), admissions.clone(), stopped.clone());
        let listener = std::thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !stop.load(Ordering::SeqCst)) {
                let (stream, counter) = (
                    rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream),
                    counter.clone(),
                );
                std::thread::spawn(move || answer(stream, &counter));
            }
        });
        // The Pod is there before its Deployment is Ready, or a webhook applied after that would reject it.
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "operator"}, "spec": {"containers": [{"name": "main", "image": "x"}]}}).to_string()).ok();
        cluster
            .patch(
                "pod/operator --subresource status",
                &json!({"status": {"podIP": NODE_ADDRESS, "podIPs": [{"ip": NODE_ADDRESS}]}}),
            )
            .ok();
        Self { admissions, stopped, listener: Mutex::new(Some(listener)) }
    }

    /// Does what the endpoints controllers would.
    pub fn route(&self, cluster: &Cluster) {
        let (ports, pod) = (
            json!([{"name": "https", "port": 9443}]),
            json!({"kind": "Pod", "name": "operator", "namespace": "apps"}),
        );
        let endpoints = json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "operator"}, "subsets": [{"addresses": [{"ip": NODE_ADDRESS, "targetRef": pod}], "ports": ports}]});
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4", "ports": ports,
            "metadata": {"name": "operator", "labels": {"kubernetes.io/service-name": "operator"}},
            "endpoints": [{"addresses": [NODE_ADDRESS], "conditions": {"ready": true}, "targetRef": pod}],
        });
        cluster.apply(&format!("{slice}\n{endpoints}")).ok();
    }

    pub fn serving(cluster: &Cluster) -> Self {
        let backend = Self::start(cluster);
        backend.route(cluster);
        backend
    }

    pub fn admissions(&self) -> usize {
        self.admissions.load(Ordering::SeqCst)
    }

    /// Checks that the API server really calls it, over TLS that the caBundle vouches for.
    pub fn assert_called(&self, cluster: &Cluster) {
        let before = self.admissions();
        super::server::eventually("the webhook admits a Widget", || {
            cluster
                .kubectl_with("create --dry-run=server -f -", &crate::parts::WIDGET.replace("first", "probe"))
                .status
                == 0
                && self.admissions() > before
        });
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect((NODE_ADDRESS, 9443));
        self.listener.lock().unwrap().take().map(std::thread::JoinHandle::join);
    }
}

/// Panics unless the key in the Secret `operator-tls` is that of its certificate.
pub fn tls(cluster: &Cluster) -> Arc<rustls::ServerConfig> {
    let [certificate, key] = ["tls.crt", "tls.key"].map(|key| cluster.secret("operator-tls", key));
    server_config(&certificate, &key).unwrap()
}

/// `None` unless the key is that of the certificate.
#[expect(deprecated, reason = "ring is the provider that trueup is built with")]
pub fn server_config(certificate: &str, key: &str) -> Option<Arc<rustls::ServerConfig>> {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).ok()?];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?;
    let builder =
        rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
    builder.with_single_cert(chain, key).ok().map(Arc::new)
}

/// One request a connection, so that each call checks the certificate anew.
pub fn answer(stream: impl Read + Write, admissions: &AtomicUsize) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let headers: Vec<String> =
        (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    let (status, reply) = match serde_json::from_slice::<Json>(&body) {
        Ok(review) => {
            let mut objects = review["request"]["objects"].as_array().cloned().unwrap_or_default();
            objects
                .iter_mut()
                .for_each(|object| object["apiVersion"] = review["request"]["desiredAPIVersion"].clone());
            admissions.fetch_add(usize::from(review["kind"] == "AdmissionReview"), Ordering::SeqCst);
            let response = json!({"uid": review["request"]["uid"], "allowed": true, "convertedObjects": objects, "result": {"status": "Success"}});
            (
                "200 OK",
                json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
                    .to_string(),
            )
        }
        Err(_) => ("404 Not Found", String::new()),
    };
    write!(stream.get_mut(), "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{reply}", reply.len()).ok()?;
    stream.get_mut().flush().ok()
}
