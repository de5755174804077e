//! Responses that the proxy makes itself.

use std::fmt::Write;

use ::http::{HeaderValue, Method, Response, StatusCode, header};
use bytes::Bytes;

use super::{Body, Head, grpc, headers};
use crate::record::Trouble;

pub(crate) struct Local {
    trouble: Trouble,
    pub(crate) response: Box<Response<Bytes>>,
    /// Otherwise it follows from the HTTP status.
    pub(super) grpc_status: Option<u8>,
}

impl From<Trouble> for Local {
    fn from(trouble: Trouble) -> Self {
        let reason = trouble.reason();
        let response = Box::new(Response::new(Bytes::from_static(reason.body().as_bytes())));
        Self { trouble, response, grpc_status: None }.with_status(reason.status())
    }
}

impl Local {
    pub(crate) fn with_status(mut self, status: u16) -> Self {
        let status = StatusCode::from_u16(status).ok().filter(|status| !status.is_informational());
        *self.response.status_mut() = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        self
    }

    pub(crate) fn with_body(mut self, body: impl Into<Bytes>) -> Self {
        *self.response.body_mut() = body.into();
        self
    }

    pub(crate) fn with_header(mut self, name: header::HeaderName, value: impl TryInto<HeaderValue>) -> Self {
        headers::set(self.response.headers_mut(), name, value);
        self
    }

    pub(crate) fn into_trouble(self) -> Trouble {
        self.trouble
    }

    pub(super) fn answer(self, request: &Head) -> (Trouble, Response<Body>) {
        let (mut parts, mut body) = self.response.into_parts();
        headers::remove_hop_headers(&mut parts.headers);
        parts.headers.remove(header::CONTENT_LENGTH);
        if request.is_grpc() {
            let status = self.grpc_status.unwrap_or(grpc::status_for_http(parts.status.as_u16()));
            parts.status = StatusCode::OK;
            parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
            parts.headers.insert(headers::GRPC_STATUS, u16::from(status).into());
            if !body.is_empty() {
                headers::set(&mut parts.headers, headers::GRPC_MESSAGE, grpc_message(&std::mem::take(&mut body)));
            }
        } else if matches!(parts.status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
            body.clear();
        } else if !body.is_empty() {
            parts.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("text/plain"));
            parts.headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let body = if request.method == Method::HEAD { Body::Empty } else { body.into() };
        (self.trouble, Response::from_parts(parts, body))
    }
}

fn grpc_message(body: &[u8]) -> String {
    body.iter().take(4096).fold(String::new(), |mut text, byte| {
        match byte {
            b' '..=b'~' if *byte != b'%' => text.push(char::from(*byte)),
            _ => drop(write!(text, "%{byte:02X}")),
        }
        text
    })
}
