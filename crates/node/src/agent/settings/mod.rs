//! Everything that the agent is told, read and checked once.

mod environment;
mod native;
mod node_proxy;
mod pod;
mod proxy_config;
#[cfg(test)]
mod tests;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lateen_api::mesh::ProxyConfig;
use lateen_handoff::{probes, scrape};
use serde_json::Value;

pub use environment::Environment;
pub(super) use native::Native;
pub use native::NativeFlags;
pub(super) use pod::Pod;

use super::control_plane::Target;
use super::identity::{KeyKind, ROOTS_FILE, Roots};
use super::status::parse_probes;
use super::{files, node};
use crate::ResolvConf;

/// Istio's variables for what this agent does not do.
const WITHOUT_EFFECT: [&str; 7] = [
    "CREDENTIAL_FETCHER_TYPE",
    "ENVOY_SECURE_MERGED_METRICS_PORT",
    "ENVOY_SECURE_METRICS_PORT",
    "ISTIO_BOOTSTRAP",
    "ISTIO_META_CERT_SIGNER",
    "PEER_METADATA_DISCOVERY",
    "XDS_AUTH_PROVIDER",
];
const SYSTEM_ROOTS: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Sidecar,
    /// A gateway.
    Router,
    Waypoint,
    /// The proxy of all the ambient pods on a node.
    Node,
}

/// What the command line adds to the environment.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub role: Role,
    /// The pod's DNS domain, `NAMESPACE.svc.cluster.local` by default.
    pub domain: Option<String>,
    pub mesh_config: Option<PathBuf>,
    pub concurrency: Option<u32>,
    /// A level for Envoy, and any `component:level`, between commas.
    pub envoy_log_levels: String,
    /// Present, the proxy is the native one.
    pub native: Option<NativeFlags>,
}

pub struct Settings {
    pub(super) role: Role,
    pub(super) pod: Pod,
    pub(super) domain: String,
    pub(super) proxy: ProxyConfig,
    /// The xDS node, in protobuf's JSON.
    pub(super) node: Value,
    pub(super) discovery: Target,
    pub(super) cluster_id: String,
    pub(super) token_file: PathBuf,
    pub(super) system_roots: PathBuf,
    pub(super) extra_roots: Option<Roots>,
    pub(super) sds_socket: PathBuf,
    pub(super) certificates: Certificates,
    pub(super) envoy: Envoy,
    pub(super) native: Option<native::Native>,
    pub(super) node_proxy: Option<node_proxy::NodeProxy>,
    pub(super) dns: Option<Dns>,
    pub(super) probes: probes::Probes,
    /// Where the application serves its metrics.
    pub(super) scrape_targets: Vec<scrape::Target>,
    /// Where to write a gRPC application's bootstrap.
    pub(super) proxyless_bootstrap: Option<PathBuf>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Certificates {
    pub(super) authority: Target,
    pub(super) trust_domain: String,
    pub(super) key: KeyKind,
    pub(super) lifetime: Duration,
    /// The share of its life that a certificate has left when it is renewed.
    pub(super) grace: f64,
    pub(super) grace_jitter: f64,
    /// A folder with a certificate that proves who asks for the first one.
    pub(super) provisioned: Option<PathBuf>,
    /// A folder with the certificates to use, in place of the CA's.
    pub(super) mounted: Option<PathBuf>,
    pub(super) output: Option<PathBuf>,
    /// In a pod, the written key is for the containers that mount its folder, whatever users they run as.
    pub(super) shares_key: bool,
}

pub(super) struct Envoy {
    pub(super) is_enabled: bool,
    pub(super) binary: PathBuf,
    pub(super) concurrency: Option<u32>,
    pub(super) log_levels: String,
    pub(super) bootstrap_override: Option<PathBuf>,
    pub(super) status_port: u16,
    pub(super) prometheus_port: u16,
    pub(super) discovers_itself: bool,
    pub(super) exits_when_idle: bool,
    pub(super) minimum_drain: Duration,
}

pub(super) struct Dns {
    /// The first must be available. The others are used if they are.
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) resolver: ResolvConf,
    pub(super) timeout: Duration,
    pub(super) asks_in_parallel: bool,
}

