//! A request's body. It streams, and its start is kept so that it can be sent again.

use std::{
    io,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use ::http::HeaderMap;
use bytes::Bytes;
use http_body::{Body as _, Frame};
use tokio::{sync::Notify, time::Instant};

use super::{Body, body::Polled, grpc::Messages};
use crate::{
    lock,
    record::{Reason, Trouble},
    telemetry::Counter,
};

/// A longer body is neither retried nor mirrored.
const MAX_KEPT: usize = 1 << 20;
/// For all requests together.
const MAX_KEPT_IN_ALL: usize = 64 << 20;
const REPLAYED_CHUNK: usize = 64 * 1024;

static KEPT_IN_ALL: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone)]
pub(crate) struct Upload(Arc<Inner>);

struct Inner {
    state: Mutex<State>,
    ended: Notify,
}

#[derive(Default)]
struct State {
    source: Body,
    received: u64,
    /// Present for gRPC.
    messages: Option<Messages>,
    /// The start of the body. It is of use only while it is all that has been received.
    kept: Kept,
    is_keeping: bool,
    trailers: Option<HeaderMap>,
    /// When it ended, and whether it was whole.
    end: Option<(Instant, bool)>,
    /// Only the newest may read.
    readers: u32,
    was_polled: bool,
    followers: Vec<Box<dyn FnOnce(Bytes) + Send>>,
}

#[derive(Default)]
struct Kept(Vec<u8>);

impl Kept {
    fn add(&mut self, chunk: &[u8]) {
        KEPT_IN_ALL.fetch_add(chunk.len(), Relaxed);
        self.0.extend_from_slice(chunk);
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT_IN_ALL.fetch_sub(self.0.len(), Relaxed);
    }
}

impl State {
    fn can_replay(&self) -> bool {
        self.kept.0.len() as u64 == self.received && self.end.is_none_or(|(_, is_whole)| is_whole)
    }
}

impl Inner {
    /// Gives the next chunk from the caller, or `None` at the end.
    fn poll_source(&self, state: &mut State, cx: &mut Context, must_keep: bool) -> Poll<Option<Bytes>> {
        let (chunk, end) = match ready!(state.source.poll_next(cx)).map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(chunk))) => (Some(chunk), state.source.is_end_stream().then_some(true)),
            Some(Ok(Err(other))) => {
                state.trailers = other.into_trailers().ok();
                (None, Some(true))
            }
            Some(Err(_)) => (None, Some(false)),
            None => (None, Some(true)),
        };
        if let Some(chunk) = &chunk {
            let fits = state.kept.0.len() + chunk.len() <= MAX_KEPT && KEPT_IN_ALL.load(Relaxed) < MAX_KEPT_IN_ALL;
            state.is_keeping &= must_keep || fits;
            if state.is_keeping {
                state.kept.add(chunk)
            } else {
                state.kept = Kept::default()
            }
            state.received += chunk.len() as u64;
            state.messages.iter_mut().for_each(|messages| messages.note(chunk));
        }
        if let Some(is_whole) = end {
            (state.end, state.source) = (Some((Instant::now(), is_whole)), Body::Empty);
            self.ended.notify_waiters();
            for follower in std::mem::take(&mut state.followers).into_iter().filter(|_| state.can_replay()) {
                follower(Bytes::copy_from_slice(&state.kept.0));
            }
        }
        Poll::Ready(chunk)
    }
}

impl Upload {
    /// An empty body needs none.
    pub(super) fn new(source: Body) -> Option<Self> {
        let state = (!source.is_end_stream()).then(|| State { source, is_keeping: true, ..State::default() })?;
        Some(Self(Arc::new(Inner { state: Mutex::new(state), ended: Notify::new() })))
    }

    pub(crate) fn received(&self) -> u64 {
        lock(&self.0.state).received
    }

    /// Before there is any reader.
    pub(super) fn count_messages(&self) {
        let State { messages, kept, .. } = &mut *lock(&self.0.state);
        messages.insert(Messages::default()).note(&kept.0);
    }

