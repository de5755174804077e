//! Calling through HBONE.
//!
//! Such an endpoint is an internal listener, and its metadata travels with the connection. The listener reads from that
//! where to connect, whom to expect there, and what to ask for.

use std::{net::SocketAddr, time::Duration};

use lateen_compile::{self as compile, Cx};
use lateen_model::{Endpoint, HBONE_PORT, Hbone, Upstream};
use lateen_proto_envoy::envoy::{
    config::{
        cluster::v3::{
            Cluster,
            cluster::{LbConfig, OriginalDstLbConfig, TransportSocketMatch},
        },
        core::v3::{self as core, TransportSocket, envoy_internal_address::AddressNameSpecifier},
        listener::v3::{FilterChain, Listener, listener::ListenerSpecifier},
    },
    extensions::{
        filters::{
            common::set_filter_state::v3::{FilterStateValue, filter_state_value},
            network::{
                set_filter_state,
                tcp_proxy::v3::{
                    TcpProxy,
                    tcp_proxy::{ClusterSpecifier, TunnelingConfig},
                },
            },
        },
        transport_sockets::internal_upstream::v3::{
            InternalUpstreamTransport, internal_upstream_transport::MetadataValueSource,
        },
    },
    r#type::metadata::v3::{MetadataKey, MetadataKind, metadata_key, metadata_kind},
};
use lateen_xds::{Resource, ResourceType, Table};
use prost_types::Struct;

use super::{cluster, network_filter, telemetry::text_format, tls};
use crate::{
    paging::page,
    wire::{FOREVER, Needs, duration, fields},
};

/// Of the listener, of its cluster, and of the endpoints' metadata.
pub(super) const NAME: &str = "connect_originate";

pub(super) fn mark() -> Struct {
    fields([("tunnel", "http".into())])
}

/// What stands for the endpoint's address, and its metadata under [`NAME`].
pub(super) fn entrance(endpoint: &Endpoint) -> Option<(core::Address, Struct)> {
    let (Hbone { identity, destination }, ip) = (endpoint.hbone.as_ref()?, endpoint.address.ip()?);
    let own = SocketAddr::new(ip, endpoint.port);

    let metadata = fields([
        ("peer", SocketAddr::new(ip, HBONE_PORT).to_string().into()),
        ("authority", destination.unwrap_or(own).to_string().into()),
        ("identity", identity.as_str().into()),
    ]);
    Some((internal_address(NAME, own.to_string()), metadata))
}

pub(super) fn internal_address(listener: &str, endpoint_id: String) -> core::Address {
    let address_name_specifier = Some(AddressNameSpecifier::ServerListenerName(listener.into()));
    let internal = core::EnvoyInternalAddress { endpoint_id, address_name_specifier };
    core::Address { address: Some(core::address::Address::EnvoyInternalAddress(internal)) }
}

/// For the endpoints that have the [`mark`]. `inside` is what they speak within the tunnel.
pub(super) fn transport(inside: TransportSocket) -> TransportSocketMatch {
    let of_host = MetadataKind { kind: Some(metadata_kind::Kind::Host(Default::default())) };
    let internal = InternalUpstreamTransport {
        passthrough_metadata: vec![MetadataValueSource { kind: Some(of_host), name: NAME.into() }],
        transport_socket: Some(inside),
    };
    let socket = tls::socket("envoy.transport_sockets.internal_upstream", &internal);
    TransportSocketMatch { name: "hbone".into(), r#match: Some(mark()), transport_socket: Some(socket) }
}

/// The cluster and the listener, if the proxy has any use for them.
pub(super) fn tables(cx: &Cx, (): &()) -> (Table, Table) {
    let Some(upstream) = compile::tunnel_upstream(cx) else { return Default::default() };
    (page(vec![tunnels(&upstream)]), page(vec![listener()]))
}

fn tunnels(upstream: &Upstream) -> Resource {
    let mut needs = Needs::default();
    let peer = metadata_key::PathSegment { segment: Some(metadata_key::path_segment::Segment::Key("peer".into())) };
    let metadata_key = Some(MetadataKey { key: NAME.into(), path: vec![peer] });
    let cluster = Cluster {
        name: NAME.into(),
        alt_stat_name: format!("{NAME};"),
        lb_config: Some(LbConfig::OriginalDstLbConfig(OriginalDstLbConfig { metadata_key, ..Default::default() })),
        cleanup_interval: duration(Duration::from_secs(60)),
        transport_socket: upstream.tls.client().map(|settings| tls::client(settings, &["h2"], &mut needs)),
        ..cluster::message(upstream, compile::Meters::None, &mut needs)
    };
    Resource::new(ResourceType::Cluster, NAME, vec![needs.chunk(&cluster)])
}

fn listener() -> Resource {
    let (mut needs, noted) = (Needs::default(), |key| format!("%DYNAMIC_METADATA({NAME}:{key})%"));
    // It is part of a pool's key too, so a tunnel to one identity never carries a stream that is meant for another.
    let identity = FilterStateValue {
        key: Some(filter_state_value::Key::ObjectKey("envoy.network.upstream_subject_alt_names".into())),
        value: Some(filter_state_value::Value::FormatString(text_format(&noted("identity")))),
        ..Default::default()
    };
    let expected = set_filter_state::v3::Config { on_new_connection: vec![identity], ..Default::default() };
    let proxy = TcpProxy {
        stat_prefix: NAME.into(),
        cluster_specifier: Some(ClusterSpecifier::Cluster(needs.add(ResourceType::Cluster, NAME))),
        // The connection that it carries has a limit of its own.
        idle_timeout: duration(FOREVER),
        tunneling_config: Some(TunnelingConfig { hostname: noted("authority"), ..Default::default() }),
        ..Default::default()
    };
    let filters = vec![
        network_filter("envoy.filters.network.set_filter_state", &expected),
        network_filter("envoy.filters.network.tcp_proxy", &proxy),
    ];
    let listener = Listener {
        name: NAME.into(),
        listener_specifier: Some(ListenerSpecifier::InternalListener(Default::default())),
        filter_chains: vec![FilterChain { filters, ..Default::default() }],
        ..Default::default()
    };
    Resource::new(ResourceType::Listener, NAME, vec![needs.chunk(&listener)])
}
