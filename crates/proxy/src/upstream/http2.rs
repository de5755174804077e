//! An HTTP/2 connection to an upstream, which calls share.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use ::http::{Request, Response};
use bytes::Bytes;
use h2::{
    Ping, PingPong, RecvStream, SendStream,
    client::{ResponseFuture, SendRequest},
};
use http_body::Body as _;
use lateen_cork::Cork;
use lateen_model::Pool;

use super::Link;
use crate::{
    http::{Body, flow, send_body},
    io::{Pipe, into_io_error},
    lock,
    record::{Reason, Trouble},
};

/// Beyond these another connection is opened, so that one lost packet does not hold up everything.
const MAX_STREAMS: u32 = 256;
/// A pod that vanishes says nothing, and takes every call on the connection with it.
pub(super) const MESH_PINGS: Pings = (Some(Duration::from_secs(30)), Duration::from_secs(20));

/// The interval between them, and how long one may take.
type Pings = (Option<Duration>, Duration);

pub(super) struct Http2 {
    sender: SendRequest<Bytes>,
    link: Arc<Link>,
    streams: AtomicU32,
    requests: AtomicU32,
    is_retired: Arc<AtomicBool>,
    /// When a sweep first saw it with no streams, and after how many requests.
    quiet: Mutex<(Instant, u32)>,
}

/// Room for one stream.
pub(super) struct Seat(Arc<Http2>);

impl Http2 {
    pub(super) async fn start(pipe: Pipe, link: Link, pings: Option<Pings>) -> io::Result<(Arc<Self>, Seat)> {
        let cork = Cork::new(pipe);
        let mut builder = h2::client::Builder::new();
        builder
            .initial_window_size(flow::STREAM_WINDOW)
            .initial_connection_window_size(flow::TRUSTED_CONNECTION_WINDOW)
            .data_frame_budget(flow::TRUSTED_FRAME_OVERHEAD)
            .max_frame_size(flow::MAX_FRAME)
            .max_send_buffer_size(flow::SEND_BUFFER)
            .max_header_list_size(flow::MAX_HEADER_LIST)
            .max_concurrent_reset_streams(flow::MAX_STREAMS as usize)
            .initial_max_send_streams(MAX_STREAMS as usize)
            .enable_push(false);
        let (sender, mut connection) = builder.handshake(cork.clone()).await.map_err(into_io_error)?;
        let (silence, is_retired) = (silence(connection.ping_pong(), pings), Arc::<AtomicBool>::default());
        let retire = is_retired.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = cork.drive(connection) => {}
                () = silence => tracing::debug!("an upstream has stopped answering pings"),
            }
            retire.store(true, Relaxed);
        });
        let (streams, requests, quiet) = (1.into(), 1.into(), Mutex::new((Instant::now(), 0)));
        let connection = Arc::new(Self { sender, link: Arc::new(link), streams, requests, is_retired, quiet });
        Ok((connection.clone(), Seat(connection)))
    }

    pub(super) fn is_usable(&self, pool: &Pool, trust: u64) -> bool {
        !self.is_retired.load(Relaxed) && self.link.is_fit(pool, self.requests.load(Relaxed), trust)
    }

    /// It is as exact as the calls to it are frequent.
    pub(super) fn idle_time(&self) -> Duration {
        let (mut quiet, requests) = (lock(&self.quiet), self.requests.load(Relaxed));
        if self.streams.load(Relaxed) > 0 || quiet.1 != requests {
            *quiet = (Instant::now(), requests);
        }
        quiet.0.elapsed()
    }

    /// The caller holds the lane's lock.
    pub(super) fn seat(self: &Arc<Self>, pool: &Pool) -> Option<Seat> {
        let streams = self.streams.load(Relaxed);
        let limit = pool.max_streams.filter(|limit| *limit > 0).unwrap_or(MAX_STREAMS);
        (streams == 0 || streams < limit && (streams as usize) < self.sender.current_max_send_streams()).then(|| {
            self.streams.fetch_add(1, Relaxed);
            self.requests.fetch_add(1, Relaxed);
            Seat(self.clone())
        })
    }
}

/// Resolves when a ping goes unanswered.
async fn silence(pings: Option<PingPong>, settings: Option<Pings>) {
    if let (Some(mut pings), Some((Some(interval), timeout))) = (pings, settings) {
        loop {
            tokio::time::sleep(interval).await;
            if tokio::time::timeout(timeout, pings.ping(Ping::opaque())).await.is_err() {
                return;
            }
        }
    }
    std::future::pending().await
}

impl Seat {
    pub(super) fn link(&self) -> &Arc<Link> {
        &self.0.link
    }

    fn begin(&self, head: Request<()>, is_whole: bool) -> Result<(ResponseFuture, SendStream<Bytes>), Trouble> {
        self.0.sender.clone().send_request(head, is_whole).map_err(|error| {
            self.0.is_retired.store(true, Relaxed);
            Trouble::from(Reason::Unsent).because(error)
        })
    }

    fn explain(&self, error: h2::Error) -> Trouble {
        // A stream gets the peer's GOAWAY as its error only if it is beyond the last that the peer will process.
        let is_unprocessed =
            error.is_go_away() && error.is_remote() || error.reason() == Some(h2::Reason::REFUSED_STREAM);
        if !error.is_reset() {
            self.0.is_retired.store(true, Relaxed);
        }
        Trouble::from(if is_unprocessed { Reason::Refused } else { Reason::Reset }).because(error)
    }

    pub(super) async fn send(&self, request: Request<Body>) -> Result<Response<Body>, Trouble> {
        let (head, body) = request.into_parts();
        let (response, stream) = self.begin(Request::from_parts(head, ()), body.is_end_stream())?;
        let upload =
            (!body.is_end_stream()).then(|| Cancelled(Some(tokio::spawn(send_body(stream, body)).abort_handle())));
        let response = response.await.map_err(|error| self.explain(error))?;
        if let Some(mut upload) = upload {
            upload.0 = None;
        }
        Ok(response.map(Body::from))
    }

    pub(super) async fn open(&self, head: Request<()>) -> Result<(Response<RecvStream>, SendStream<Bytes>), Trouble> {
        let (response, stream) = self.begin(head, false)?;
        Ok((response.await.map_err(|error| self.explain(error))?, stream))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.streams.fetch_sub(1, Relaxed);
    }
}

/// Stops the upload of a request that is given up before its answer.
struct Cancelled(Option<tokio::task::AbortHandle>);

impl Drop for Cancelled {
    fn drop(&mut self) {
        self.0.iter().for_each(tokio::task::AbortHandle::abort);
    }
}
