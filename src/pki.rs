//! Making and reading keys and certificates.

use std::net::IpAddr;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, SanType, SerialNumber,
};
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, LineEnding};
use rsa::pkcs8::der::asn1::ObjectIdentifier;
use rsa::pkcs8::der::{Decode, Encode};
use rsa::pkcs8::{AlgorithmIdentifierRef, EncodePrivateKey, PrivateKeyInfoRef};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Name};

/// A certificate and its private key, as PEM.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

#[derive(Default)]
pub struct CertificateRequest {
    pub common_name: String,
    pub addresses: Vec<IpAddr>,
    pub names: Vec<String>,
    pub days: i64,
    pub is_authority: bool,
}

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// A private key in the PEM form that Helm gives each type.
pub fn new_key(kind: &str) -> Result<String, String> {
    let made = match kind {
        "" | "rsa" => rsa_key(4096),
        "ecdsa" => ecdsa_key(),
        "ed25519" => ed25519_key(),
        "dsa" => return Err("trueup makes no DSA keys; use rsa, ecdsa or ed25519".to_owned()),
        other => Ok(format!("Unknown type {other}")),
    };
    made.map_err(|error| format!("cannot make a key: {error}"))
}

fn rsa_key(bits: usize) -> Fallible<String> {
    Ok(rsa::PrivateKey::new(&mut rand::rng(), bits)?.to_pkcs1_pem(LineEnding::LF)?.to_string())
}

pub fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(
        &pem::Pem::new(label, der),
        pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
    )
}

const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const P384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.34");

/// SEC 1, which names its curve inside, where PKCS #8 names it outside.
fn ecdsa_key() -> Fallible<String> {
    let wrapped = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?.serialize_der();
    let mut key =
        sec1::EcPrivateKey::from_der(PrivateKeyInfoRef::from_der(&wrapped)?.private_key.as_bytes())?;
    key.parameters = Some(P256.into());
    Ok(to_pem("EC PRIVATE KEY", &key.to_der()?))
}

/// Without the public key that ring adds, which older OpenSSL cannot read.
fn ed25519_key() -> Fallible<String> {
    let wrapped = KeyPair::generate_for(&rcgen::PKCS_ED25519)?.serialize_der();
    let key = PrivateKeyInfoRef { public_key: None, ..PrivateKeyInfoRef::from_der(&wrapped)? };
    Ok(to_pem("PRIVATE KEY", &key.to_der()?))
}

fn key_pair(text: &str) -> Fallible<KeyPair> {
    let block = pem::parse_many(text)?
        .into_iter()
        .find(|block| block.tag().ends_with("PRIVATE KEY"))
        .ok_or("no PEM key")?;
    let pkcs8 = match block.tag() {
        "RSA PRIVATE KEY" => {
            rsa::PrivateKey::from_pkcs1_der(block.contents())?.to_pkcs8_der()?.as_bytes().to_vec()
        }
        "EC PRIVATE KEY" => {
            let curve = if sec1::EcPrivateKey::from_der(block.contents())?.private_key.len() > 32 {
                P384
            } else {
                P256
            };
            let algorithm = AlgorithmIdentifierRef { oid: EC_PUBLIC_KEY, parameters: Some((&curve).into()) };
            PrivateKeyInfoRef::new(algorithm, rsa::pkcs8::der::asn1::OctetStringRef::new(block.contents())?)
                .to_der()?
        }
        _ => block.into_contents(),
    };
    Ok(KeyPair::try_from(pkcs8)?)
}

/// A certificate as Helm's functions make it. Without `key` a new one is made; without `signer` it signs itself.
pub fn issue(request: &CertificateRequest, key: Option<&str>, signer: Option<&Pair>) -> Result<Pair, String> {
    let issue = || -> Fallible<Pair> {
        let key = key.map_or_else(|| rsa_key(2048), |given| Ok(given.to_owned()))?;
        let (subject, mut parameters) = (key_pair(&key)?, parameters(request)?);
        parameters.use_authority_key_identifier_extension = signer.is_some();
        let certificate = match signer {
            Some(signer) => parameters.signed_by(
                &subject,
                &Issuer::from_ca_cert_pem(&signer.certificate, key_pair(&signer.key)?)?,
            )?,
            None => parameters.self_signed(&subject)?,
        };
        Ok(Pair { certificate: to_pem("CERTIFICATE", certificate.der()), key })
    };
    issue().map_err(|error| format!("cannot make a certificate: {error}"))
}

