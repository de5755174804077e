//! A traffic policy: its blocks, and how one policy is laid over another.

use std::{collections::BTreeMap, time::Duration};

use lateen_api::istio::{self, ClientTlsMode, H2UpgradePolicy, ProxyProtocolVersion, SimpleLoadBalancer};
use lateen_model::{
    Address, Balancer, Fraction, HashKey, Keepalive, Outliers, Pool, ProxyProtocol, RetryBudget, Tunnel, Warmup,
};
use smol_str::{StrExt, format_smolstr};

use super::Nearness;
use crate::{spot::Spot, store::non_zero};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Policy {
    pub(crate) balancing: Option<Balancing>,
    pub(crate) pool: Option<PoolPolicy>,
    pub(crate) outliers: Option<Outliers>,
    pub(crate) tls: Option<TlsPolicy>,
    pub(crate) tunnel: Option<Tunnel>,
    pub(crate) proxy_protocol: Option<ProxyProtocol>,
    pub(crate) retry_budget: Option<RetryBudget>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Balancing {
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) nearness: Option<Nearness>,
    pub(crate) warmup: Option<Warmup>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Algorithm {
    Balance(Balancer, Option<HashKey>),
    /// To the address that the caller dialled.
    Passthrough,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PoolPolicy {
    pub(crate) limits: Pool,
    pub(crate) http: Option<HttpPolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HttpPolicy {
    Upgrade,
    Keep,
    SameAsCaller,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TlsPolicy {
    Disable,
    Mesh(Box<istio::ClientTls>),
    Originate(Box<istio::ClientTls>),
    /// It has an error. Falling back to plaintext could expose what it was to protect, so nothing is sent.
    Unreadable,
}

impl TlsPolicy {
    pub(crate) fn of(tls: &istio::ClientTls) -> Self {
        match tls.mode {
            ClientTlsMode::Disable => Self::Disable,
            ClientTlsMode::IstioMutual => Self::Mesh(Box::new(tls.clone())),
            ClientTlsMode::Simple | ClientTlsMode::Mutual => Self::Originate(Box::new(tls.clone())),
        }
    }
}

impl Policy {
    pub(crate) fn algorithm(&self) -> Option<&Algorithm> {
        self.balancing.as_ref()?.algorithm.as_ref()
    }

    /// The four blocks that a port's settings can have. One with an error is left out.
    fn blocks(spot: &Spot, port: &istio::PortTrafficPolicy) -> Self {
        Self {
            balancing: spot.sound("loadBalancer", &port.load_balancer).map(balancing),
            pool: spot.sound("connectionPool", &port.connection_pool).map(pool),
            outliers: spot.sound("outlierDetection", &port.outlier_detection).map(outliers),
            tls: if spot.field("tls").is_sound() {
                port.tls.as_ref().map(TlsPolicy::of)
            } else {
                Some(TlsPolicy::Unreadable)
            },
            ..Self::default()
        }
    }

    /// Takes each block that this lacks from `under`.
    fn over(self, under: Self) -> Self {
        Self {
            balancing: self.balancing.or(under.balancing),
            pool: self.pool.or(under.pool),
            outliers: self.outliers.or(under.outliers),
            tls: self.tls.or(under.tls),
            tunnel: self.tunnel.or(under.tunnel),
            proxy_protocol: self.proxy_protocol.or(under.proxy_protocol),
            retry_budget: self.retry_budget.or(under.retry_budget),
        }
    }

    /// The same, and within balancing and pools each setting. TLS and outlier settings only make sense whole.
    fn merged(mut self, younger: &Self) -> Self {
        if let (Some(own), Some(other)) = (&mut self.balancing, younger.balancing.clone()) {
            own.algorithm = own.algorithm.take().or(other.algorithm);
            own.nearness = own.nearness.take().or(other.nearness);
            own.warmup = own.warmup.or(other.warmup);
        }
        if let (Some(own), Some(other)) = (&mut self.pool, &younger.pool) {
            *own = PoolPolicy { limits: own.limits.clone().or(&other.limits), http: own.http.or(other.http) };
        }
        self.over(younger.clone())
    }

    /// This with the four blocks of a port's settings, which replace its own even where they are absent.
    fn replaced_by(self, port: &Self) -> Self {
        let Self { balancing, pool, outliers, tls, .. } = port.clone();
        Self { balancing, pool, outliers, tls, ..self }
    }
}

/// A `trafficPolicy`, with its settings for single ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layers {
    general: Policy,
    ports: BTreeMap<u16, Policy>,
}

impl Layers {
    pub(super) fn of(spot: &Spot, policy: &istio::TrafficPolicy) -> Self {
        let istio::TrafficPolicy { load_balancer, connection_pool, outlier_detection, tls, .. } = policy.clone();
        let blocks = istio::PortTrafficPolicy { port: None, load_balancer, connection_pool, outlier_detection, tls };
        let general = Policy {
            tunnel: spot.sound("tunnel", &policy.tunnel).map(tunnel),
            proxy_protocol: spot.sound("proxyProtocol", &policy.proxy_protocol).map(|it| match it.version {
                ProxyProtocolVersion::V1 => ProxyProtocol::V1,
                ProxyProtocolVersion::V2 => ProxyProtocol::V2,
            }),
            retry_budget: spot.sound("retryBudget", &policy.retry_budget).map(|budget| RetryBudget {
                share: Fraction::percent(budget.percent.unwrap_or(20.0)),
                minimum: non_zero(budget.min_retry_concurrency).unwrap_or(3),
                interval: budget.budget_interval,
            }),
            ..Policy::blocks(spot, &blocks)
        };
        let mut ports = BTreeMap::new();
        for (spot, settings) in spot.items("portLevelSettings", &policy.port_level_settings) {
            if let Some(port) = spot.sound("port", &settings.port) {
                ports.entry(port.number).or_insert_with(|| Policy::blocks(&spot, settings));
            }
        }
        Self { general, ports }
    }

    /// The policy for `port`, with `under` showing where it is silent.
    pub(super) fn on_port(&self, port: u16, under: Policy) -> Policy {
        let general = self.general.clone().over(under);
        match self.ports.get(&port) {
            Some(settings) => general.replaced_by(settings),
            None => general,
        }
    }

    pub(super) fn policies(&self) -> impl Iterator<Item = &Policy> {
        [&self.general].into_iter().chain(self.ports.values())
    }

    pub(super) fn merge(&mut self, younger: &Self) {
        self.general = self.general.clone().merged(&younger.general);
        for (port, settings) in &younger.ports {
            let own = self.ports.remove(port).unwrap_or_default();
            self.ports.insert(*port, own.merged(settings));
        }
    }
}

fn balancing(settings: &istio::LoadBalancer) -> Balancing {
    let simple = settings.simple.and_then(|simple| match simple {
        SimpleLoadBalancer::Unspecified => None,
        SimpleLoadBalancer::LeastConn | SimpleLoadBalancer::LeastRequest => {
            Some(Algorithm::Balance(Balancer::LeastRequest, None))
        }
        SimpleLoadBalancer::Random => Some(Algorithm::Balance(Balancer::Random, None)),
        SimpleLoadBalancer::RoundRobin => Some(Algorithm::Balance(Balancer::RoundRobin, None)),
        SimpleLoadBalancer::Passthrough => Some(Algorithm::Passthrough),
    });
    let brief = settings.warmup_duration_secs.map(|duration| istio::Warmup { duration, ..Default::default() });
    let warmup = settings.warmup.clone().or(brief).filter(|warmup| !warmup.duration.is_zero()).map(|warmup| Warmup {
        window: warmup.duration,
        initial: Fraction::percent(warmup.minimum_percent.unwrap_or(10.0)),
        aggression: ((warmup.aggression.unwrap_or(1.0) * 1000.0) as u32).max(1),
    });
    let zone_aware = settings.zone_aware_lb_setting.as_ref().map(Nearness::zone_aware);
    Balancing {
        algorithm: settings.consistent_hash.as_ref().map(hashing).or(simple),
        nearness: zone_aware.or(settings.locality_lb_setting.as_ref().map(Nearness::by_locality)),
        warmup,
    }
}

fn hashing(hash: &istio::ConsistentHash) -> Algorithm {
    let balancer = match (&hash.maglev, &hash.ring_hash) {
        (Some(maglev), _) => Balancer::Maglev { table_size: non_zero(maglev.table_size) },
        (_, Some(ring)) => Balancer::RingHash { minimum_size: non_zero(ring.minimum_ring_size) },
        _ => Balancer::RingHash { minimum_size: non_zero(hash.minimum_ring_size) },
    };
    let named = |name: &Option<lateen_model::Text>| name.clone().filter(|name| !name.is_empty());
    let cookie = hash.http_cookie.as_ref().map(|cookie| HashKey::Cookie {
        name: cookie.name.clone(),
        path: cookie.path.clone(),
        ttl: cookie.ttl,
        attributes: cookie.attributes.iter().map(|it| (it.name.clone(), it.value.clone())).collect(),
    });
    let key = cookie
        .or(named(&hash.http_header_name).map(|name| HashKey::Header(name.to_ascii_lowercase_smolstr())))
        .or(named(&hash.http_query_parameter_name).map(HashKey::QueryParameter))
        .or((hash.use_source_ip == Some(true)).then_some(HashKey::SourceAddress));
    Algorithm::Balance(balancer, key)
}

pub(crate) fn pool(pool: &istio::ConnectionPool) -> PoolPolicy {
    let (tcp, http) = (pool.tcp.clone().unwrap_or_default(), pool.http.clone().unwrap_or_default());
    let pings = |pings: istio::Http2KeepAlive| Some((pings.interval, pings.timeout?));
    let limits = Pool {
        connect_timeout: tcp.connect_timeout,
        max_connections: non_zero(tcp.max_connections),
        max_pending_requests: non_zero(http.http1_max_pending_requests),
        max_requests: non_zero(http.http2_max_requests),
        max_retries: non_zero(http.max_retries),
        max_requests_per_connection: non_zero(http.max_requests_per_connection),
        max_streams: non_zero(http.max_concurrent_streams),
        max_connection_age: tcp.max_connection_duration.and_then(non_zero),
        tcp_idle_timeout: tcp.idle_timeout,
        http_idle_timeout: http.idle_timeout,
        keepalive: tcp.tcp_keepalive.as_ref().map(keepalive),
        pings: http.http2_keep_alive.and_then(pings),
    };
    let http = match http.h2_upgrade_policy {
        _ if http.use_client_protocol => Some(HttpPolicy::SameAsCaller),
        H2UpgradePolicy::Upgrade => Some(HttpPolicy::Upgrade),
        H2UpgradePolicy::DoNotUpgrade => Some(HttpPolicy::Keep),
        H2UpgradePolicy::Default => None,
    };
    PoolPolicy { limits, http }
}

pub(crate) fn keepalive(keepalive: &istio::TcpKeepalive) -> Keepalive {
    Keepalive { probes: non_zero(keepalive.probes), idle: keepalive.time, interval: keepalive.interval }
}

pub(crate) fn outliers(detection: &istio::OutlierDetection) -> Outliers {
    let local_errors = detection.consecutive_local_origin_failures.and_then(non_zero).unwrap_or(5);
    Outliers {
        server_errors: detection.consecutive_5xx_errors.unwrap_or(5),
        gateway_errors: detection.consecutive_gateway_errors.unwrap_or(0),
        local_errors: detection.split_external_local_origin_errors.then_some(local_errors),
        error_statuses: detection.outlier_detection_http_error_codes.clone(),
        interval: detection.interval.unwrap_or(Duration::from_secs(10)),
        base_ejection_time: detection.base_ejection_time.unwrap_or(Duration::from_secs(30)),
        max_ejected_percent: non_zero(detection.max_ejection_percent).unwrap_or(10),
        min_healthy_percent: detection.min_health_percent,
    }
}

fn tunnel(tunnel: &istio::Tunnel) -> Tunnel {
    let authority = match Address::parse(&tunnel.target_host) {
        Address::Ip(ip) => format_smolstr!("{}", std::net::SocketAddr::new(ip, tunnel.target_port)),
        _ => format_smolstr!("{}:{}", tunnel.target_host, tunnel.target_port),
    };
    Tunnel { authority, post: tunnel.protocol == "POST" }
}
