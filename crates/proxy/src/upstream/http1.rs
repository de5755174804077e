//! An HTTP/1 connection to an upstream. It has no task: whoever waits for its answer drives it.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker, ready},
    time::{Duration, Instant},
};

use ::http::{Request, Response};
use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use hyper::{
    body::Incoming,
    client::conn::http1::{Builder, Connection, SendRequest},
};
use hyper_util::rt::TokioIo;
use lateen_model::Pool;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Link, lane::Lane};
use crate::{
    http::{Body, MAX_HEAD_BYTES, MAX_HEADERS},
    io::{Pipe, system},
    record::{Reason, Trouble},
};

/// An upstream that has answered may still be sent the rest of the request for this long.
const UPLOAD_GRACE: Duration = Duration::from_secs(60);

pub(super) struct Http1 {
    sender: SendRequest<Body>,
    connection: Connection<TokioIo<Metered>, Body>,
    pub(super) link: Arc<Link>,
    /// Bytes of the present request.
    written: Arc<AtomicUsize>,
    requests: u32,
    idle_since: Instant,
    is_closed: bool,
}

impl Http1 {
    pub(super) async fn start(pipe: Pipe, link: Arc<Link>, preserve_header_case: bool) -> Result<Box<Self>, Trouble> {
        let written = Arc::<AtomicUsize>::default();
        let mut builder = Builder::new();
        builder.preserve_header_case(preserve_header_case).max_headers(MAX_HEADERS).max_header_size(MAX_HEAD_BYTES);
        let started = builder.handshake(TokioIo::new(Metered { pipe, written: written.clone() })).await;
        let (sender, connection) = started.map_err(|error| Trouble::from(Reason::ConnectFailed).because(error))?;
        Ok(Box::new(Self {
            sender,
            connection,
            link,
            written,
            requests: 0,
            idle_since: Instant::now(),
            is_closed: false,
        }))
    }

    fn drive(&mut self, cx: &mut Context) {
        self.is_closed = self.is_closed || self.connection.poll_without_shutdown(cx).is_ready();
    }

    /// It notices a close that has arrived, with no system call if nothing has.
    fn is_idle(&mut self, cx: &mut Context) -> bool {
        self.drive(cx);
        !self.is_closed && self.sender.is_ready()
    }

    pub(super) fn is_usable(&mut self, pool: &Pool, trust: u64) -> bool {
        self.link.is_fit(pool, self.requests, trust) && self.is_idle(&mut Context::from_waker(Waker::noop()))
    }

    pub(super) fn idle_time(&self) -> Duration {
        self.idle_since.elapsed()
    }

    pub(super) async fn send(
        mut self: Box<Self>,
        request: Request<Body>,
    ) -> Result<(Response<Incoming>, Box<Self>), Trouble> {
        self.requests = self.requests.saturating_add(1);
        self.written.store(0, Relaxed);
        let mut answer = pin!(self.sender.try_send_request(request));
        let outcome = poll_fn(|cx| {
            self.drive(cx);
            match answer.as_mut().poll(cx) {
                Poll::Pending if self.is_closed => Poll::Ready(Err(None)),
                other => other.map_err(|error| Some(error.into_error())),
            }
        });
        match outcome.await {
            Ok(response) => Ok((response, self)),
            Err(Some(error)) if error.is_parse() => Err(Trouble::from(Reason::BadResponse).because(error)),
            Err(error) => {
                let trouble = Trouble::from(if self.was_never_read() { Reason::Unsent } else { Reason::Reset });
                Err(error.into_iter().fold(trouble, Trouble::because))
            }
        }
    }

    /// A socket that was already closed accepts nothing, and the kernel here still counts it all as unacknowledged.
    fn was_never_read(self) -> bool {
        let written = self.written.load(Relaxed);
        let pipe = self.connection.into_parts().io.into_inner().pipe;
        written == 0 || pipe.plain_socket().and_then(system::unacknowledged).is_some_and(|count| count >= written)
    }

    /// After a response that ends HTTP on this connection.
    pub(super) async fn into_pipe(mut self: Box<Self>) -> Pipe {
        poll_fn(|cx| {
            self.drive(cx);
            if self.is_closed { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        let parts = self.connection.into_parts();
        let mut pipe = parts.io.into_inner().pipe;
        pipe.give_back(parts.read_buf);
        pipe
    }

    fn release(mut self: Box<Self>, lane: Arc<Lane>) {
        if self.is_idle(&mut Context::from_waker(Waker::noop())) {
            self.idle_since = Instant::now();
            lane.put_back(self);
        } else if let (false, Ok(runtime)) = (self.is_closed, tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                let settled =
                    poll_fn(|cx| if self.is_idle(cx) || self.is_closed { Poll::Ready(()) } else { Poll::Pending });
                if tokio::time::timeout(UPLOAD_GRACE, settled).await.is_ok() && !self.is_closed {
                    self.idle_since = Instant::now();
                    lane.put_back(self);
                }
            });
        }
    }
}

/// A response's body, which gives its connection back when it ends.
pub(super) struct Download {
    body: Incoming,
    connection: Option<(Box<Http1>, Arc<Lane>)>,
}

impl Download {
    pub(super) fn body(body: Incoming, connection: Box<Http1>, lane: Arc<Lane>) -> Body {
        if body.is_end_stream() {
            connection.release(lane);
            return Body::Empty;
        }
        Body::Other(Box::pin(Self { body, connection: Some((connection, lane)) }))
    }
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = &mut *self;
        let mut frame = Pin::new(&mut this.body).poll_frame(cx);
        if let (Poll::Pending, Some((connection, _))) = (&frame, &mut this.connection) {
            connection.drive(cx);
            frame = Pin::new(&mut this.body).poll_frame(cx);
            if frame.is_pending() && connection.is_closed {
                // Only dropping a closed connection ends its body.
                this.connection = None;
                frame = Pin::new(&mut this.body).poll_frame(cx);
            }
        }
        let frame = ready!(frame);
        let is_last =
            frame.as_ref().is_none_or(|it| it.as_ref().is_ok_and(|it| it.is_trailers() || this.body.is_end_stream()));
        if let Some((connection, lane)) = this.connection.take_if(|_| is_last) {
            connection.release(lane);
        }
        Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

struct Metered {
    pipe: Pipe,
    written: Arc<AtomicUsize>,
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Metered {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let count = ready!(Pin::new(&mut self.pipe).poll_write_vectored(cx, parts))?;
        self.written.fetch_add(count, Relaxed);
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_shutdown(cx)
    }
}
