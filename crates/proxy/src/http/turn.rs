//! One HTTP/1 request and its response, through hyper.
//!
//! hyper is fed the bytes of that request and no others, so what follows cannot be taken for part of it, and stays in
//! the pipe. When hyper asks for more, it has finished.

use std::{
    convert::Infallible,
    future::poll_fn,
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use ::http::{HeaderValue, Request, Response, header};
use bytes::Bytes;
use http_body::Body as _;
use hyper::{body::Incoming, rt::ReadBufCursor, server::conn::http1::Builder, service::service_fn};
use tokio::io::AsyncWrite;

use super::{Body, MAX_HEAD_BYTES, body::Polled, exchange::Exchange, reply::Upgraded};
use crate::{
    connection::{Session, Standing},
    io::Pipe,
    lock,
    record::{Reason, Trouble},
};

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) head_length: usize,
    pub(super) framing: Framing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    Length(u64),
    Chunked,
    /// Both, which two servers might read differently.
    Ambiguous,
}

pub(super) enum Next {
    Request,
    Upgraded(Box<Upgraded>),
    Close,
    /// The caller has left, or must not take what it got for a whole response.
    Abort,
}

struct Wire {
    pipe: Pipe,
    /// Of the head, and of a body whose length is known.
    unfed: u64,
    is_chunked: bool,
    /// Absent without a body.
    is_body_read: Option<Arc<AtomicBool>>,
    is_begun: bool,
    /// Whatever else the caller has sent may not be a request.
    is_in_doubt: bool,
    /// The response leaves the connection open.
    may_go_on: bool,
    is_finished: bool,
    is_unflushed: bool,
    upgraded: Option<Box<Upgraded>>,
}

impl Wire {
    fn is_request_read(&self) -> bool {
        self.unfed == 0 && self.is_body_read.as_ref().is_none_or(|is_read| is_read.load(Relaxed))
    }
}

pub(super) async fn take(session: &Arc<Session>, pipe: Pipe, shape: Shape, keeps_case: bool) -> (Pipe, Next) {
    let body_length = if let Framing::Length(length) = shape.framing { length } else { 0 };
    let is_chunked = shape.framing == Framing::Chunked;
    let wire = Mutex::new(Wire {
        pipe,
        unfed: body_length.saturating_add(shape.head_length as u64),
        is_chunked,
        is_body_read: (is_chunked || body_length > 0).then(Arc::default),
        is_begun: false,
        is_in_doubt: false,
        may_go_on: false,
        is_finished: false,
        is_unflushed: false,
        upgraded: None,
    });
    let mut builder = Builder::new();
    builder.half_close(true).header_read_timeout(None).max_header_size(MAX_HEAD_BYTES).preserve_header_case(keeps_case);
    let service = service_fn(|request| {
        let exchange = start(session, &mut lock(&wire), request, shape.framing);
        Box::pin(respond(session, &wire, exchange))
    });
    let mut connection = builder.serve_connection(Fed(&wire), service);
    let next = poll_fn(|cx| {
        let outcome = connection.poll_without_shutdown(cx);
        let mut wire = lock(&wire);
        match outcome {
            Poll::Ready(Ok(())) => Poll::Ready(wire.upgraded.take().map_or(Next::Close, Next::Upgraded)),
            Poll::Ready(Err(error)) => Poll::Ready(if error.is_parse() { Next::Close } else { Next::Abort }),
            Poll::Pending if wire.is_finished && !wire.is_unflushed => Poll::Ready(Next::Request),
            Poll::Pending if wire.is_request_read() && wire.pipe.poll_peek(cx) == Poll::Ready(false) => {
                Poll::Ready(Next::Abort)
            }
            Poll::Pending => Poll::Pending,
        }
    })
    .await;
    drop(connection);
    (wire.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).pipe, next)
}

fn start(session: &Arc<Session>, wire: &mut Wire, request: Request<Incoming>, framing: Framing) -> Box<Exchange> {
    // hyper has read the head for itself. Unless it expects the same body, the request's end is not known.
    let expected = request.body().size_hint().exact().map_or(Framing::Chunked, Framing::Length);
    let is_ambiguous = expected != framing || std::mem::replace(&mut wire.is_begun, true);
    let offers_upgrade =
        request.headers().get(header::UPGRADE).is_some_and(|it| it != "h2c") || request.method() == "CONNECT";
    wire.is_in_doubt = is_ambiguous || offers_upgrade;
    let is_read = wire.is_body_read.clone();
    let request =
        request.map(|body| is_read.map_or(Body::Empty, |is_read| Body::Other(Box::pin(Arriving { body, is_read }))));
    Exchange::start(
        session,
        request,
        is_ambiguous.then(|| Trouble::from(Reason::BadRequest).because("ambiguous framing")),
    )
}

async fn respond(session: &Session, wire: &Mutex<Wire>, exchange: Box<Exchange>) -> Result<Response<Body>, Infallible> {
    let mut answer = exchange.answer().await;
    let mut wire = lock(wire);
    let is_in_doubt = wire.is_in_doubt || !wire.is_request_read();
    if answer.upgraded.is_none() && (is_in_doubt || session.has_expired() || session.review().1 != Standing::Current) {
        answer.response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    } else {
        wire.may_go_on = true;
    }
    wire.upgraded = answer.upgraded;
    Ok(answer.response)
}

struct Fed<'a>(&'a Mutex<Wire>);

/// A chunked body can end only after an empty line, so no more is given at once than up to the next.
fn up_to_empty_line(bytes: &[u8]) -> usize {
    match bytes {
        [b'\n', ..] => 1,
        [b'\r', b'\n', ..] => 2,
        _ => memchr::memmem::find(bytes, b"\n\r\n").map_or(bytes.len(), |start| start + 3),
    }
}

impl hyper::rt::Read for Fed<'_> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, mut buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        let wire = &mut *lock(self.0);
        if wire.unfed == 0 && (!wire.is_chunked || wire.is_request_read()) {
            wire.is_finished = wire.may_go_on;
            return if wire.may_go_on { Poll::Pending } else { Poll::Ready(Ok(())) };
        }
        ready!(wire.pipe.poll_peek(cx));
        let available = wire.pipe.peeked();
        let available = &available[..available.len().min(buffer.remaining())];
        let count = match wire.unfed {
            0 => up_to_empty_line(available),
            unfed => available.len().min(unfed.try_into().unwrap_or(usize::MAX)),
        };
        buffer.put_slice(&available[..count]);
        wire.unfed = wire.unfed.saturating_sub(count as u64);
        wire.pipe.skip(count);
        Poll::Ready(Ok(()))
    }
}

impl hyper::rt::Write for Fed<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let mut wire = lock(self.0);
        wire.is_unflushed = true;
        Pin::new(&mut wire.pipe).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut wire = lock(self.0);
        if wire.is_unflushed {
            ready!(Pin::new(&mut wire.pipe).poll_flush(cx))?;
            wire.is_unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

struct Arriving {
    body: Incoming,
    is_read: Arc<AtomicBool>,
}

impl http_body::Body for Arriving {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose().map_err(io::Error::other)?;
        if frame.as_ref().is_none_or(|frame| frame.is_trailers() || self.body.is_end_stream()) {
            self.is_read.store(true, Relaxed);
        }
        // As in Envoy, an HTTP/1 request's trailers go no further: no policy has seen them.
        Poll::Ready(frame.filter(http_body::Frame::is_data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
