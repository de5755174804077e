//! Serving HTTP. `server1` and `server2` speak the two protocols, and hand each request to `exchange`.

mod affinity;
mod body;
mod call;
mod cors;
mod edits;
mod exchange;
mod forward;
mod forwarded;
pub(crate) mod grpc;
mod grpc_web;
mod head;
mod headers;
mod intake;
mod local;
mod reply;
mod retry;
mod server1;
mod server2;
mod turn;
mod upload;

use std::sync::Arc;

pub(crate) use body::{Body, send_body};
pub(crate) use call::Call;
pub(crate) use edits::value_of;
pub(crate) use head::{Added, Head};
pub(crate) use headers::is_framing;
pub(crate) use lateen_model::evaluate::joined;
pub(crate) use local::Local;
pub(crate) use retry::wish;
pub(crate) use server2::{Terms, serve_streams};
pub(crate) use upload::Upload;

use crate::{connection::Session, io::Pipe, wire::alpn};

/// Envoy's limits on a message's head.
pub(crate) const MAX_HEAD_BYTES: usize = 60 * 1024;
pub(crate) const MAX_HEADERS: usize = 100;

/// HTTP/2's flow control. A window is what a peer can make this proxy hold.
pub(crate) mod flow {
    pub(crate) const STREAM_WINDOW: u32 = 1 << 20;
    pub(crate) const CONNECTION_WINDOW: u32 = 16 << 20;
    /// Unrelated callers share such a connection, so streams that stall must not be able to use it up.
    pub(crate) const TRUSTED_CONNECTION_WINDOW: u32 = (1 << 31) - 1;
    /// What small frames that wait to be read may cost beyond their content, on such a connection.
    pub(crate) const TRUSTED_FRAME_OVERHEAD: usize = 32 << 20;
    pub(crate) const MAX_FRAME: u32 = 256 * 1024;
    pub(crate) const SEND_BUFFER: usize = 256 * 1024;
    pub(crate) const MAX_STREAMS: u32 = 1024;
    /// HTTP/2 counts 32 bytes more for each header.
    pub(crate) const MAX_HEADER_LIST: u32 = 64 * 1024;
}

pub(crate) async fn serve(session: Arc<Session>, pipe: Pipe) {
    if let Some(pipe) = server1::serve(&session, pipe).await {
        let agreed = session.secured.as_ref().and_then(|secured| secured.handshake.protocol);
        Box::pin(server2::serve(session, pipe, agreed == Some(alpn::SHARED_HTTP1))).await;
    }
}
