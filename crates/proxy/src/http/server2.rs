//! An HTTP/2 connection from a caller.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex},
    task::Poll,
    time::Duration,
};

use ::http::{Request, Response, Version, header};
use bytes::Bytes;
use h2::{
    Reason, RecvStream,
    server::{Builder, SendResponse},
};
use http_body::Body as _;
use lateen_cork::Cork;
use tokio::time::{Instant, sleep};

use super::{Body, exchange::Exchange, flow, intake, send_body};
use crate::{
    connection::{HANDSHAKE_TIMEOUT, Session, Standing},
    idle_limit,
    io::Pipe,
    lock,
};

/// A caller that has been asked to leave may start streams for this much longer.
const LEAVING_TIME: Duration = Duration::from_secs(5);
/// A stream is wasted if it is reset unanswered within this time.
const PREMATURE: Duration = Duration::from_secs(1);
/// A connection ends when so many of its recent streams are wasted, and they are at least half.
const MAX_WASTED: u32 = 250;
const RECENT_STREAMS: u32 = 1000;

pub(crate) struct Terms {
    /// The peer is a proxy of the mesh, whose streams may be from many callers.
    pub(crate) is_trusted: bool,
    pub(crate) idle_timeout: Option<Duration>,
}

/// With `stands_for_http1`, a proxy is carrying its callers' HTTP/1.1 requests.
pub(super) async fn serve(session: Arc<Session>, pipe: Pipe, stands_for_http1: bool) {
    let idle_timeout = session.review().0.http_server().settings.idle_timeout;
    let terms = Terms { is_trusted: session.is_from_mesh(), idle_timeout };
    let is_expired = || session.has_expired();
    serve_streams(pipe, terms, session.falls_to(Standing::Outdated), is_expired, |request, respond| {
        let mut request = request.map(Body::from);
        intake::from_http2(request.headers_mut());
        if stands_for_http1 {
            *request.version_mut() = Version::HTTP_11;
        }
        respond_to(Exchange::start(&session, request, None), respond)
    })
    .await;
}

async fn respond_to(exchange: Box<Exchange>, mut respond: SendResponse<Bytes>) -> bool {
    let (stream, body) = {
        let mut answer = pin!(exchange.answer());
        let answer = poll_fn(|cx| match respond.poll_reset(cx) {
            Poll::Pending => answer.as_mut().poll(cx).map(Some),
            Poll::Ready(_) => Poll::Ready(None),
        });
        let Some(answer) = answer.await else { return false };
        let (mut head, body) = answer.response.into_parts();
        head.headers.remove(header::TE);
        let Ok(stream) = respond.send_response(Response::from_parts(head, ()), body.is_end_stream()) else {
            return false;
        };
        (stream, body)
    };
    if !body.is_end_stream() {
        send_body(stream, body).await;
    }
    true
}

struct Load {
    open: u32,
    recent: u32,
    wasted: u32,
    last_end: Instant,
}

/// Counts a stream until its task ends, even by a panic.
struct Open {
    load: Arc<Mutex<Load>>,
    start: Instant,
    was_answered: bool,
}

impl Open {
    /// Gives `None` to a caller that floods.
    fn within(load: &Arc<Mutex<Load>>) -> Option<Self> {
        let mut counts = lock(load);
        if counts.recent == RECENT_STREAMS {
            (counts.recent, counts.wasted) = (counts.recent / 2, counts.wasted / 2);
        }
        if counts.wasted >= MAX_WASTED.max(counts.recent / 2) || counts.open >= 2 * flow::MAX_STREAMS {
            return None;
        }
        (counts.open, counts.recent) = (counts.open + 1, counts.recent + 1);
        Some(Self { load: load.clone(), start: Instant::now(), was_answered: false })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut load = lock(&self.load);
        (load.open, load.last_end) = (load.open - 1, Instant::now());
        load.wasted += u32::from(!self.was_answered && load.last_end - self.start < PREMATURE);
    }
}

/// `serve` says whether it answered the stream. The caller is asked to leave once `outdated` resolves.
pub(crate) async fn serve_streams<F: Future<Output = bool> + Send + 'static>(
    pipe: Pipe,
    terms: Terms,
    outdated: impl Future<Output = ()>,
    is_expired: impl Fn() -> bool,
    serve: impl Fn(Request<RecvStream>, SendResponse<Bytes>) -> F,
) {
    let cork = Cork::new(pipe);
    let mut builder = Builder::new();
    builder
        .initial_window_size(flow::STREAM_WINDOW)
        .initial_connection_window_size(if terms.is_trusted {
            flow::TRUSTED_CONNECTION_WINDOW
        } else {
            flow::CONNECTION_WINDOW
        })
        .data_frame_budget(if terms.is_trusted {
            flow::TRUSTED_FRAME_OVERHEAD
        } else {
            flow::STREAM_WINDOW as usize * 4
        })
        .max_frame_size(flow::MAX_FRAME)
        .max_send_buffer_size(flow::SEND_BUFFER)
        .max_header_list_size(flow::MAX_HEADER_LIST)
        .max_concurrent_streams(flow::MAX_STREAMS)
        .max_concurrent_reset_streams(flow::MAX_STREAMS as usize)
        .max_pending_accept_reset_streams(flow::MAX_STREAMS as usize);
    let handshake = Box::pin(tokio::time::timeout(HANDSHAKE_TIMEOUT, builder.handshake(cork.clone())));
    let Ok(Ok(Ok(mut connection))) = cork.drive(handshake).await else { return };

    let idle_limit = idle_limit(terms.idle_timeout).unwrap_or(Duration::MAX);
    let load = Arc::new(Mutex::new(Load { open: 0, recent: 0, wasted: 0, last_end: Instant::now() }));
    let (mut outdated, mut alarm) = (pin!(outdated), pin!(sleep(idle_limit)));
    let (mut is_used, mut is_leaving, mut is_refusing) = (false, false, false);
    let run = async {
        loop {
            let must_leave = tokio::select! {
                biased;
                // A new connection is given one stream first, or its caller might never be served.
                () = &mut outdated, if is_used && !is_leaving => true,
                () = &mut alarm => {
                    let (open, quiet) = { let load = lock(&load); (load.open, load.last_end.elapsed()) };
                    if is_refusing && open == 0 && quiet >= LEAVING_TIME {
                        return;
                    }
                    is_refusing = is_leaving;
                    let quiet = if open == 0 { quiet } else { Duration::ZERO };
                    alarm.set(sleep(if is_leaving { LEAVING_TIME } else { idle_limit.saturating_sub(quiet) }));
                    quiet >= idle_limit
                }
                accepted = connection.accept() => {
                    let Some(Ok((request, mut respond))) = accepted else { return };
                    is_used = true;
                    match Open::within(&load) {
                        Some(mut open) if !is_refusing => {
                            // Spawning copies a future several times.
                            let stream = Box::pin(serve(request, respond));
                            tokio::spawn(async move { open.was_answered = stream.await; drop(open) });
                            is_expired()
                        }
                        None if !terms.is_trusted => {
                            connection.abrupt_shutdown(Reason::ENHANCE_YOUR_CALM);
                            let _ = tokio::time::timeout(PREMATURE, poll_fn(|cx| connection.poll_closed(cx))).await;
                            return;
                        }
                        _ => {
                            respond.send_reset(Reason::REFUSED_STREAM);
                            true
                        }
                    }
                }
            };
            if must_leave && !std::mem::replace(&mut is_leaving, true) {
                connection.graceful_shutdown();
                alarm.set(sleep(LEAVING_TIME));
            }
        }
    };
    let _ = cork.drive(run).await;
}
