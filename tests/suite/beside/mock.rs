//! A server that keeps what it hears, with TLS or without.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, SignatureScheme};
use trueup::pki::{self, Pair};

#[derive(Clone, Default)]
pub struct Heard {
    pub method: String,
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: String,
    pub has_certificate: bool,
}

impl Heard {
    /// All of its values, joined by commas.
    pub fn header(&self, name: &str) -> String {
        let values = self.headers.iter().filter(|(known, _)| known.eq_ignore_ascii_case(name));
        values.map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(",")
    }
}

/// A status with any further lines of the head, and a body.
pub type Answer = (String, Vec<u8>);

pub fn ok(body: impl Into<Vec<u8>>) -> Answer {
    ("200 OK".to_owned(), body.into())
}

pub fn status(head: &str) -> Answer {
    (head.to_owned(), Vec::new())
}

pub struct Mock {
    /// `HOST:PORT`.
    pub address: String,
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Mock {
    pub fn plain(answer: impl Fn(&Heard) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(None, answer)
    }

    #[expect(deprecated, reason = "trueup is built with ring alone")]
    pub fn secure(pair: &Pair, answer: impl Fn(&Heard) -> Answer + Send + Sync + 'static) -> Self {
        let chain = CertificateDer::pem_slice_iter(pair.certificate.as_bytes()).flatten().collect();
        let config =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_client_cert_verifier(Arc::new(AnyClient))
                .with_single_cert(chain, PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap());
        Self::start(Some(config.unwrap().into()), answer)
    }

    fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        answer: impl Fn(&Heard) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let url = format!("http{}://{address}", if tls.is_some() { "s" } else { "" });
        let mock = Self { address, url, heard: Arc::default() };
        let log = mock.heard.clone();
        let respond = Arc::new(move |heard: Heard| {
            log.lock().unwrap().push(heard.clone());
            let (head, body) = answer(&heard);
            let head =
                format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            [head.as_bytes(), if heard.method == "HEAD" { &[] } else { &body }].concat()
        });
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let (tls, respond) = (tls.clone(), respond.clone());
                std::thread::spawn(move || {
                    let Some(tls) = tls else {
                        return listen(&mut socket).map(|heard| socket.write_all(&respond(heard)));
                    };
                    let mut stream =
                        rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket);
                    let heard = listen(&mut stream)?;
                    let heard = Heard { has_certificate: stream.conn.peer_certificates().is_some(), ..heard };
                    Some(stream.write_all(&respond(heard)))
                });
            }
        });
        mock
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Heard> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }

    #[track_caller]
    pub fn last(&self) -> Heard {
        self.take().pop().expect("a request")
    }
}

fn listen(stream: impl Read) -> Option<Heard> {
    let mut reader = BufReader::new(stream);
    let lines: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = lines.first()?.split(' ').map(str::to_owned);
    let headers = lines.iter().filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let mut heard = Heard { method: words.next()?, path: words.next()?, headers, ..Heard::default() };
    let length = heard.header("content-length").parse().unwrap_or(0);
    reader.take(length).read_to_string(&mut heard.body).ok()?;
    Some(heard)
}

/// A certificate for 127.0.0.1 and `cluster.internal`, which `change` may alter.
pub fn certificate(
    name: &str,
    signer: Option<&Pair>,
    change: impl FnOnce(&mut pki::CertificateRequest),
) -> Pair {
    let mut request = pki::CertificateRequest {
        common_name: name.to_owned(),
        addresses: vec![[127, 0, 0, 1].into()],
        names: vec!["cluster.internal".to_owned()],
        days: 1,
        is_authority: false,
    };
    change(&mut request);
    pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), signer).unwrap()
}

/// What `openssl req -x509` makes: it is self-signed, and says `CA:TRUE`.
pub fn authority(name: &str) -> Pair {
    certificate(name, None, |request| request.is_authority = true)
}

#[derive(Debug)]
struct AnyClient;

type Verdict = Result<HandshakeSignatureValid, rustls::Error>;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer<'_>, _: &DigitallySignedStruct) -> Verdict {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(&self, _: &[u8], _: &CertificateDer<'_>, _: &DigitallySignedStruct) -> Verdict {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
