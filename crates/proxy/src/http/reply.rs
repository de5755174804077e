//! A response on its way to the caller. The request's record and its place at the upstream last as long as this does.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use ::http::{HeaderMap, Response};
use bytes::Bytes;
use http_body::{Body as _, SizeHint};
use lateen_model::telemetry::Metric;

use super::{
    Body,
    body::Polled,
    grpc::{self, Messages},
};
use crate::{
    io::{Pipe, Relay},
    record::{Reason, Record, Trouble},
    upstream::Lease,
};

/// Resolves when a request must end though it is not finished.
pub(super) type Interruption = Pin<Box<dyn Future<Output = Trouble> + Send>>;

pub(super) struct Answer {
    pub(super) response: Response<Body>,
    pub(super) upgraded: Option<Box<Upgraded>>,
}

pub(super) struct Reply {
    body: Body,
    is_done: bool,
    /// Present for gRPC, if they are counted.
    messages: Option<Messages>,
    record: Record,
    _lease: Option<Lease>,
    interruption: Option<Interruption>,
}

impl Reply {
    pub(super) fn wrap(
        response: Response<Body>,
        upgraded: Option<Pipe>,
        record: Record,
        lease: Option<Lease>,
        interruption: Option<Interruption>,
    ) -> Answer {
        let (parts, body) = response.into_parts();
        let reply = Self {
            is_done: body.is_end_stream(),
            body,
            messages: count_messages(&record, &parts.headers),
            record,
            _lease: lease,
            interruption,
        };
        let (body, upgraded) = match upgraded {
            Some(pipe) => (Body::Empty, Some(Box::new(Upgraded { pipe, reply }))),
            None if reply.is_done => (Body::Empty, None),
            None => (Body::Other(Box::pin(reply)), None),
        };
        Answer { response: Response::from_parts(parts, body), upgraded }
    }

    fn poll_interruption(&mut self, cx: &mut Context) -> Poll<()> {
        let trouble = ready!(self.interruption.as_mut().map_or(Poll::Pending, |it| it.as_mut().poll(cx)));
        let origin = self.record.route().and_then(|route| route.origin.as_ref());
        (self.record.trouble, self.interruption) = (Some(trouble.or_by(origin)), None);
        Poll::Ready(())
    }
}

/// The peer is known by now, so a gRPC call's messages can be counted as they pass, both ways.
fn count_messages(record: &Record, headers: &HeaderMap) -> Option<Messages> {
    let meter = record.reporter().meter.as_ref().filter(|_| record.request.as_ref().is_some_and(|it| it.is_grpc()))?;
    record.upload.iter().for_each(|upload| upload.report_messages(|| meter.counter(Metric::RequestMessages, record)));
    let mut messages = grpc::is_content_of(headers).then(Messages::default)?;
    messages.report_to(meter.counter(Metric::ResponseMessages, record));
    Some(messages)
}

impl http_body::Body for Reply {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let this = &mut *self;
        let frame = this.body.poll_next(cx);
        let is_last = |frame: &http_body::Frame<Bytes>| frame.is_trailers() || this.body.is_end_stream();
        this.is_done =
            matches!(&frame, Poll::Ready(frame) if frame.as_ref().is_none_or(|it| it.as_ref().is_ok_and(is_last)));
        if !this.is_done && this.poll_interruption(cx).is_ready() {
            return Poll::Ready(Some(Err(io::ErrorKind::Interrupted.into())));
        }
        match (&frame, &mut this.record) {
            (Poll::Ready(Some(Err(error))), record) => {
                record.trouble = Some(Trouble::from(Reason::Reset).because(error))
            }
            (Poll::Ready(Some(Ok(frame))), record) => {
                if let Some(chunk) = frame.data_ref() {
                    record.sent += chunk.len() as u64;
                    this.messages.iter_mut().for_each(|messages| messages.note(chunk));
                } else if let (Some(trailers), is_read, Some(response)) =
                    (frame.trailers_ref(), record.needs_response_headers(), &mut record.response)
                {
                    response.grpc_status = grpc::status(trailers).or(response.grpc_status);
                    response.trailers = is_read.then(|| trailers.clone());
                }
            }
            _ => {}
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.is_done
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        // HTTP/1 stops at the declared length, and need not see the end.
        let declared = self.record.response.as_ref().and_then(|it| it.length);
        if !self.is_done && declared != Some(self.record.sent) {
            self.record.trouble.get_or_insert_with(|| Reason::CallerLeft.into());
        }
    }
}

/// The upstream has switched to WebSocket.
pub(super) struct Upgraded {
    pipe: Pipe,
    reply: Reply,
}

impl Upgraded {
    pub(super) async fn relay(self: Box<Self>, caller: Pipe) {
        let Self { pipe, mut reply } = *self;
        let mut relay = Relay::new(caller, pipe);
        tokio::select! {
            biased;
            () = std::future::poll_fn(|cx| reply.poll_interruption(cx)) => {}
            _ = relay.run(None, |_| {}) => {}
        }
        (reply.record.received, reply.record.sent) = relay.counts();
    }
}
