//! A destination with its effective traffic policy.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Address, Endpoints, Families, Fraction, Host, Origin, Text, UpstreamTls, native::sparse::is_default};

/// Two namespaces may each define a service of the same host name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ServiceKey {
    pub namespace: Text,
    pub host: Host,
}

/// Displays as Istio's name for the upstream, which dashboards, logs and patches rely on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum UpstreamId {
    /// A service's port; `subset` is empty for all its endpoints.
    Outbound {
        host: Host,
        port: u16,
        subset: Text,
    },
    /// The same, for a connection that is already the mesh's mutual TLS and is relayed untouched.
    Relay {
        host: Host,
        port: u16,
        subset: Text,
    },
    /// The proxy's own application.
    Inbound {
        port: u16,
    },
    /// The address that the caller dialled.
    Passthrough,
    InboundPassthrough,
    /// Whatever host the request names.
    RequestedHost,
    BlackHole,
    /// A reference that could not be resolved. No such upstream ever exists.
    Unresolved,
}

impl UpstreamId {
    /// Reads what an `Outbound` displays as.
    pub fn parse_outbound(name: &str) -> Option<Self> {
        let (port, rest) = name.strip_prefix("outbound|")?.split_once('|')?;
        let (subset, host) = rest.split_once('|')?;
        Some(Self::Outbound { host: Host::new(host), port: port.parse().ok()?, subset: subset.into() })
    }
}

impl fmt::Display for UpstreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outbound { host, port, subset } => write!(f, "outbound|{port}|{subset}|{host}"),
            Self::Relay { host, port, subset } => write!(f, "outbound_.{port}_.{subset}_.{host}"),
            Self::Inbound { port } => write!(f, "inbound|{port}||"),
            Self::Passthrough => f.write_str("PassthroughCluster"),
            Self::InboundPassthrough => f.write_str("InboundPassthroughCluster"),
            Self::RequestedHost => f.write_str("AllowAnyDynamicDNSCluster"),
            Self::BlackHole => f.write_str("BlackHoleCluster"),
            Self::Unresolved => f.write_str("UnknownService"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Upstream {
    pub id: UpstreamId,
    pub discovery: Discovery,
    pub http: HttpVersion,
    /// The port is declared to speak HTTP, so every mesh handshake can say so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub preserve_header_case: bool,
    pub tls: UpstreamTls,
    /// Absent, the data plane uses its best general one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub balancer: Option<Balancer>,
    pub spread: Spread,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warmup: Option<Warmup>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pool: Pool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_budget: Option<RetryBudget>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outliers: Option<Outliers>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proxy_protocol: Option<ProxyProtocol>,
    /// Local addresses to connect from, one per IP family.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<IpAddr>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stat_name: Option<Text>,
    /// The service, with the short name that telemetry knows it by.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service: Option<(ServiceKey, Text)>,
    /// The service is outside the mesh.
    #[serde(default, skip_serializing_if = "is_default")]
    pub external: bool,
    /// The rule that the policy comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
}

impl Upstream {
    /// Plain HTTP/1.1 with no policy.
    pub fn new(id: UpstreamId, discovery: Discovery) -> Self {
        Self {
            id,
            discovery,
            http: HttpVersion::Http1,
            http_only: false,
            preserve_header_case: false,
            tls: UpstreamTls::None,
            balancer: None,
            spread: Spread::Even,
            warmup: None,
            pool: Pool::default(),
            retry_budget: None,
            outliers: None,
            proxy_protocol: None,
            sources: Vec::new(),
            stat_name: None,
            service: None,
            external: false,
            origin: None,
        }
    }

    pub fn has_endpoints_apart(&self) -> bool {
        self.discovery == Discovery::Registry
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Discovery {
    /// The control plane sends the endpoints, apart from the upstream because they change far more often.
    Registry,
    /// The proxy resolves these names. With `one_at_a_time` there is one name, and one of its addresses is in use.
    Dns {
        endpoints: Arc<Endpoints>,
        one_at_a_time: bool,
        refresh: Duration,
        families: Families,
    },
    /// The address that the caller dialled, on another port if one is given.
    Dialled {
        port: Option<u16>,
    },
    /// The proxy resolves the host that each request, or each TLS handshake, names.
    RequestedHost {
        families: Families,
    },
    Fixed {
        address: Address,
        port: u16,
    },
    /// Every connection fails.
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HttpVersion {
    Http1,
    Http2,
    SameAsCaller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Balancer {
    LeastRequest,
    RoundRobin,
    Random,
    RingHash { minimum_size: Option<u64> },
    Maglev { table_size: Option<u64> },
}

/// How the load is divided among the localities of one priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Spread {
    /// By endpoint, whatever its locality.
    Even,
    /// By the weights of the endpoint groups.
    Weighted,
    /// The caller's zone first, as far as its share of the endpoints can take its share of the callers.
    ZoneAware { minimum_endpoints: Option<u64> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warmup {
    pub window: Duration,
    pub initial: Fraction,
    /// In thousandths: 1,000 ramps up in a straight line, more ramps up sooner.
    pub aggression: u32,
}

/// Limits on connections and requests. An absent limit is no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pool {
    #[serde(default, skip_serializing_if = "is_default")]
    pub connect_timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_connections: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_pending_requests: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_requests: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_retries: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_requests_per_connection: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_streams: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_connection_age: Option<Duration>,
    /// Absent, these two are an hour; zero is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tcp_idle_timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub http_idle_timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keepalive: Option<Keepalive>,
    /// The interval between HTTP/2 pings, and how long one may take.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pings: Option<(Option<Duration>, Duration)>,
}

impl Pool {
    /// Fills what is absent from `other`.
    pub fn or(self, other: &Self) -> Self {
        Self {
            connect_timeout: self.connect_timeout.or(other.connect_timeout),
            max_connections: self.max_connections.or(other.max_connections),
            max_pending_requests: self.max_pending_requests.or(other.max_pending_requests),
            max_requests: self.max_requests.or(other.max_requests),
            max_retries: self.max_retries.or(other.max_retries),
            max_requests_per_connection: self.max_requests_per_connection.or(other.max_requests_per_connection),
            max_streams: self.max_streams.or(other.max_streams),
            max_connection_age: self.max_connection_age.or(other.max_connection_age),
            tcp_idle_timeout: self.tcp_idle_timeout.or(other.tcp_idle_timeout),
            http_idle_timeout: self.http_idle_timeout.or(other.http_idle_timeout),
            keepalive: self.keepalive.or(other.keepalive),
            pings: self.pings.or(other.pings),
        }
    }
}

/// TCP keepalive. What is absent is left to the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keepalive {
    pub probes: Option<u32>,
    pub idle: Option<Duration>,
    pub interval: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RetryBudget {
    pub share: Fraction,
    pub minimum: u32,
    pub interval: Option<Duration>,
}

/// Ejection of endpoints that fail. A count of 0 never ejects.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Outliers {
    pub server_errors: u32,
    pub gateway_errors: u32,
    /// Present, failures to connect are counted apart from the upstream's own answers.
    pub local_errors: Option<u32>,
    /// The statuses that count as errors, if not all of 5xx.
    pub error_statuses: Vec<u16>,
    pub interval: Duration,
    pub base_ejection_time: Duration,
    pub max_ejected_percent: u32,
    /// With fewer healthy endpoints than this, all are used again.
    pub min_healthy_percent: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ProxyProtocol {
    V1,
    V2,
}
