//! Translates gRPC-Web, which has its trailers in its body and may be in Base64, to and from gRPC.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use ::http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body::{Body as _, Frame};

use super::{Body, Head, Upload, body::Polled};

const TRAILERS_FLAG: u8 = 0x80;

/// The form that the response is to have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Web {
    Binary,
    Text,
}

fn form(headers: &HeaderMap, name: header::HeaderName) -> Option<Web> {
    match headers.get(name)?.as_bytes() {
        b"application/grpc-web" | b"application/grpc-web+proto" => Some(Web::Binary),
        b"application/grpc-web-text" | b"application/grpc-web-text+proto" => Some(Web::Text),
        _ => None,
    }
}

impl Web {
    pub(super) fn translate_request(head: &mut Arc<Head>, upload: &mut Option<Upload>) -> Option<Self> {
        let sent = form(&head.headers, header::CONTENT_TYPE)?;
        let fields = &mut Arc::make_mut(head).headers;
        fields.remove(header::CONTENT_LENGTH);
        fields.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        fields.insert(header::TE, HeaderValue::from_static("trailers"));
        fields.insert("grpc-accept-encoding", HeaderValue::from_static("identity"));
        if let Some(encoded) = upload.take_if(|_| sent == Self::Text) {
            let body = encoded.reader().unwrap_or_default();
            encoded.stop_keeping();
            *upload = Upload::new(Body::Other(Box::pin(Decoded { body, left_over: Vec::new() })));
        }
        Some(form(fields, header::ACCEPT).unwrap_or(Self::Binary))
    }

    pub(super) fn translate_response(self, mut response: Response<Body>) -> Response<Body> {
        let is_grpc = response
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"));
        if response.status() != StatusCode::OK || !is_grpc {
            return response;
        }
        let name = if self == Self::Text { "application/grpc-web-text+proto" } else { "application/grpc-web+proto" };
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(name));
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response
            .map(|body| if body.is_end_stream() { body } else { Body::Other(Box::pin(Encoded { body, form: self })) })
    }
}

struct Decoded {
    body: Body,
    /// Less than a group of four letters.
    left_over: Vec<u8>,
}

impl http_body::Body for Decoded {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let Some(chunk) = ready!(self.body.poll_next(cx)).transpose()?.and_then(|frame| frame.into_data().ok()) else {
            return Poll::Ready((!self.left_over.is_empty()).then(|| Err(io::ErrorKind::UnexpectedEof.into())));
        };
        self.left_over.extend_from_slice(&chunk);
        let (whole, mut decoded) = (self.left_over.len() / 4 * 4, Vec::new());
        // Each message may be padded by itself.
        for group in self.left_over.drain(..whole).as_slice().chunks(4) {
            BASE64_STANDARD.decode_vec(group, &mut decoded).map_err(io::Error::other)?;
        }
        Poll::Ready(Some(Ok(Frame::data(decoded.into()))))
    }
}

struct Encoded {
    body: Body,
    form: Web,
}

impl http_body::Body for Encoded {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let Some(frame) = ready!(self.body.poll_next(cx)).transpose()? else { return Poll::Ready(None) };
        let chunk =
            frame.into_data().unwrap_or_else(|other| trailers_message(&other.into_trailers().unwrap_or_default()));
        Poll::Ready(Some(Ok(Frame::data(if self.form == Web::Text {
            BASE64_STANDARD.encode(chunk).into()
        } else {
            chunk
        }))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

fn trailers_message(trailers: &HeaderMap) -> Bytes {
    let lines = trailers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), b":", value.as_bytes(), b"\r\n"]);
    let lines = lines.collect::<Vec<_>>().concat();
    [&[TRAILERS_FLAG][..], &(lines.len() as u32).to_be_bytes(), &lines].concat().into()
}
