//! The body of a request or response, wherever it comes from.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};
use http_body::{Body as _, Frame, SizeHint};

use crate::io::{into_io_error, poll_window};

pub(super) type Polled = Poll<Option<io::Result<Frame<Bytes>>>>;

#[derive(Default)]
pub(crate) enum Body {
    #[default]
    Empty,
    Whole(Bytes),
    Stream(RecvStream),
    Other(Pin<Box<dyn http_body::Body<Data = Bytes, Error = io::Error> + Send>>),
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        if bytes.is_empty() { Self::Empty } else { Self::Whole(bytes) }
    }
}

impl From<RecvStream> for Body {
    fn from(stream: RecvStream) -> Self {
        if stream.is_end_stream() { Self::Empty } else { Self::Stream(stream) }
    }
}

impl Body {
    pub(super) fn poll_next(&mut self, cx: &mut Context) -> Polled {
        match self {
            Self::Empty => Poll::Ready(None),
            Self::Whole(bytes) => {
                let frame = Frame::data(std::mem::take(bytes));
                *self = Self::Empty;
                Poll::Ready(Some(Ok(frame)))
            }
            Self::Stream(stream) => Poll::Ready(match ready!(stream.poll_data(cx)) {
                Some(chunk) => Some(chunk.map_err(into_io_error).map(|chunk| {
                    // This fails only for a stream that has ended.
                    let _ = stream.flow_control().release_capacity(chunk.len());
                    Frame::data(chunk)
                })),
                None => ready!(stream.poll_trailers(cx))
                    .map_err(into_io_error)
                    .transpose()
                    .map(|it| it.map(Frame::trailers)),
            }),
            Self::Other(body) => body.as_mut().poll_frame(cx),
        }
    }

    pub(super) async fn next(&mut self) -> Option<io::Result<Frame<Bytes>>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        self.poll_next(cx)
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Empty => true,
            Self::Whole(_) => false,
            Self::Stream(stream) => stream.is_end_stream(),
            Self::Other(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Empty => SizeHint::with_exact(0),
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Stream(_) => SizeHint::default(),
            Self::Other(body) => body.size_hint(),
        }
    }
}

/// A body that fails resets the stream, so that the peer cannot take what it got for the whole.
pub(crate) async fn send_body(mut stream: SendStream<Bytes>, mut body: Body) {
    if copy(&mut stream, &mut body).await.is_err() {
        stream.send_reset(Reason::INTERNAL_ERROR);
    }
}

async fn copy(stream: &mut SendStream<Bytes>, body: &mut Body) -> io::Result<()> {
    loop {
        let frame = poll_fn(|cx| match body.poll_next(cx) {
            Poll::Pending => stream.poll_reset(cx).map(|_| Some(Err(io::ErrorKind::BrokenPipe.into()))),
            ready => ready,
        });
        let (chunk, is_last) = match frame.await.transpose()?.map(Frame::into_data) {
            None => (Bytes::new(), true),
            Some(Ok(chunk)) => (chunk, body.is_end_stream()),
            Some(Err(other)) => {
                return stream.send_trailers(other.into_trailers().unwrap_or_default()).map_err(into_io_error);
            }
        };
        if is_last {
            return stream.send_data(chunk, true).map_err(into_io_error);
        }
        if !chunk.is_empty() {
            poll_fn(|cx| poll_window(stream, cx)).await?;
            stream.send_data(chunk, false).map_err(into_io_error)?;
        }
    }
}
