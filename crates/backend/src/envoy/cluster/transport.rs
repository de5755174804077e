//! What a cluster wraps its connections in.

use lateen_model::{HttpVersion, ProxyProtocol, Upstream, UpstreamTls};
use lateen_proto_envoy::envoy::{
    config::{
        cluster::v3::{Cluster, cluster::TransportSocketMatch},
        core::v3::{ProxyProtocolConfig, TransportSocket, proxy_protocol_config::Version},
    },
    extensions::transport_sockets::{proxy_protocol::v3::ProxyProtocolUpstreamTransport, raw_buffer::v3::RawBuffer},
};

use crate::{
    envoy::{
        endpoints::mutual_tls_mark,
        tls::{self, alpn, socket},
        tunnel,
    },
    wire::Needs,
};

pub(super) fn apply(cluster: &mut Cluster, upstream: &Upstream, exchanges: bool, needs: &mut Needs) {
    let wrapped = |inner| match upstream.proxy_protocol {
        Some(version) => with_proxy_protocol(version, inner),
        None => inner,
    };
    let mesh_protocols: &[&str] = match upstream.http {
        _ if exchanges => &alpn::MESH_TCP,
        _ if !upstream.http_only => &["istio"],
        HttpVersion::Http1 => &["istio-http/1.1", "istio", "http/1.1"],
        HttpVersion::Http2 => &["istio-h2", "istio", "h2"],
        HttpVersion::SameAsCaller => &alpn::ANY_MESH_HTTP,
    };
    // Endpoints that no match takes use this one.
    cluster.transport_socket = match &upstream.tls {
        UpstreamTls::None | UpstreamTls::Automatic(_) => upstream.proxy_protocol.map(|_| wrapped(plaintext())),
        UpstreamTls::Mesh(settings) => Some(wrapped(tls::client(settings, mesh_protocols, needs))),
        UpstreamTls::Originate(settings) => {
            let protocols: &[&str] = if upstream.http == HttpVersion::Http2 { &["h2"] } else { &[] };
            Some(wrapped(tls::client(settings, protocols, needs)))
        }
    };
    if let UpstreamTls::Automatic(settings) = &upstream.tls {
        cluster.transport_socket_matches = vec![TransportSocketMatch {
            name: "tlsMode-istio".into(),
            r#match: Some(mutual_tls_mark()),
            transport_socket: Some(wrapped(tls::client(settings, mesh_protocols, needs))),
        }];
    }
}

/// Inside a tunnel there is all that the other endpoints get, but for the mesh's TLS.
pub(super) fn admit_tunnels(cluster: &mut Cluster, upstream: &Upstream) {
    let inside = match (&upstream.tls, upstream.proxy_protocol) {
        (UpstreamTls::Mesh(_), version) => version.map(|version| with_proxy_protocol(version, plaintext())),
        _ => cluster.transport_socket.clone(),
    };
    cluster.transport_socket_matches.insert(0, tunnel::transport(inside.unwrap_or_else(plaintext)));
}

pub(crate) fn plaintext() -> TransportSocket {
    socket("envoy.transport_sockets.raw_buffer", &RawBuffer {})
}

fn with_proxy_protocol(version: ProxyProtocol, inner: TransportSocket) -> TransportSocket {
    let version = if version == ProxyProtocol::V1 { Version::V1 } else { Version::V2 };
    let config = Some(ProxyProtocolConfig { version: version.into(), ..Default::default() });
    let transport = ProxyProtocolUpstreamTransport { config, transport_socket: Some(inner), ..Default::default() };
    socket("envoy.transport_sockets.upstream_proxy_protocol", &transport)
}
