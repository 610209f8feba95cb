//! Finding the cluster, by Helm's flags and variables and by client-go's rules.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use url::Url;

use super::kubeconfig::{Context, Entry, Kubeconfig};
use super::login::Login;
use super::transport::Endpoint;
use crate::environment::variable;
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::net::{Identity, Proxies, Tls, Trust};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// Read this kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", value_parser = clap::builder::OsStringValueParser::new())]
    kubeconfig: Option<std::ffi::OsString>,
    /// Use this context of the kubeconfig
    #[arg(long, value_name = "NAME", env = "HELM_KUBECONTEXT")]
    kube_context: Option<String>,
    /// Connect to the API server at this address
    #[arg(long, value_name = "URL", env = "HELM_KUBEAPISERVER")]
    kube_apiserver: Option<String>,
    /// Log in with this bearer token
    #[arg(long, value_name = "TOKEN", env = "HELM_KUBETOKEN", hide_env_values = true)]
    kube_token: Option<String>,
    /// Impersonate this user
    #[arg(long, value_name = "USER", env = "HELM_KUBEASUSER")]
    kube_as_user: Option<String>,
    /// Impersonate this group
    #[arg(long, value_name = "GROUP", env = "HELM_KUBEASGROUPS", value_delimiter = ',')]
    kube_as_group: Vec<String>,
    /// Check the API server's certificate against this CA
    #[arg(long, value_name = "FILE", env = "HELM_KUBECAFILE")]
    kube_ca_file: Option<String>,
    /// Expect this name in the API server's certificate
    #[arg(long, value_name = "NAME", env = "HELM_KUBETLS_SERVER_NAME")]
    kube_tls_server_name: Option<String>,
    /// Do not check the API server's certificate
    #[arg(long, env = "HELM_KUBEINSECURE_SKIP_TLS_VERIFY", value_parser = clap::builder::FalseyValueParser::new())]
    kube_insecure_skip_tls_verify: bool,
    /// Wait for the cluster, and retry a failing API server, for this long [default: wait 5m, and try six times]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let spelled = if text == "0" { "0s" } else { text };
    let parsed = spelled.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    parsed
        .filter(|duration| *duration < Duration::from_secs(1 << 32))
        .ok_or("expected a duration such as 90s or 5m")
}

/// Helm hands its plugins each variable, empty where it is not set.
fn given(setting: &Option<String>) -> Option<String> {
    setting.clone().filter(|text| !text.is_empty())
}

impl Connection {
    /// How long a command waits for the cluster to come to some state.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// The connection for a release whose settings may name its context. Flags that mean another cluster are refused.
    pub fn for_context(&self, context: Option<&str>) -> Result<Self> {
        let Some(context) = context else { return Ok(self.clone()) };
        if let Some(other) = given(&self.kube_context).filter(|other| other != context) {
            return Err(Error::new(format!(
                "the settings put this release in the context {context}, and this command is for {other}"
            )));
        }
        if given(&self.kube_apiserver).is_some() {
            return Err(Error::new(format!(
                "the settings put this release in the context {context}, so --kube-apiserver may not name its cluster"
            )));
        }
        Ok(Self { kube_context: Some(context.to_owned()), ..self.clone() })
    }

    /// The cluster, and the namespace that is meant where none is given.
    pub(super) fn locate(&self) -> Result<(Endpoint, String)> {
        let named = self.kubeconfig.as_deref().filter(|file| !file.is_empty()).map(Path::new);
        let mut context = Kubeconfig::load(named)?.context(given(&self.kube_context).as_deref())?;
        let pod = own_pod();
        let namespace = context.namespace.clone().or(pod.as_ref().and_then(|pod| pod.namespace.clone()));
        if given(&self.kube_apiserver).is_none() && context.cluster.text("server").is_none() {
            context = pod.ok_or_else(|| {
                Error::new("no cluster is configured")
                    .note("pass --kubeconfig, set KUBECONFIG, or run in a pod with a service account")
            })?;
        }
        Ok((self.endpoint(&context)?, namespace.unwrap_or("default".to_owned())))
    }