impl Settings {
    pub fn read(flags: Flags, mut environment: Environment) -> Result<Self> {
        let pod = Pod::read(&environment)?;
        let mesh_file = flags.mesh_config.as_deref().unwrap_or(Path::new("./etc/istio/config/mesh"));
        let (mut proxy, fields) = proxy_config::read(mesh_file, &environment, &pod)?;
        proxy.proxy_metadata.iter().for_each(|(name, value)| environment.set_default(name, value));
        if proxy.config_path.is_empty() {
            proxy.config_path = "./etc/istio/proxy".into();
        }
        let native = flags.native.as_ref().map(|native| native.apply(&mut environment, &mut proxy)).transpose()?;
        let node_proxy =
            (flags.role == Role::Node).then(|| node_proxy::NodeProxy::read(&mut environment, &pod)).transpose()?;
        let environment = &environment;
        let serves_dns =
            environment.switch("ISTIO_META_DNS_CAPTURE")? || environment.switch("ISTIO_META_ENABLE_DNS_SERVER")?;
        let ignored = WITHOUT_EFFECT.into_iter().filter(|name| environment.get(name).is_some());
        let warnings = proxy_config::warnings(&fields).chain(ignored.map(|name| format!("{name} has no effect")));

        let envoy = Envoy::read(&flags, environment, &proxy)?;
        let is_proxyless =
            !envoy.is_enabled && native.is_none() || environment.get("ISTIO_META_GENERATOR") == Some("grpc");
        let default_bootstrap = || is_proxyless.then(|| Path::new(&proxy.config_path).join("grpc-bootstrap.json"));
        let proxyless_bootstrap = environment.path("GRPC_XDS_BOOTSTRAP").or_else(default_bootstrap);
        let mut certificates = Certificates::read(environment, &proxy)?;
        if proxyless_bootstrap.is_some() && certificates.mounted.is_none() {
            certificates.output.get_or_insert_with(|| "./var/lib/istio/data".into());
        }
        let mut discovery = target(&proxy.discovery_address, "XDS_ROOT_CA", environment)?;
        discovery.is_plaintext = proxy.control_plane_auth_policy.as_ref().is_some_and(|policy| policy == "NONE");

        let domain = flags.domain.unwrap_or_else(|| format!("{}.svc.cluster.local", pod.namespace));
        let default_socket = || "./var/run/secrets/workload-spiffe-uds/socket".into();
        let probes = parse_probes(environment.get(probes::VARIABLE).unwrap_or("{}"));
        let extra_roots = Some(proxy.ca_certificates_pem.join("\n")).filter(|pem| !pem.is_empty());
        Ok(Self {
            extra_roots: extra_roots
                .map(|pem| Roots::parse(&pem))
                .transpose()
                .context("cannot use caCertificatesPem")?,
            role: flags.role,
            warnings: warnings.collect(),
            node: node::describe(flags.role, &pod, &domain, environment, &proxy, &fields)?,
            cluster_id: environment.text("ISTIO_META_CLUSTER_ID", "Kubernetes"),
            token_file: environment.text("LATEEN_TOKEN_FILE", "./var/run/secrets/tokens/istio-token").into(),
            system_roots: system_roots(environment),
            sds_socket: environment.path("LATEEN_SDS_SOCKET").unwrap_or_else(default_socket),
            dns: (serves_dns && node_proxy.is_none()).then(|| Dns::read(environment, &pod)).transpose()?,
            probes: probes.with_context(|| format!("cannot use {}", probes::VARIABLE))?,
            scrape_targets: scrape_targets(environment, &proxy)
                .with_context(|| format!("cannot use {}", scrape::VARIABLE))?,
            pod,
            domain,
            proxy,
            discovery,
            certificates,
            envoy,
            native,
            node_proxy,
            proxyless_bootstrap,
        })
    }

    /// The worker threads that the ProxyConfig or the CPU limit asks for. Zero stands for every core.
    pub fn concurrency(&self) -> Option<u32> {
        self.proxy.concurrency.or(self.envoy.concurrency)
    }

    pub(super) fn xds_socket(&self) -> PathBuf {
        Path::new(&self.proxy.config_path).join("XDS")
    }
}

impl Certificates {
    fn read(environment: &Environment, proxy: &ProxyConfig) -> Result<Self> {
        let key = match environment.get("ECC_SIGNATURE_ALGORITHM") {
            None => environment.read("WORKLOAD_RSA_KEY_SIZE", "2048, 3072 or 4096", KeyKind::rsa)?,
            Some("ECDSA") => environment.read("ECC_CURVE", "P256 or P384", KeyKind::ecdsa)?.or(Some(KeyKind::P256)),
            Some(other) => bail!("ECC_SIGNATURE_ALGORITHM is {other:?}, but must be ECDSA"),
        };
        let address = environment.get("CA_ADDR").unwrap_or(&proxy.discovery_address);
        Ok(Self {
            authority: target(address, "CA_ROOT_CA", environment)?,
            trust_domain: environment.text("TRUST_DOMAIN", "cluster.local"),
            key: key.unwrap_or(KeyKind::Rsa(rcgen::RsaKeySize::_2048)),
            lifetime: environment.duration("SECRET_TTL", Duration::from_secs(24 * 3600))?,
            grace: environment.ratio("SECRET_GRACE_PERIOD_RATIO", 0.5)?,
            grace_jitter: environment.ratio("SECRET_GRACE_PERIOD_RATIO_JITTER", 0.01)?,
            provisioned: environment.path("PROV_CERT"),
            mounted: mounted_folder(environment)?,
            output: environment.path("OUTPUT_CERTS"),
            shares_key: environment.get("KUBERNETES_SERVICE_HOST").is_some(),
        })
    }
}

