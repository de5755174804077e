//! Gathers HTTP/2 frames into large writes.
//!
//! `h2` writes each piece of a frame separately and flushes after every frame. A [`Cork`] ignores those flushes: it
//! writes when a batch is full, and when the connection has nothing more to say. An idle one holds no buffer.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Just under what the kernel handles as one packet, and the most that a stalled connection holds.
const BATCH: usize = 63 * 1024;

thread_local! {
    /// Connections on a thread take turns with one buffer, which therefore stays in the processor's cache.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// One clone belongs to `h2`, another to the task that drives it, so the lock is never contended.
pub struct Cork<S>(Arc<Mutex<Corked<S>>>);

impl<S> Clone for Cork<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct Corked<S> {
    socket: S,
    batch: Vec<u8>,
    /// The part of the last batch that the socket had no room for.
    stalled: Bytes,
    unflushed: bool,
}

impl<S: AsyncWrite + Unpin> Cork<S> {
    pub fn new(socket: S) -> Self {
        Self(Arc::new(Mutex::new(Corked { socket, batch: Vec::new(), stalled: Bytes::new(), unflushed: false })))
    }

    /// Runs a future that writes here, and sends what it wrote whenever it pauses or ends.
    pub async fn drive<T>(&self, future: impl Future<Output = T>) -> io::Result<T> {
        let mut future = pin!(future);
        std::future::poll_fn(|cx| {
            let outcome = future.as_mut().poll(cx);
            match self.lock().poll_uncork(cx) {
                Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
                _ => outcome.map(Ok),
            }
        })
        .await
    }

    fn lock(&self) -> MutexGuard<'_, Corked<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: AsyncWrite + Unpin> Corked<S> {
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.stalled.is_empty() {
            ready!(write_all(&mut self.socket, cx, &mut self.stalled))?;
            self.stalled = Bytes::new();
        }
        if self.batch.capacity() == 0 {
            return Poll::Ready(Ok(()));
        }
        let mut batch = std::mem::take(&mut self.batch);
        let mut rest = &batch[..];
        let outcome = write_all(&mut self.socket, cx, &mut rest);
        self.stalled = Bytes::copy_from_slice(rest);
        self.unflushed = true;
        batch.clear();
        SPARE.set(batch);
        outcome
    }

    fn poll_uncork(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        if self.unflushed {
            ready!(Pin::new(&mut self.socket).poll_flush(cx))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }
}

fn write_all(
    socket: &mut (impl AsyncWrite + Unpin),
    cx: &mut Context<'_>,
    bytes: &mut impl Buf,
) -> Poll<io::Result<()>> {
    while bytes.has_remaining() {
        match ready!(Pin::new(&mut *socket).poll_write(cx, bytes.chunk()))? {
            0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
            count => bytes.advance(count),
        }
    }
    Poll::Ready(Ok(()))
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Cork<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.lock().socket).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Cork<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut this = self.lock();
        if this.batch.len() == BATCH || !this.stalled.is_empty() {
            ready!(this.poll_drain(cx))?;
        }
        // What is a batch by itself need not be copied into one.
        if bytes.len() >= BATCH {
            let Corked { socket, batch, unflushed, .. } = &mut *this;
            let count = ready!(Pin::new(socket).poll_write_vectored(cx, &[IoSlice::new(batch), IoSlice::new(bytes)]))?;
            let of_batch = batch.drain(..count.min(batch.len())).len();
            *unflushed = true;
            if count > of_batch {
                return Poll::Ready(Ok(count - of_batch));
            }
        }
        if this.batch.capacity() == 0 {
            this.batch = SPARE.take();
            this.batch.reserve_exact(BATCH);
        }
        let count = bytes.len().min(BATCH - this.batch.len());
        this.batch.extend_from_slice(&bytes[..count]);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut this = self.lock();
        ready!(this.poll_uncork(cx))?;
        Pin::new(&mut this.socket).poll_shutdown(cx)
    }
}
