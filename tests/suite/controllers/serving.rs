//! What a stand-in pod does: it answers every webhook call, with the certificate that it mounts.
//!
//! One that mounts none acts as an operator that makes its own. It fills its empty Secret, and sets its caBundles.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use data_encoding::BASE64;
use serde_json::{Value as Json, json};
use trueup::pki::{self, Pair};

use super::api::{self, core, items, name, namespace, text};
use crate::cluster::backend::{answer, server_config};
use crate::cluster::server::decoded;

pub struct Serving {
    authority: Pair,
    /// The namespace and name of each Service whose pods have a certificate of that authority.
    self_signing: Mutex<BTreeSet<(String, String)>>,
}

fn services_of(pod: &Json) -> Vec<Json> {
    let selects = |service: &Json| {
        let selector = service["spec"]["selector"].as_object();
        selector.is_some_and(|selector| {
            selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value)
        })
    };
    api::list(&core(namespace(pod), "services")).into_iter().filter(selects).collect()
}

impl Serving {
    pub fn new() -> Self {
        Self { authority: crate::rules::authority(), self_signing: Mutex::default() }
    }

    pub fn certificate_of(&self, pod: &Json) -> Pair {
        let home = namespace(pod);
        let mounted = items(&pod["spec"]["volumes"])
            .iter()
            .filter_map(|volume| volume["secret"]["secretName"].as_str());
        let mounted: Vec<Json> =
            mounted.map(|secret| api::get(&core(home, &format!("secrets/{secret}")))).collect();
        let pair_in = |secret: &Json| {
            let contents: Vec<String> = secret["data"]
                .as_object()?
                .values()
                .filter_map(|value| String::from_utf8(BASE64.decode(text(value).as_bytes()).ok()?).ok())
                .collect();
            let is_leaf = |content: &&String| {
                pki::certificates(content.as_bytes()).first().is_some_and(|first| !first.is_authority)
            };
            let certificate = contents.iter().find(is_leaf)?;
            let key = contents.iter().find(|key| server_config(certificate, key).is_some())?;
            Some(Pair { certificate: certificate.clone(), key: key.clone() })
        };
        let pair = mounted.iter().find_map(pair_in).unwrap_or_else(|| self.issue(home));
        for empty in mounted.iter().filter(|secret| {
            secret["type"] == "kubernetes.io/tls" && decoded(&secret["data"]["tls.crt"]).is_empty()
        }) {
            let content = json!({"stringData": {"tls.crt": pair.certificate, "tls.key": pair.key}});
            api::patch(&core(home, &format!("secrets/{}?fieldManager=operator", name(empty))), &content);
        }
        pair
    }

    fn issue(&self, namespace: &str) -> Pair {
        let names = vec![format!("*.{namespace}.svc")];
        let request =
            pki::CertificateRequest { common_name: "pod".into(), names, days: 20, ..Default::default() };
        pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), Some(&self.authority)).unwrap()
    }

    pub fn serve(&self, pod: &Json, address: &str, pair: &Pair) {
        let config = server_config(&pair.certificate, &pair.key).unwrap();
        let services = services_of(pod);
        let declared =
            items(&pod["spec"]["containers"]).iter().flat_map(|container| items(&container["ports"]));
        let routed = services.iter().flat_map(|service| items(&service["spec"]["ports"]));
        let ports = declared.map(|port| &port["containerPort"]).chain(routed.map(|port| &port["targetPort"]));
        for port in ports.filter_map(Json::as_u64).collect::<BTreeSet<_>>() {
            let (Ok(listener), config) = (TcpListener::bind(format!("{address}:{port}")), config.clone())
            else {
                continue;
            };
            std::thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let connection = rustls::ServerConnection::new(config.clone()).unwrap();
                    std::thread::spawn(|| {
                        answer(rustls::StreamOwned::new(connection, stream), &AtomicUsize::new(0))
                    });
                }
            });
        }
        let [leaf, authority] =
            [pair, &self.authority].map(|pair| pki::certificates(pair.certificate.as_bytes()).remove(0));
        if leaf.is_signed_by(&authority) {
            let names =
                services.iter().map(|service| (namespace(service).to_owned(), name(service).to_owned()));
            self.self_signing.lock().unwrap().extend(names);
            self.inject_conversions(&services);
        }
    }

    fn inject_conversions(&self, services: &[Json]) {
        let is_webhook =
            |service: &Json| items(&service["spec"]["ports"]).iter().any(|port| port["port"] == 443);
        if !services.iter().any(is_webhook) {
            return;
        }
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let config =
            json!({"clientConfig": {"caBundle": BASE64.encode(self.authority.certificate.as_bytes())}});
        for definition in api::list(path) {
            let called = &definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
            if services
                .iter()
                .any(|service| called["name"] == name(service) && called["namespace"] == namespace(service))
            {
                let patch = json!({"spec": {"conversion": {"webhook": config}}});
                api::patch(&format!("{path}/{}?fieldManager=operator", name(&definition)), &patch);
            }
        }
    }

    /// Sets the caBundle of each webhook whose backend signs for itself.
    pub fn inject(&self) {
        let (bundle, known) =
            (BASE64.encode(self.authority.certificate.as_bytes()), self.self_signing.lock().unwrap().clone());
        for plural in ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{plural}");
            for live in api::list(&path) {
                let mut wanted = live.clone();
                for webhook in wanted["webhooks"].as_array_mut().into_iter().flatten() {
                    let service = &webhook["clientConfig"]["service"];
                    if known.contains(&(
                        text(&service["namespace"]).to_owned(),
                        text(&service["name"]).to_owned(),
                    )) {
                        webhook["clientConfig"]["caBundle"] = bundle.as_str().into();
                    }
                }
                if wanted["webhooks"] != live["webhooks"] {
                    api::send("PUT", &format!("{path}/{}?fieldManager=operator", name(&live)), &wanted);
                }
            }
        }
    }
}