impl Envoy {
    fn read(flags: &Flags, environment: &Environment, proxy: &ProxyConfig) -> Result<Self> {
        let configured = if proxy.binary_path.is_empty() { "/usr/local/bin/envoy" } else { &proxy.binary_path };
        let cores = environment.read("ISTIO_CPU_LIMIT", "a number", |text| text.parse().ok())?;
        Ok(Self {
            is_enabled: !environment.switch("DISABLE_ENVOY")?,
            binary: environment.text("LATEEN_ENVOY", configured).into(),
            // Zero stands for every core, which is Envoy's own default.
            concurrency: flags.concurrency.or(proxy.concurrency).or(cores).filter(|workers| *workers > 0),
            log_levels: flags.envoy_log_levels.clone(),
            bootstrap_override: environment.path("ISTIO_BOOTSTRAP_OVERRIDE"),
            status_port: environment.number("ENVOY_STATUS_PORT", 15021)?,
            prometheus_port: environment.number("ENVOY_PROMETHEUS_PORT", 15090)?,
            discovers_itself: environment.switch("ISTIO_META_ENABLE_SELF_DISCOVERY")?,
            exits_when_idle: environment.switch("EXIT_ON_ZERO_ACTIVE_CONNECTIONS")?,
            minimum_drain: environment.duration("MINIMUM_DRAIN_DURATION", Duration::from_secs(5))?,
        })
    }
}

impl Dns {
    fn read(environment: &Environment, pod: &Pod) -> Result<Self> {
        let loopbacks = |port| {
            let mut both = vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
            both.sort_by_key(|address: &SocketAddr| address.ip() != pod.loopback());
            both
        };
        let parse = |text: &str| match text.strip_prefix("localhost:") {
            Some(port) => port.parse().ok().map(loopbacks),
            None => text.parse().ok().map(|address| vec![address]),
        };
        let addresses = environment.read("DNS_PROXY_ADDR", "an IP address or localhost, with a port", parse)?;
        let resolv_conf = environment.text("LATEEN_RESOLV_CONF", "/etc/resolv.conf");
        Ok(Self {
            addresses: addresses.unwrap_or_else(|| loopbacks(15053)),
            resolver: ResolvConf::parse(&files::read(resolv_conf.as_ref())?),
            timeout: environment.duration("DNS_FORWARD_TIMEOUT", Duration::from_secs(5))?,
            asks_in_parallel: environment.switch("DNS_FORWARD_PARALLEL")?,
        })
    }
}

fn scrape_targets(environment: &Environment, proxy: &ProxyConfig) -> Result<Vec<scrape::Target>> {
    let Some(json) = environment.get(scrape::VARIABLE) else { return Ok(Vec::new()) };
    Ok(serde_json::from_str::<scrape::Annotations>(json)?.targets(proxy.status_port)?)
}

fn mounted_folder(environment: &Environment) -> Result<Option<PathBuf>> {
    Ok(environment
        .switch("FILE_MOUNTED_CERTS")?
        .then(|| environment.text("LATEEN_MOUNTED_CERTS", "./etc/certs").into()))
}

fn target(address: &str, roots_variable: &str, environment: &Environment) -> Result<Target> {
    let roots = match environment.get(roots_variable) {
        Some("SYSTEM") => system_roots(environment),
        Some(path) => path.into(),
        None => {
            let folder = environment.path("PROV_CERT").or(mounted_folder(environment)?);
            folder.unwrap_or_else(|| "./var/run/secrets/istio".into()).join(ROOTS_FILE)
        }
    };
    Target::new(address, environment.get("ISTIOD_SAN"), roots)
}

fn system_roots(environment: &Environment) -> PathBuf {
    let found = || SYSTEM_ROOTS.into_iter().find(|path| Path::new(path).exists()).unwrap_or(SYSTEM_ROOTS[0]).into();
    environment.path("SSL_CERT_FILE").unwrap_or_else(found)
}
