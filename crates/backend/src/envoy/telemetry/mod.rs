//! Metrics, access logs and tracing.

mod istio;
mod logs;
mod stock;
mod tracing;

use std::sync::Arc;

use lateen_compile::{self as compile, Cx, Meters};
use lateen_model::{
    Chain, Direction, KeyPair, Upstream,
    telemetry::{Reporting, Workload},
};
use lateen_proto_envoy::envoy::{
    config::{accesslog::v3::AccessLog, cluster::v3 as cluster, listener::v3::Filter},
    data::accesslog::v3::AccessLogType,
    extensions::filters::network::{
        http_connection_manager::v3::{HttpConnectionManager, http_connection_manager::RouteSpecifier},
        tcp_proxy::v3::{TcpProxy, UpstreamConnectMode, tcp_proxy::TcpAccessLogOptions},
    },
};
use lateen_reactive::Hashed;
use lateen_xds::Node;
pub(super) use logs::flagged;
pub(super) use logs::text_format;
use prost_types::Value;

use crate::wire::{Needs, texts};

/// The headers in which proxies describe their workloads to each other.
const PEER_HEADERS: [&str; 2] = ["x-envoy-peer-metadata", "x-envoy-peer-metadata-id"];
/// What is read from a caller while its upstream is being connected to.
const MAX_EARLY_BYTES: u32 = 16 << 10;

pub fn meters(node: &Node) -> Meters {
    let has = |names: &[&str]| names.iter().all(|name| node.extensions.iter().any(|known| known == name));
    if has(&istio::EXTENSIONS) {
        Meters::Istio
    } else if has(&stock::EXTENSIONS) && node.version >= stock::VERSION {
        Meters::Stock
    } else {
        Meters::None
    }
}

/// All that listeners take from a proxy's telemetry. As a key it lets every proxy that reports alike share them.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reporter {
    direction: Direction,
    reporting: Arc<Reporting>,
    meters: Meters,
}

impl Reporter {
    pub(super) fn of_proxy(cx: &Cx, direction: Direction) -> Hashed<Self> {
        let reporting = cx.get(compile::telemetry, &()).toward(direction).clone();
        Hashed::new(Self { direction, reporting, meters: compile::meters(cx) })
    }

    /// For the connections that no filter chain took; the others are logged by their chains.
    pub(super) fn listener_logs(&self, needs: &mut Needs) -> Vec<AccessLog> {
        let wanted = self.reporting.logs.iter().filter(|log| log.unmatched_connections);
        wanted.map(|log| logs::log(log, Some(flagged(&["NR"])), needs)).collect()
    }

    /// Peers are learnt of before any other filter runs, so that a request which one refuses is still attributed.
    pub(super) fn watch_requests(&self, manager: &mut HttpConnectionManager, chain: &Chain, needs: &mut Needs) {
        let Reporting { metrics, logs, tracing, discreet } = &*self.reporting;
        manager.access_log = logs.iter().map(|log| logs::log(log, None, needs)).collect();
        tracing.iter().for_each(|settings| tracing::apply(manager, settings, needs));
        let filters = &mut manager.http_filters;
        match self.meters {
            Meters::Istio => {
                let router = filters.len().saturating_sub(1);
                filters.splice(router..router, metrics.as_ref().map(istio::http_stats));
                filters.insert(0, istio::http_exchange(self.direction, *discreet));
            }
            Meters::Stock => {
                filters.splice(..0, stock::http_filters(self.direction, metrics.is_some()));
                manager.access_log.extend(metrics.iter().flat_map(|it| stock::requests(it, self.direction, chain)));
            }
            Meters::None => {}
        }
        if let Some(RouteSpecifier::RouteConfig(own)) = &mut manager.route_specifier
            && self.direction == Direction::Inbound
        {
            own.request_headers_to_remove = texts(&PEER_HEADERS);
        }
    }

    /// Gives the filter that goes before the TCP proxy.
    pub(super) fn watch_connections(&self, proxy: &mut TcpProxy, chain: &Chain, needs: &mut Needs) -> Option<Filter> {
        let metrics = |meters| self.reporting.metrics.as_ref().filter(|_| self.meters == meters);
        let at_end = metrics(Meters::Stock).map(|_| logs::at(AccessLogType::TcpConnectionEnd));
        proxy.access_log = self.reporting.logs.iter().map(|log| logs::log(log, at_end.clone(), needs)).collect();
        if let Some(metrics) = metrics(Meters::Stock) {
            proxy.access_log.extend(stock::connections(metrics, self.direction, chain));
            proxy.access_log_options =
                Some(TcpAccessLogOptions { flush_access_log_on_connected: true, ..Default::default() });
            // Or a connection could be counted as opened before its caller is known.
            if is_mutual(chain) {
                proxy.set_upstream_connect_mode(UpstreamConnectMode::OnDownstreamTlsHandshake);
                proxy.max_early_data_bytes = Some(MAX_EARLY_BYTES);
            }
        }
        metrics(Meters::Istio).map(istio::tcp_stats)
    }

    /// The first filter of a TCP chain, if its callers may describe themselves before their data.
    pub(super) fn connection_exchange(&self, chain: &Chain) -> Option<Filter> {
        (self.meters == Meters::Istio && self.direction == Direction::Inbound && is_mutual(chain))
            .then(istio::tcp_exchange)
    }
}

fn is_mutual(chain: &Chain) -> bool {
    chain.tls.as_ref().is_some_and(|tls| tls.key_pairs == [KeyPair::Mesh])
}

/// The filter by which a cluster's connections describe the proxy, if they do.
pub(super) fn upstream_exchange(meters: Meters, upstream: &Upstream) -> Option<cluster::Filter> {
    (meters == Meters::Istio && !upstream.http_only && upstream.tls.is_mesh()).then(istio::upstream_exchange)
}

/// What a cluster's `istio` metadata needs for the metrics.
pub(super) fn cluster_metadata(meters: Meters, upstream: &Upstream) -> Option<(&'static str, Value)> {
    match meters {
        Meters::Istio => is_outside(upstream).then(|| ("external", true.into())),
        Meters::Stock => Some(stock::cluster_metadata(upstream)),
        Meters::None => None,
    }
}

fn is_outside(upstream: &Upstream) -> bool {
    upstream.external || upstream.service.is_none()
}

/// The same for an endpoint.
pub(super) fn endpoint_metadata(meters: Meters, workload: &Workload) -> Option<(&'static str, Value)> {
    match meters {
        Meters::Istio => Some(istio::endpoint_metadata(workload)),
        Meters::Stock => Some(stock::endpoint_metadata(workload)),
        Meters::None => None,
    }
}
