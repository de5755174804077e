//! A connection inside an HTTP/2 stream.

use std::{
    io,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};

pub(crate) struct Carried {
    pub(crate) send: SendStream<Bytes>,
    pub(crate) receive: RecvStream,
    /// Kept for as long as the stream is.
    pub(crate) _hold: Option<Box<dyn Send + Sync>>,
}

impl Carried {
    pub(super) fn poll_chunk(&mut self, cx: &mut Context) -> Poll<io::Result<Bytes>> {
        loop {
            match ready!(self.receive.poll_data(cx)) {
                Some(Ok(chunk)) if chunk.is_empty() => {}
                Some(Ok(chunk)) => {
                    // This fails only for a stream that has ended.
                    let _ = self.receive.flow_control().release_capacity(chunk.len());
                    return Poll::Ready(Ok(chunk));
                }
                Some(Err(error)) if error.reason() != Some(Reason::NO_ERROR) => {
                    return Poll::Ready(Err(into_io_error(error)));
                }
                _ => return Poll::Ready(Ok(Bytes::new())),
            }
        }
    }

    pub(super) fn poll_put(&mut self, cx: &mut Context, chunk: impl FnOnce() -> Bytes) -> Poll<io::Result<()>> {
        ready!(poll_window(&mut self.send, cx))?;
        Poll::Ready(self.send.send_data(chunk(), false).map_err(into_io_error))
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.send.send_data(Bytes::new(), true).map_err(into_io_error)
    }
}

/// Waits until the peer has room for something. A whole chunk may then be queued, and no more than one is.
pub(crate) fn poll_window(stream: &mut SendStream<Bytes>, cx: &mut Context) -> Poll<io::Result<()>> {
    stream.reserve_capacity(1);
    while stream.capacity() == 0 {
        ready!(stream.poll_capacity(cx)).ok_or(io::ErrorKind::BrokenPipe)?.map_err(into_io_error)?;
    }
    Poll::Ready(Ok(()))
}

pub(crate) fn into_io_error(error: h2::Error) -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionReset, error)
}
