//! Copies between two pipes, in each direction no faster than the receiver takes it.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use tokio::io::AsyncWrite;

use super::{Alarm, Pipe};

/// In one turn, before other connections have theirs.
const MAX_CHUNKS: usize = 16;

pub(crate) struct Relay {
    caller: Pipe,
    upstream: Pipe,
    outward: Flow,
    homeward: Flow,
}

#[derive(Default)]
struct Flow {
    stage: Stage,
    chunk: Bytes,
    count: u64,
    /// The source ended with an error, so nothing can be sent to it either.
    is_source_broken: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Reading,
    Writing,
    Closing,
    Closed,
    /// The receiver takes no more.
    Refused,
}

impl Flow {
    fn advance(&mut self, cx: &mut Context, from: &mut Pipe, to: &mut Pipe) {
        for _ in 0..2 * MAX_CHUNKS {
            let next = match self.stage {
                Stage::Reading => from.poll_chunk(cx).map(|chunk| {
                    self.is_source_broken = chunk.is_err();
                    self.chunk = chunk.unwrap_or_default();
                    self.count += self.chunk.len() as u64;
                    if self.chunk.is_empty() { Stage::Closing } else { Stage::Writing }
                }),
                Stage::Writing => {
                    to.poll_put(cx, &mut self.chunk).map(|it| it.map_or(Stage::Refused, |()| Stage::Reading))
                }
                Stage::Closing => Pin::new(&mut *to).poll_shutdown(cx).map(|_| Stage::Closed),
                Stage::Closed | Stage::Refused => Poll::Pending,
            };
            let Poll::Ready(next) = next else { return };
            self.stage = next;
        }
        cx.waker().wake_by_ref();
    }

    fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Closed | Stage::Refused)
    }

    /// Whether everything from `source` is delivered, and it can take nothing more.
    fn has_lost(&self, source: &mut Pipe, cx: &mut Context) -> bool {
        self.is_over() && (self.is_source_broken || source.poll_abandoned(cx))
    }
}

impl Relay {
    pub(crate) fn new(caller: Pipe, upstream: Pipe) -> Self {
        Self { caller, upstream, outward: Flow::default(), homeward: Flow::default() }
    }

    /// Bytes from the caller, and bytes to it.
    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.outward.count, self.homeward.count)
    }

    /// Runs until both directions have ended, and says whether they did so before `idle_limit` passed in silence.
    /// `moved` is told of each increase of the [`counts`](Self::counts).
    pub(crate) async fn run(&mut self, idle_limit: Option<Duration>, moved: impl Fn([u64; 2])) -> bool {
        let mut alarm = Alarm::default();
        poll_fn(|cx| {
            let before = self.counts();
            self.outward.advance(cx, &mut self.caller, &mut self.upstream);
            self.homeward.advance(cx, &mut self.upstream, &mut self.caller);
            if self.counts() != before {
                moved([self.outward.count - before.0, self.homeward.count - before.1]);
                alarm.put_off();
            }
            if self.outward.is_over() && self.homeward.is_over()
                || self.outward.has_lost(&mut self.caller, cx)
                || self.homeward.has_lost(&mut self.upstream, cx)
            {
                return Poll::Ready(true);
            }
            alarm.poll_after(idle_limit, cx).map(|()| false)
        })
        .await
    }
}
