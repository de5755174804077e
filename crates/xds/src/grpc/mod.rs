//! As much of gRPC as lateen needs, directly on HTTP/2, so that a message can be sent without being assembled.

mod reader;
mod status;

use bytes::{Buf, BufMut, Bytes};
use http::{HeaderValue, header::CONTENT_TYPE};
use tokio::sync::oneshot;

pub(crate) use reader::Reader;
pub use status::{Code, Status};

pub(crate) const GRPC: HeaderValue = HeaderValue::from_static("application/grpc");
/// A compression flag and a length.
const PREFIX: usize = 5;

/// One message on its way out.
pub(crate) struct Frame {
    bytes: bytes::buf::Chain<Bytes, Box<dyn Buf + Send + Sync>>,
    _written: oneshot::Sender<()>,
}

/// Resolves, with an error, once the connection has no more use for a frame.
pub(crate) type Written = oneshot::Receiver<()>;

/// Queues a message. The stream holds it as it is, and reads from it as fast as the peer takes it.
pub(crate) fn send(
    stream: &mut h2::SendStream<Frame>,
    message: impl Buf + Send + Sync + 'static,
) -> Result<Written, Status> {
    let size = u32::try_from(message.remaining());
    let mut prefix = vec![0];
    prefix.put_u32(size.map_err(|_| Status::new(Code::ResourceExhausted, "the message is too large for gRPC"))?);
    let (_written, written) = oneshot::channel();
    stream.send_data(Frame { bytes: Bytes::from(prefix).chain(Box::new(message)), _written }, false)?;
    Ok(written)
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

pub(crate) fn response_head() -> http::Response<()> {
    let mut response = http::Response::new(());
    response.headers_mut().insert(CONTENT_TYPE, GRPC);
    response
}