    /// Only the first counter is used.
    pub(crate) fn report_messages(&self, counter: impl FnOnce() -> Option<Counter>) {
        // A counter's labels may ask this upload for its size.
        if lock(&self.0.state).messages.as_ref().is_some_and(|messages| !messages.is_reported()) {
            let counter = counter();
            lock(&self.0.state).messages.get_or_insert_default().report_to(counter);
        }
    }

    /// The caller sent a malformed body, or left.
    pub(crate) fn is_broken(&self) -> bool {
        matches!(lock(&self.0.state).end, Some((_, false)))
    }

    pub(super) fn can_replay(&self) -> bool {
        lock(&self.0.state).can_replay()
    }

    /// The body from its start.
    pub(super) fn reader(&self) -> Option<Body> {
        let mut state = lock(&self.0.state);
        state.can_replay().then(|| {
            state.readers += 1;
            Body::Other(Box::pin(Reader { upload: self.clone(), number: state.readers, position: 0, is_done: false }))
        })
    }

    /// No further reader will be made.
    pub(super) fn stop_keeping(&self) {
        let mut state = lock(&self.0.state);
        state.is_keeping &= !state.followers.is_empty();
    }

    /// Calls `follower` with a copy of the body once it is all here, unless it is too long to keep.
    pub(super) fn when_whole(&self, follower: impl FnOnce(Bytes) + Send + 'static) {
        let mut state = lock(&self.0.state);
        match state.end {
            None => state.followers.push(Box::new(follower)),
            Some(_) if state.can_replay() => follower(Bytes::copy_from_slice(&state.kept.0)),
            Some(_) => {}
        }
    }

    /// Before there is any reader: at most `limit` bytes from the start, and whether they are the whole body.
    pub(crate) async fn start(&self, limit: usize) -> (Bytes, bool) {
        std::future::poll_fn(|cx| {
            let mut state = lock(&self.0.state);
            while state.end.is_none() && state.kept.0.len() <= limit {
                ready!(self.0.poll_source(&mut state, cx, true));
            }
            let kept = &state.kept.0;
            Poll::Ready((
                Bytes::copy_from_slice(&kept[..kept.len().min(limit)]),
                kept.len() <= limit && state.can_replay(),
            ))
        })
        .await
    }
}

/// A timeout runs from the end of the request, unless the upstream has not even begun to take it.
pub(super) async fn expiry(upload: Option<Upload>, limit: Option<Duration>, reason: Reason) -> Trouble {
    let limit = limit.filter(|limit| !limit.is_zero());
    crate::after(limit).await;
    let Some((Upload(inner), limit)) = upload.zip(limit) else { return reason.into() };
    let ended = pin!(inner.ended.notified());
    let is_under_way = {
        let state = lock(&inner.state);
        state.was_polled && state.end.is_none()
    };
    if is_under_way {
        ended.await;
    }
    let end = lock(&inner.state).end;
    if let Some((moment, _)) = end {
        tokio::time::sleep(limit.saturating_sub(moment.elapsed())).await;
    }
    reason.into()
}

struct Reader {
    upload: Upload,
    number: u32,
    position: u64,
    is_done: bool,
}

impl http_body::Body for Reader {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let Self { upload: Upload(inner), number, position, is_done } = &mut *self;
        let mut state = lock(&inner.state);
        if state.readers != *number {
            return Poll::Ready(Some(Err(io::Error::other("the request has been sent elsewhere"))));
        }
        state.was_polled = true;
        let chunk = match state.kept.0.get(*position as usize..).filter(|rest| !rest.is_empty()) {
            Some(rest) => Some(Bytes::copy_from_slice(&rest[..rest.len().min(REPLAYED_CHUNK)])),
            None if state.end.is_none() => ready!(inner.poll_source(&mut state, cx, false)),
            None => None,
        };
        Poll::Ready(match (chunk, state.end) {
            (Some(chunk), end) => {
                *position += chunk.len() as u64;
                *is_done = *position == state.received && matches!(end, Some((_, true))) && state.trailers.is_none();
                Some(Ok(Frame::data(chunk)))
            }
            (None, Some((_, false))) => Some(Err(io::Error::other("the caller's body broke off"))),
            (None, _) if std::mem::replace(is_done, true) => None,
            (None, _) => state.trailers.clone().map(|trailers| Ok(Frame::trailers(trailers))),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.is_done
    }
}
