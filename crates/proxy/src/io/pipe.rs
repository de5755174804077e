//! One end of a connection, to which bytes that were looked at can be given back.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsStream;

use super::{Carried, scratch};

/// A reader that asks for less, as TLS does, is served from one larger read.
const SMALL_READ: usize = 8 * 1024 - 1;
const LINGER_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Pipe {
    unread: Bytes,
    kind: Kind,
}

enum Kind {
    Tcp(TcpStream),
    Unix(UnixStream),
    Tls(Box<TlsStream<Pipe>>),
    Carried(Box<Carried>),
}

macro_rules! wrap {
    ($($from:ty => $kind:expr,)*) => {$(
        impl From<$from> for Pipe {
            fn from(inner: $from) -> Self {
                Self { unread: Bytes::new(), kind: $kind(inner.into()) }
            }
        }
    )*};
}

wrap! {
    TcpStream => Kind::Tcp,
    UnixStream => Kind::Unix,
    TlsStream<Pipe> => Kind::Tls,
    Carried => Kind::Carried,
}

/// Calls the same method on whichever kind is an ordinary stream.
macro_rules! on_stream {
    ($kind:expr, $stream:ident => $call:expr, $carried:pat => $otherwise:expr) => {
        match $kind {
            Kind::Tcp(inner) => {
                let $stream = Pin::new(inner);
                $call
            }
            Kind::Unix(inner) => {
                let $stream = Pin::new(inner);
                $call
            }
            Kind::Tls(inner) => {
                let $stream = Pin::new(&mut **inner);
                $call
            }
            Kind::Carried($carried) => $otherwise,
        }
    };
}

impl Pipe {
    /// What has been read from the peer and not yet taken.
    pub(crate) fn peeked(&self) -> &[u8] {
        &self.unread
    }

    /// Adds to [`peeked`](Self::peeked), and says whether there was more. Cancelling it loses nothing.
    pub(crate) async fn peek(&mut self) -> io::Result<bool> {
        let more = poll_fn(|cx| self.poll_fresh(cx)).await?;
        let has_more = !more.is_empty();
        self.unread = join(std::mem::take(&mut self.unread), more);
        Ok(has_more)
    }

    /// Waits for something to be [`peeked`](Self::peeked), and says whether there is. If not, the stream has ended.
    pub(crate) fn poll_peek(&mut self, cx: &mut Context) -> Poll<bool> {
        if self.unread.is_empty() {
            self.unread = ready!(self.poll_fresh(cx)).unwrap_or_default();
        }
        Poll::Ready(!self.unread.is_empty())
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.unread.advance(count);
        if self.unread.is_empty() {
            self.unread = Bytes::new();
        }
    }

    pub(crate) fn give_back(&mut self, bytes: Bytes) {
        if !bytes.is_empty() {
            self.unread = join(bytes, std::mem::take(&mut self.unread));
        }
    }

    /// Empty at the end of the stream.
    pub(super) fn poll_chunk(&mut self, cx: &mut Context) -> Poll<io::Result<Bytes>> {
        if self.unread.is_empty() { self.poll_fresh(cx) } else { Poll::Ready(Ok(std::mem::take(&mut self.unread))) }
    }

    fn poll_fresh(&mut self, cx: &mut Context) -> Poll<io::Result<Bytes>> {
        match &mut self.kind {
            Kind::Carried(carried) => carried.poll_chunk(cx),
            kind => scratch::poll_chunk(kind, cx),
        }
    }

    /// Writes all of `chunk`, leaving it empty.
    pub(super) fn poll_put(&mut self, cx: &mut Context, chunk: &mut Bytes) -> Poll<io::Result<()>> {
        if let Kind::Carried(carried) = &mut self.kind {
            return carried.poll_put(cx, || std::mem::take(chunk));
        }
        while !chunk.is_empty() {
            match ready!(Pin::new(&mut *self).poll_write(cx, chunk))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => chunk.advance(count),
            }
        }
        *chunk = Bytes::new();
        Pin::new(self).poll_flush(cx)
    }

    /// Whether a stream's peer has given it up. A socket tells that only when it is written to.
    pub(super) fn poll_abandoned(&mut self, cx: &mut Context) -> bool {
        match &mut self.kind {
            Kind::Carried(carried) => carried.send.poll_reset(cx).is_ready(),
            _ => false,
        }
    }

    pub(crate) fn plain_socket(&self) -> Option<&TcpStream> {
        match &self.kind {
            Kind::Tcp(socket) => Some(socket),
            _ => None,
        }
    }

    /// So that a caller sees a failure, and not a connection that was served nothing.
    pub(crate) fn reset(self) {
        // If it fails, the socket is merely closed.
        let _ = self.plain_socket().map(|socket| socket2::SockRef::from(socket).set_linger(Some(Duration::ZERO)));
    }

    /// Closing a socket with unread bytes resets it, which can destroy an answer that the peer has yet to read.
    pub(crate) async fn close_gently(mut self) {
        let discard = async {
            self.shutdown().await?;
            while !poll_fn(|cx| self.poll_chunk(cx)).await?.is_empty() {}
            io::Result::Ok(())
        };
        let _ = tokio::time::timeout(LINGER_TIME, discard).await;
    }
}

fn join(first: Bytes, second: Bytes) -> Bytes {
    if first.is_empty() {
        return second;
    }
    let mut joined = BytesMut::from(first);
    joined.extend_from_slice(&second);
    joined.freeze()
}

impl AsyncRead for Kind {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let outcome = on_stream!(self.get_mut(), stream => stream.poll_read(cx, buffer), _ => Poll::Ready(Ok(())));
        // Many peers close without TLS's farewell. HTTP has its own framing, and TCP has none to protect.
        outcome.map(|it| it.or_else(|error| (error.kind() == io::ErrorKind::UnexpectedEof).then_some(()).ok_or(error)))
    }
}

impl AsyncRead for Pipe {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = &mut *self;
        if this.unread.is_empty() {
            match &mut this.kind {
                Kind::Carried(carried) => this.unread = ready!(carried.poll_chunk(cx))?,
                kind @ Kind::Tcp(_) if buffer.remaining() <= SMALL_READ => {
                    this.unread = ready!(scratch::poll_chunk(kind, cx))?
                }
                kind => return Pin::new(kind).poll_read(cx, buffer),
            }
        }
        let count = this.unread.len().min(buffer.remaining());
        buffer.put_slice(&this.unread[..count]);
        this.skip(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        on_stream!(&mut self.kind, stream => stream.poll_write(cx, bytes),
            carried => carried.poll_put(cx, || Bytes::copy_from_slice(bytes)).map_ok(|()| bytes.len()))
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let joined = || Bytes::from(parts.iter().map(|part| &**part).collect::<Vec<_>>().concat());
        on_stream!(&mut self.kind, stream => stream.poll_write_vectored(cx, parts),
            carried => carried.poll_put(cx, joined).map_ok(|()| parts.iter().map(|part| part.len()).sum()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        on_stream!(&mut self.kind, stream => stream.poll_flush(cx), _ => Poll::Ready(Ok(())))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        on_stream!(&mut self.kind, stream => stream.poll_shutdown(cx), carried => Poll::Ready(carried.finish()))
    }
}
