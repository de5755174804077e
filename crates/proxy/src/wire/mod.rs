//! Parsers for the first bytes of a connection. Each is given everything that has arrived so far.

pub mod proxy_protocol;
pub mod sniff;

/// The application protocols by which one proxy tells another that a handshake is the mesh's, and what follows it.
pub(crate) mod alpn {
    pub(crate) const HTTP1: &[u8] = b"http/1.1";
    pub(crate) const HTTP2: &[u8] = b"h2";
    pub(crate) const MESH_HTTP1: &[u8] = b"istio-http/1.1";
    pub(crate) const MESH_HTTP2: &[u8] = b"istio-h2";
    pub(crate) const MESH: &[u8] = b"istio";
    /// Each end describes its workload before the application's bytes.
    pub(crate) const PEER_EXCHANGE: &[u8] = b"istio-peer-exchange";
    /// HTTP/2, in which each request stands for an HTTP/1.1 request.
    pub(crate) const SHARED_HTTP1: &[u8] = b"lateen-http/1.1";
    /// HTTP/2, in which each CONNECT stream stands for a connection to the address that was dialled.
    pub(crate) const TUNNEL: &[u8] = b"lateen-tunnel";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parsed<T> {
    Done(T),
    /// More bytes are needed. Each parser stops saying so within a fixed number of them.
    Partial,
}
