//! As much of gRPC as lateen needs, directly on HTTP/2, so that a message can be sent without being assembled.

mod channel;
mod reader;
mod status;

use bytes::{Buf, BufMut, Bytes};
use h2::server::SendResponse;
use http::{HeaderValue, header::CONTENT_TYPE};
use tokio::sync::oneshot;

pub use channel::{Call, Channel, bearer};
pub use reader::Reader;
pub use status::{Code, Status};

pub const GRPC: HeaderValue = HeaderValue::from_static("application/grpc");
/// A compression flag and a length.
const PREFIX: usize = 5;

/// One message on its way out.
pub struct Frame {
    bytes: bytes::buf::Chain<Bytes, Box<dyn Buf + Send + Sync>>,
    _written: oneshot::Sender<()>,
}

/// Resolves, with an error, once the connection has no more use for a frame.
pub type Written = oneshot::Receiver<()>;

/// Queues a message. The stream holds it as it is, and reads from it as fast as the peer takes it.
pub fn send(stream: &mut h2::SendStream<Frame>, message: impl Buf + Send + Sync + 'static) -> Result<Written, Status> {
    let size = u32::try_from(message.remaining());
    let mut prefix = vec![0];
    prefix.put_u32(size.map_err(|_| Status::new(Code::ResourceExhausted, "the message is too large for gRPC"))?);
    let (_written, written) = oneshot::channel();
    stream.send_data(Frame { bytes: Bytes::from(prefix).chain(Box::new(message)), _written }, false)?;
    Ok(written)
}

/// Encodes a message and queues it.
pub fn send_message(stream: &mut h2::SendStream<Frame>, message: &impl prost::Message) -> Result<Written, Status> {
    send(stream, Bytes::from(message.encode_to_vec()))
}

impl Frame {
    /// No bytes at all, to end a stream with.
    pub fn empty() -> Self {
        Self { bytes: Bytes::new().chain(Box::new(Bytes::new())), _written: oneshot::channel().0 }
    }
}

impl Buf for Frame {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

/// The headers that start every response. A server's connection must carry [`Frame`]s.
pub fn response_head() -> http::Response<()> {
    let mut response = http::Response::new(());
    response.headers_mut().insert(CONTENT_TYPE, GRPC);
    response
}

/// Ends a call that has had no response yet.
pub fn refuse(respond: &mut SendResponse<Frame>, status: &Status) {
    tracing::debug!(%status, "refused a call");
    let mut response = response_head();
    response.headers_mut().extend(status.to_trailers());
    // This fails only if the caller has already gone.
    let _ = respond.send_response(response, true);
}

/// Ends a unary call with its encoded response. It fails only if the caller has already gone.
pub fn answer(respond: &mut SendResponse<Frame>, message: Bytes) -> Result<(), Status> {
    let mut stream = respond.send_response(response_head(), false)?;
    send(&mut stream, message)?;
    Ok(stream.send_trailers(Status::new(Code::Ok, "").to_trailers())?)
}
