use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use lateen_identity::SpiffeId;

use crate::jwks::FetchOptions;

/// The control plane's flags for certificates and tokens.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "ca")]
pub struct Args {
    /// The CA's files, as in Istio's cacerts. An empty or missing folder gets a new root [default: a root in memory]
    #[arg(long, value_name = "DIR")]
    pub ca_dir: Option<PathBuf>,
    /// The longest that a workload's certificate may last
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_lifetime)]
    pub max_cert_lifetime: Duration,
    /// Certificates a second for one identity, in bursts of up to ten seconds' worth
    #[arg(long, value_name = "N", default_value = "100")]
    pub max_cert_rate: NonZeroU32,
    /// The accounts of node proxies, which may ask for the certificates of their nodes' pods
    #[arg(long, value_name = "NAMESPACE/NAME", env = "CA_TRUSTED_NODE_ACCOUNTS", value_delimiter = ',')]
    #[arg(default_value = "istio-system/ztunnel")]
    pub trusted_node_accounts: Vec<String>,

    /// Accept service account tokens from this OpenID issuer
    #[arg(long, value_name = "ISSUER")]
    pub token_issuer: Option<String>,
    /// A token must be for one of these audiences
    #[arg(long, value_name = "AUDIENCE", default_value = "istio-ca")]
    pub token_audience: Vec<String>,
    /// The token issuer's keys [default: found by OpenID discovery]
    #[arg(long, value_name = "URL|FILE", requires = "token_issuer")]
    pub token_jwks: Option<String>,
    /// How often to fetch key sets again
    #[arg(long, value_name = "DURATION", default_value = "20m", value_parser = parse_lifetime)]
    pub jwks_refresh: Duration,
    /// Let key sets be fetched from loopback addresses
    #[arg(long)]
    pub jwks_allow_loopback: bool,
}

impl Args {
    pub fn is_node_account(&self, identity: &SpiffeId) -> bool {
        let mut accounts = self.trusted_node_accounts.iter().filter_map(|it| it.trim().split_once('/'));
        accounts.any(|(namespace, name)| identity.namespace == namespace && identity.account == name)
    }

    pub fn fetch_options(&self) -> FetchOptions {
        FetchOptions { refresh: self.jwks_refresh, allow_loopback: self.jwks_allow_loopback, roots_file: roots_file() }
    }
}

pub(crate) fn roots_file() -> Option<PathBuf> {
    std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Reads a duration such as `90s` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // Longer ones would overflow a clock.
    const MAX: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    duration.filter(|duration| *duration <= MAX).ok_or_else(|| "expected a duration such as 30s, 20m or 24h".into())
}

fn parse_lifetime(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text)?;
    if duration < Duration::from_secs(1) { Err("expected at least 1s".into()) } else { Ok(duration) }
}
