//! A response that is sent as it is written, no faster than it is read.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use hyper::body::{Body, Frame};
use tokio::sync::mpsc;

pub(crate) struct Page(mpsc::Receiver<Bytes>);

impl Page {
    /// The writer runs as a task of its own. Its channel closes when the reader leaves.
    pub(crate) fn written<Writer>(
        kind: &'static str,
        write: impl FnOnce(mpsc::Sender<Bytes>) -> Writer,
    ) -> Response<Self>
    where
        Writer: Future<Output = ()> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(write(sender));
        let mut response = Response::new(Self(receiver));
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}

impl Body for Page {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(cx).map(|lines| lines.map(|lines| Ok(Frame::data(lines))))
    }
}
