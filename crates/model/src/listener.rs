//! What happens to a connection.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{Address, Families, Host, HttpSettings, Origin, ServerTls, Text, UpstreamId, VirtualHost, access::Access};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Listener {
    pub name: Text,
    pub direction: Direction,
    pub address: Address,
    /// The same, in the other IP family.
    pub alternates: Vec<IpAddr>,
    pub port: u16,
    pub binding: Binding,
    /// No two take the same connection equally well.
    pub chains: Vec<Chain>,
    /// For a connection that no chain takes. Without one it is closed.
    pub fallback: Option<Chain>,
    /// How long to wait for a client's first bytes before treating it as plain TCP; absent, for ever.
    pub sniff_timeout: Option<Duration>,
    /// Connections start with a PROXY protocol header.
    pub proxy_protocol: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    Inbound,
    Outbound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binding {
    /// Listens on its address.
    Socket,
    /// Takes redirected connections. Outbound, each goes to the `Virtual` listener of the address that was dialled.
    Capture { transparent: bool },
    /// Has no socket of its own.
    Virtual,
    /// Listens on its address for HBONE, with the proxy's `mesh_tls`, and has no chains. Each stream goes to the
    /// `Virtual` listener of the address and port that it names, whose access rules see the tunnel's peer. A stream for
    /// which there is none is refused.
    Tunnel,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Chain {
    pub name: Text,
    pub matches: ChainMatch,
    pub tls: Option<Arc<ServerTls>>,
    /// Already narrowed to what the handler can test.
    pub access: Option<Arc<Access>>,
    pub handler: Handler,
    pub origin: Option<Origin>,
}

impl Chain {
    /// A chain that takes every connection, without TLS.
    pub fn new(name: impl Into<Text>, handler: Handler) -> Self {
        Self { name: name.into(), matches: ChainMatch::default(), tls: None, access: None, handler, origin: None }
    }
}

/// The fields narrow the choice in their order: only the chains that match one most closely go on to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChainMatch {
    pub port: Option<u16>,
    pub addresses: Vec<IpNet>,
    /// Exact names, or wildcards of whole labels.
    pub server_names: Vec<Host>,
    pub transport: Option<Transport>,
    pub application: Option<Application>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Transport {
    Plain,
    Tls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Application {
    /// Plaintext that starts like an HTTP/1.1 or HTTP/2 request.
    Http,
    /// The same, or HTTP/1.0.
    Http10,
    /// A mesh handshake that announces HTTP.
    MeshHttp,
    /// A mesh handshake that does not.
    MeshTcp,
    /// Any mesh handshake.
    Mesh,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Handler {
    Http(HttpServer),
    Tcp(TcpForward),
}

impl Handler {
    pub fn tcp(upstream: UpstreamId) -> Self {
        Self::Tcp(TcpForward::to(upstream))
    }

    pub fn close() -> Self {
        Self::tcp(UpstreamId::BlackHole)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HttpServer {
    pub routes: Routes,
    pub settings: Arc<HttpSettings>,
    /// Translates gRPC-Web to gRPC.
    pub grpc_web: bool,
    /// Takes absolute URLs, as a client sends to its `HTTP_PROXY`.
    pub forward_proxy: bool,
}

impl HttpServer {
    pub fn new(routes: Routes, settings: Arc<HttpSettings>) -> Self {
        Self { routes, settings, grpc_web: false, forward_proxy: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Routes {
    /// A route table, which can change without disturbing connections.
    Table(Text),
    Fixed {
        name: Text,
        host: Arc<VirtualHost>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TcpForward {
    /// At least one, with weights. With several, none is 0.
    pub legs: Vec<(UpstreamId, u32)>,
    pub hash_source_address: bool,
    pub idle_timeout: Option<Duration>,
    pub max_age: Option<Duration>,
    pub tunnel: Option<Tunnel>,
    /// The upstream is the handshake's server name, resolved by the proxy, on this port.
    pub resolve_server_name: Option<(Families, u16)>,
}

impl TcpForward {
    pub fn to(upstream: UpstreamId) -> Self {
        Self { legs: vec![(upstream, 1)], ..Self::default() }
    }
}

/// Carries the connection inside an HTTP request to the upstream.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tunnel {
    pub authority: Text,
    /// POST rather than CONNECT.
    pub post: bool,
}

/// What must be read from a connection before a chain can be chosen. Reading stalls a client that waits for the
/// server to speak, so nothing is read needlessly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    pub tls: bool,
    pub http: bool,
}

impl Listener {
    /// The inspection for connections to `port`, or to the ports that no chain names.
    pub fn inspection(&self, port: Option<u16>) -> Inspection {
        let mut inspection = Inspection::default();
        for Chain { matches, access, handler, .. } in self.chains.iter().chain(&self.fallback) {
            if matches.port == port {
                inspection.http |= matches!(matches.application, Some(Application::Http | Application::Http10));
                inspection.tls |= matches.transport == Some(Transport::Tls)
                    || !matches.server_names.is_empty()
                    || matches.transport.is_none() && access.as_ref().is_some_and(|access| access.tests_server_name())
                    || matches!(handler, Handler::Tcp(tcp) if tcp.resolve_server_name.is_some());
            }
        }
        inspection
    }
}
