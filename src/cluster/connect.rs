//! Finding the cluster, by Helm's flags and variables.

use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::error::{Doing, Error, Result};

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", env = "HELM_KUBECONTEXT")]
    kube_context: Option<String>,
    /// The API server's address
    #[arg(long, value_name = "URL", env = "HELM_KUBEAPISERVER")]
    kube_apiserver: Option<String>,
    /// A bearer token
    #[arg(long, value_name = "TOKEN", env = "HELM_KUBETOKEN", hide_env_values = true)]
    kube_token: Option<String>,
    /// The user to impersonate
    #[arg(long, value_name = "USER", env = "HELM_KUBEASUSER")]
    kube_as_user: Option<String>,
    /// A group to impersonate
    #[arg(long, value_name = "GROUP", env = "HELM_KUBEASGROUPS", value_delimiter = ',')]
    kube_as_group: Vec<String>,
    /// The CA of the API server's certificate
    #[arg(long, value_name = "FILE", env = "HELM_KUBECAFILE")]
    kube_ca_file: Option<String>,
    /// The name to expect in that certificate
    #[arg(long, value_name = "NAME", env = "HELM_KUBETLS_SERVER_NAME")]
    kube_tls_server_name: Option<String>,
    /// Do not check that certificate
    #[arg(long, env = "HELM_KUBEINSECURE_SKIP_TLS_VERIFY", value_parser = clap::builder::FalseyValueParser::new())]
    kube_insecure_skip_tls_verify: bool,
}

/// Helm hands its plugins each variable, empty where it is not set.
fn given(setting: &Option<String>) -> Option<String> {
    setting.clone().filter(|text| !text.is_empty())
}

impl Connection {
    /// The kubeconfig that the user named, or else the usual one if it is there.
    fn kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => Ok(Some(kubeconfig)),
            Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath) if self.kubeconfig.is_none() => {
                Ok(None)
            }
            Err(error @ KubeconfigError::ReadConfig(..)) => Err(error).doing("cannot read the kubeconfig"),
            // The parser's message quotes the file, which holds credentials.
            Err(_) => Err(Error::new("the kubeconfig is not valid").note("kubectl config view tells why")),
        }
    }

    pub(super) async fn config(&self) -> Result<Config> {
        let server = given(&self.kube_apiserver)
            .map(|url| url.parse::<http::Uri>())
            .transpose()
            .doing("--kube-apiserver")?;
        let options =
            KubeConfigOptions { context: given(&self.kube_context), ..KubeConfigOptions::default() };
        let mut config = match (self.kubeconfig()?, &server) {
            (Some(kubeconfig), _) => Config::from_custom_kubeconfig(kubeconfig, &options)
                .await
                .doing("cannot use the kubeconfig")?,
            (None, _) if options.context.is_some() => {
                return Err(Error::new("there is no kubeconfig to take the context from"));
            }
            (None, Some(server)) => Config::new(server.clone()),
            (None, None) => Config::incluster().map_err(|_| {
                Error::new("no cluster is configured")
                    .note("pass --kubeconfig, set KUBECONFIG, or run in a pod with a service account")
            })?,
        };
        config.cluster_url = server.unwrap_or(config.cluster_url);
        config.tls_server_name = given(&self.kube_tls_server_name).or(config.tls_server_name);
        config.accept_invalid_certs |= self.kube_insecure_skip_tls_verify;
        if let Some(token) = given(&self.kube_token) {
            config.auth_info = kube::config::AuthInfo { token: Some(token.into()), ..Default::default() };
        }
        config.auth_info.impersonate = given(&self.kube_as_user).or(config.auth_info.impersonate);
        if self.kube_as_group.iter().any(|group| !group.is_empty()) {
            config.auth_info.impersonate_groups = Some(self.kube_as_group.clone());
        }
        if let Some(file) = given(&self.kube_ca_file) {
            let blocks = pem::parse_many(std::fs::read(&file).doing(&file)?).doing(&file)?;
            (config.root_cert, config.root_cert_file) =
                (Some(blocks.into_iter().map(pem::Pem::into_contents).collect()), None);
        }
        Ok(config)
    }
}
