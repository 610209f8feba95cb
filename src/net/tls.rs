//! Whose certificates to trust, and which to show. Go accepts a few that rustls alone refuses.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::error::{Error, Result};

type Certificates = Arc<[CertificateDer<'static>]>;

#[derive(Clone, Default)]
pub struct Tls {
    pub trust: Trust,
    pub identity: Option<Identity>,
    /// The name to expect in the server's certificate, in place of the URL's host.
    pub server_name: Option<String>,
}

#[derive(Clone, Default)]
pub enum Trust {
    #[default]
    System,
    Only(Certificates),
    Anyone,
}

impl Trust {
    /// The certificates in a PEM text that messages call `name`.
    pub fn from_pem(text: &[u8], name: impl std::fmt::Display) -> Result<Self> {
        let roots = certificates(text);
        if roots.is_empty() {
            return Err(Error::new(format!("{name} holds no certificate in PEM form")));
        }
        Ok(Trust::Only(roots.into()))
    }
}

/// A client certificate and its key.
#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    /// The chain is the server's to judge: rustls would refuse one of X.509 version 1.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self> {
        let chain = certificates(certificate);
        let Some(leaf) = chain.first().and_then(parse) else {
            return Err("the client certificate is not a certificate in PEM form".into());
        };
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| "the client certificate's key is not an unencrypted key in PEM form")?;
        let key = ring::sign::any_supported_type(&key).map_err(
            |_| "the client certificate's key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519",
        )?;
        if key.public_key().is_some_and(|public| *public != *leaf.public_key().raw) {
            return Err("the client certificate and its key do not belong together".into());
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }
}

fn certificates(text: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(text).flatten().collect()
}

fn parse<'a>(certificate: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    Some(X509Certificate::from_der(certificate).ok()?.1)
}

/// In Go, `SSL_CERT_FILE` replaces only the system's bundle, and `SSL_CERT_DIR` only its folders.
static SYSTEM_ROOTS: LazyLock<Certificates> = LazyLock::new(|| {
    const BUNDLES: [&str; 4] = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    const FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let first = |paths: &[&'static str]| paths.iter().map(|path| Path::new(*path)).find(|path| path.exists());
    let mut roots = load_native_certs().certs;
    match (is_set("SSL_CERT_FILE"), is_set("SSL_CERT_DIR")) {
        (true, false) => roots.extend(load_certs_from_paths(None, first(&FOLDERS)).certs),
        (false, true) => roots.extend(load_certs_from_paths(first(&BUNDLES), None).certs),
        _ => {}
    }
    roots.into()
});

impl Tls {
    pub(super) fn config(&self) -> Result<ClientConfig, rustls::Error> {
        #[expect(deprecated, reason = "rcgen uses ring too, and the other provider needs CMake")]
        let provider = Arc::new(ring::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = match &self.trust {
            Trust::System if cfg!(any(windows, target_os = "macos")) => {
                Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?)
            }
            Trust::System => Arc::new(Verifier::new(SYSTEM_ROOTS.clone(), &provider)?),
            Trust::Only(roots) => Arc::new(Verifier::new(roots.clone(), &provider)?),
            Trust::Anyone => Arc::new(Unverified(provider.clone())),
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        Ok(match &self.identity {
            Some(Identity(key)) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone())))
            }
            None => builder.with_no_client_auth(),
        })
    }
}

#[derive(Debug)]
struct Verifier {
    strict: Arc<WebPkiServerVerifier>,
    roots: Certificates,
}

impl Verifier {
    fn new(roots: Certificates, provider: &Arc<CryptoProvider>) -> Result<Self, rustls::Error> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let strict = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).build();
        let strict =
            strict.map_err(|_| rustls::Error::General("there is no CA certificate to trust".into()))?;
        Ok(Self { strict, roots })
    }

    /// Whether Go takes a certificate that webpki refuses, its names aside: one that is itself among the roots, or
    /// one from a root that says `CA:TRUE`, as all do that `openssl req -x509` makes.
    fn vouches_for(&self, certificate: &CertificateDer<'_>) -> bool {
        let Some(leaf) = parse(certificate) else { return false };
        let is_for_servers = leaf
            .extended_key_usage()
            .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.any || usage.value.server_auth));
        if !is_for_servers || !leaf.validity().is_valid() {
            return false;
        }
        let has_signed = |root: X509Certificate<'_>| {
            root.is_ca()
                && root.validity().is_valid()
                && root.name_constraints().is_ok_and(|constraints| constraints.is_none())
                && root.subject() == leaf.issuer()
                && leaf.verify_signature(Some(root.public_key())).is_ok()
        };
        self.roots.iter().any(|root| root == certificate)
            || (leaf.is_ca() && self.roots.iter().filter_map(parse).any(has_signed))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.strict.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Err(_) if self.vouches_for(leaf) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.strict.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.strict.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.strict.supported_verify_schemes()
    }
}

/// For `--insecure-skip-tls-verify`.
#[derive(Debug)]
struct Unverified(Arc<CryptoProvider>);

impl ServerCertVerifier for Unverified {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
