//! Which proxy a request goes through, by the rules of Go's `ProxyFromEnvironment`.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

#[derive(Clone, Default)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exceptions: Vec<Exception>,
}

/// An entry of `NO_PROXY`.
#[derive(Clone)]
struct Exception {
    hosts: Hosts,
    port: Option<String>,
}

#[derive(Clone)]
enum Hosts {
    All,
    Network(IpNet),
    Name(String),
    /// Every name with this ending, which starts with a dot.
    Below(String),
}

impl Proxies {
    /// `ALL_PROXY` does not count, and a variable in capitals wins unless it is empty.
    pub fn from_environment() -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            spellings.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        };
        let listed = format!("127.0.0.0/8,::1,{}", variable("NO_PROXY").unwrap_or_default()).to_lowercase();
        let mut exceptions: Vec<_> = listed.split(',').flat_map(|entry| exceptions(entry.trim())).collect();
        exceptions.push(Exception { hosts: Hosts::Name("localhost".to_owned()), port: None });
        Self { http: variable("HTTP_PROXY"), https: variable("HTTPS_PROXY"), exceptions }
    }

    /// A kubeconfig's `proxy-url`, to which there is no exception.
    pub fn always(proxy: &str) -> Self {
        Self { http: Some(proxy.to_owned()), https: Some(proxy.to_owned()), exceptions: Vec::new() }
    }

    pub(super) fn choose(&self, url: &Url) -> Result<Option<ureq::Proxy>, ureq::Error> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        match proxy {
            Some(proxy) if !self.exceptions.iter().any(|exception| exception.covers(url)) => {
                parse(proxy).map(Some)
            }
            _ => Ok(None),
        }
    }
}

fn parse(proxy: &str) -> Result<ureq::Proxy, ureq::Error> {
    let spelled = match proxy.split_once("://") {
        None => format!("http://{proxy}"),
        // Go lets a SOCKS proxy resolve the name, which may exist only behind it.
        Some(("socks5", rest)) => format!("socks5h://{rest}"),
        Some(_) => proxy.to_owned(),
    };
    // Parsing escapes what a password may hold.
    ureq::Proxy::new(Url::parse(&spelled).map_err(|_| ureq::Error::InvalidProxyUrl)?.as_str())
}

fn exceptions(entry: &str) -> Vec<Exception> {
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') => (host, port),
        Some((host, port)) if host.ends_with(']') => (host.trim_matches(['[', ']']), port),
        _ => (entry, ""),
    };
    let hosts = if entry == "*" {
        vec![Hosts::All]
    } else if let Ok(network) = entry.parse() {
        vec![Hosts::Network(network)]
    } else if let Ok(address) = host.parse::<IpAddr>() {
        vec![Hosts::Network(address.to_canonical().into())]
    } else if let Some(domain) = host.strip_prefix("*.").or(host.strip_prefix('.')) {
        vec![Hosts::Below(format!(".{}", ascii(domain)))]
    } else if host.is_empty() {
        Vec::new()
    } else {
        vec![Hosts::Name(ascii(host)), Hosts::Below(format!(".{}", ascii(host)))]
    };
    let port = (!port.is_empty()).then(|| port.to_owned());
    hosts.into_iter().map(|hosts| Exception { hosts, port: port.clone() }).collect()
}

/// A name as a URL spells it.
fn ascii(name: &str) -> String {
    match Host::parse(name) {
        Ok(Host::Domain(name)) => name,
        _ => name.to_owned(),
    }
}

impl Exception {
    fn covers(&self, url: &Url) -> bool {
        let has_host = match (&self.hosts, url.host()) {
            (Hosts::All, _) => true,
            (Hosts::Network(network), Some(Host::Ipv4(address))) => network.contains(&IpAddr::V4(address)),
            (Hosts::Network(network), Some(Host::Ipv6(address))) => network.contains(&address.to_canonical()),
            (Hosts::Name(wanted), Some(Host::Domain(name))) => name == wanted,
            (Hosts::Below(ending), Some(Host::Domain(name))) => name.ends_with(ending),
            _ => false,
        };
        let port = url.port_or_known_default().map(|port| port.to_string());
        has_host && (self.port.is_none() || self.port == port)
    }
}