fn parameters(request: &CertificateRequest) -> Fallible<CertificateParams> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, &request.common_name);
    let names = request.names.iter().map(|name| name.as_str().try_into().map(SanType::DnsName));
    let addresses = request.addresses.iter().map(|address| Ok(SanType::IpAddress(*address)));
    parameters.subject_alt_names = names.chain(addresses).collect::<Result<_, _>>()?;
    parameters.serial_number = Some(SerialNumber::from_slice(&rand::random::<[u8; 16]>()));
    let now = time::OffsetDateTime::now_utc();
    // The API server's clock may be a little behind ours.
    parameters.not_before = now - time::Duration::minutes(5);
    parameters.not_after = now + time::Duration::days(request.days.clamp(-100_000, 2_000_000));
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
    parameters.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    parameters.is_ca = IsCa::ExplicitNoCa;
    if request.is_authority {
        parameters.key_usages.push(KeyUsagePurpose::KeyCertSign);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    Ok(parameters)
}

/// A certificate that is known to parse.
#[derive(Clone, PartialEq)]
pub struct Certificate {
    der: Vec<u8>,
    pub is_authority: bool,
    not_before: i64,
    pub not_after: i64,
    /// Its DNS names and IP addresses.
    pub names: Vec<String>,
}

/// The certificates in a PEM text. Anything else in it is skipped.
pub fn certificates(text: &[u8]) -> Vec<Certificate> {
    let blocks = pem::parse_many(text).unwrap_or_default().into_iter();
    blocks
        .filter(|block| block.tag() == "CERTIFICATE")
        .filter_map(|block| Certificate::from_der(block.contents()))
        .collect()
}

impl Certificate {
    fn from_der(der: &[u8]) -> Option<Self> {
        let (_, parsed) = X509Certificate::from_der(der).ok()?;
        let alternatives = parsed.subject_alternative_name().ok().flatten();
        let name = |name: &GeneralName<'_>| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let address = <[u8; 4]>::try_from(bytes)
                    .map(IpAddr::from)
                    .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
                address.ok().map(|address| address.to_string())
            }
            _ => None,
        };
        Some(Self {
            der: der.to_vec(),
            is_authority: parsed.is_ca(),
            not_before: parsed.validity().not_before.timestamp(),
            not_after: parsed.validity().not_after.timestamp(),
            names: alternatives
                .iter()
                .flat_map(|names| &names.value.general_names)
                .filter_map(name)
                .collect(),
        })
    }

    /// Whether it is in the last third of its life, and in its last 30 days.
    pub fn is_worn(&self) -> bool {
        self.not_after - jiff::Timestamp::now().as_second()
            < ((self.not_after - self.not_before) / 3).min(30 * 86_400)
    }

    /// Whether it is valid for each name and address of a request, as a TLS client would judge.
    pub fn covers(&self, request: &CertificateRequest) -> bool {
        let has = |wanted: &str| self.names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        let by_wildcard =
            |name: &str| name.split_once('.').is_some_and(|(_, parent)| has(&format!("*.{parent}")));
        request.addresses.iter().all(|address| has(&address.to_string()))
            && request.names.iter().all(|name| has(name) || by_wildcard(name))
    }

    /// Whether Helm's functions could have made it for a request, whatever names the request has by now.
    pub fn could_answer(&self, request: &CertificateRequest, issuer: Option<&str>) -> bool {
        let Ok((_, parsed)) = X509Certificate::from_der(&self.der) else { return false };
        let is_only = |name: &X509Name<'_>, wanted: &str| {
            let common = name.iter_common_name().next().and_then(|common| common.as_str().ok());
            name.iter_attributes().count() <= 1 && common.unwrap_or_default() == wanted
        };
        let usage = parsed.extended_key_usage().ok().flatten();
        self.is_authority == request.is_authority
            && (self.not_after - self.not_before).abs_diff(request.days.saturating_mul(86_400)) < 3600
            && usage.is_some_and(|usage| usage.value.server_auth && usage.value.client_auth)
            && is_only(parsed.subject(), &request.common_name)
            && issuer.is_none_or(|issuer| is_only(parsed.issuer(), issuer))
    }

    pub fn common_name(&self) -> Option<String> {
        let (_, parsed) = X509Certificate::from_der(&self.der).ok()?;
        let name = parsed.subject().iter_common_name().next()?;
        Some(name.as_str().ok()?.to_owned())
    }

    pub fn is_signed_by(&self, signer: &Certificate) -> bool {
        let (Ok((_, this)), Ok((_, signer))) =
            (X509Certificate::from_der(&self.der), X509Certificate::from_der(&signer.der))
        else {
            return false;
        };
        this.verify_signature(Some(signer.public_key())).is_ok()
    }

    pub fn to_pem(&self) -> String {
        to_pem("CERTIFICATE", &self.der)
    }
}

/// The certificate whose expiry ends the use of a chain or a bundle. A leaf comes first in its chain, while a bundle
/// is good as long as any of its CAs is.
pub fn deciding_certificate(chain: Vec<Certificate>) -> Option<Certificate> {
    if chain.first()?.is_authority {
        chain.into_iter().max_by_key(|authority| authority.not_after)
    } else {
        chain.into_iter().next()
    }
}