    fn endpoint(&self, context: &Context) -> Result<Endpoint> {
        let Context { cluster, user, .. } = context;
        let server = server_url(&given(&self.kube_apiserver).or(cluster.text("server")).unwrap_or_default())?;
        let mut headers = self.impersonation(user);
        if cluster.fields["disable-compression"] != true {
            headers.push(("accept-encoding".to_owned(), "gzip".to_owned()));
        }
        let proxies =
            cluster.text("proxy-url").map_or_else(Proxies::from_environment, |url| Proxies::always(&url));
        // No credential travels without TLS. What listens there is `kubectl proxy`, which has its own.
        if server.scheme() == "http" {
            return Ok(Endpoint { server, tls: Tls::default(), proxies, login: Login::None, headers });
        }
        let login = match given(&self.kube_token) {
            Some(token) => Login::token(&token),
            None => Login::of(context)?,
        };
        Ok(Endpoint { server, tls: self.tls(context)?, proxies, login, headers })
    }

    fn tls(&self, Context { cluster, user, .. }: &Context) -> Result<Tls> {
        let trust = if self.kube_insecure_skip_tls_verify {
            Trust::Anyone
        } else if let Some(file) = given(&self.kube_ca_file) {
            Trust::from_pem(&std::fs::read(&file).doing(format_args!("cannot read {file}"))?, &file)?
        } else if cluster.fields["insecure-skip-tls-verify"] == true {
            Trust::Anyone
        } else if let Some(pem) = cluster.content("certificate-authority")? {
            Trust::from_pem(&pem, "the kubeconfig's certificate-authority")?
        } else {
            Trust::System
        };
        let identity = match user.content("client-certificate")? {
            Some(chain) => {
                Some(Identity::from_pem(&chain, &user.content("client-key")?.unwrap_or_default())?)
            }
            None => None,
        };
        // The kubeconfig's `tls-server-name` is for its own server, not for one that a flag names.
        let own_name = cluster.text("tls-server-name").filter(|_| given(&self.kube_apiserver).is_none());
        Ok(Tls { trust, identity, server_name: given(&self.kube_tls_server_name).or(own_name) })
    }

    fn impersonation(&self, user: &Entry) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        let mut add = |name: &str, values: Vec<String>| {
            headers.extend(values.into_iter().map(|value| (format!("impersonate-{name}"), value)));
        };
        let strings = |list: &serde_json::Value| list.items().iter().map(Fields::scalar).collect();
        add("user", Vec::from_iter(given(&self.kube_as_user).or(user.text("as"))));
        add("uid", Vec::from_iter(user.text("as-uid")));
        let groups: Vec<String> =
            self.kube_as_group.iter().filter(|group| !group.is_empty()).cloned().collect();
        add("group", if groups.is_empty() { strings(&user.fields["as-groups"]) } else { groups });
        for (key, values) in user.fields["as-user-extra"].entries() {
            add(&format!("extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC)), strings(values));
        }
        headers
    }
}

/// To kubectl, `HOST:PORT` means plain HTTP.
fn server_url(address: &str) -> Result<Url> {
    let spelled = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let url = Url::parse(&spelled).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("the API server's address must be a URL such as https://HOST:6443")?;
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

/// The context that a pod's service account amounts to.
fn own_pod() -> Option<Context> {
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let token = PathBuf::from(SERVICE_ACCOUNT).join("token");
    if !token.is_file() {
        return None;
    }
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let authority = token.with_file_name("ca.crt").exists().then_some("ca.crt");
    let entry = |fields| Entry { name: String::new(), fields, file: token.clone() };
    let mounted = std::fs::read_to_string(token.with_file_name("namespace")).ok();
    Some(Context {
        cluster: entry(
            json!({"server": format!("https://{host}:{port}"), "certificate-authority": authority}),
        ),
        user: entry(json!({"tokenFile": "token"})),
        namespace: variable("POD_NAMESPACE").or(given(&mounted.map(|name| name.trim().to_owned()))),
    })
}
