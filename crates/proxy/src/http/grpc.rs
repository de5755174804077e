//! What the proxy knows of gRPC: its framing and statuses, and calls of its own.

use ::http::{HeaderMap, HeaderValue, Method, Version, header};
use bytes::Bytes;
use lateen_model::Host;
use prost::Message;

use super::{Head, headers};
use crate::{
    record::{Reason, Trouble},
    telemetry::Counter,
};

/// A flag for compression, and a length.
pub(crate) const MESSAGE_PREFIX: usize = 5;

pub(crate) fn call(host: &Host, method: &str, message: &impl Message) -> Result<(Head, Bytes), Trouble> {
    let mut head = Head::to(Method::POST, host, method)?;
    head.version = Version::HTTP_2;
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    head.headers.insert(header::TE, HeaderValue::from_static("trailers"));
    let message = message.encode_to_vec();
    Ok((head, [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()))
}

pub(super) fn is_content_of(fields: &HeaderMap) -> bool {
    let rest = fields.get(header::CONTENT_TYPE).and_then(|it| it.as_bytes().strip_prefix(b"application/grpc"));
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

pub(super) fn status(fields: &HeaderMap) -> Option<u8> {
    fields.get(headers::GRPC_STATUS)?.to_str().ok()?.parse().ok()
}

pub(crate) fn check_status(headers: &HeaderMap, trailers: &HeaderMap) -> Result<(), Trouble> {
    let cause = match status(trailers).or(status(headers)) {
        Some(0) => return Ok(()),
        Some(status) => format!("grpc-status {status}"),
        None => "grpc-status missing".into(),
    };
    Err(Trouble::from(Reason::BadResponse).because(cause))
}

/// As gRPC's clients read an HTTP status.
pub(crate) fn status_for_http(status: u16) -> u8 {
    match status {
        400 => 13,
        401 => 16,
        403 => 7,
        404 => 12,
        429 | 502..=504 => 14,
        _ => 2,
    }
}

/// Counts the messages of a body as they pass.
#[derive(Default)]
pub(super) struct Messages {
    prefix_seen: usize,
    /// Of the present message: its length while the prefix is read, and then what is still to come.
    left: u32,
    unreported: u64,
    counter: Option<Counter>,
}

impl Messages {
    pub(super) fn note(&mut self, mut chunk: &[u8]) {
        while let Some((&byte, rest)) = chunk.split_first() {
            if self.prefix_seen < MESSAGE_PREFIX {
                self.unreported += u64::from(self.prefix_seen == 0);
                // The length pushes the flag out.
                (self.left, self.prefix_seen, chunk) = (self.left << 8 | u32::from(byte), self.prefix_seen + 1, rest);
            } else {
                let passed = chunk.len().min(self.left as usize);
                (self.left, chunk) = (self.left - passed as u32, &chunk[passed..]);
            }
            if self.prefix_seen == MESSAGE_PREFIX && self.left == 0 {
                self.prefix_seen = 0;
            }
        }
        if let Some(counter) = &self.counter {
            counter.add(std::mem::take(&mut self.unreported));
        }
    }

    pub(super) fn is_reported(&self) -> bool {
        self.counter.is_some()
    }

    /// Those that have passed already are added now.
    pub(super) fn report_to(&mut self, counter: Option<Counter>) {
        self.counter = counter;
        self.note(&[]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn messages_are_counted_wherever_the_body_is_split() {
        let body = [&[1, 0, 0, 1, 4][..], &[0; 260], &[0; 5], &[0, 0, 0, 0, 1, 9]].concat();
        for size in 1..=body.len() {
            let mut messages = super::Messages::default();
            body.chunks(size).for_each(|chunk| messages.note(chunk));
            assert_eq!((messages.unreported, messages.prefix_seen), (3, 0), "in chunks of {size}");
        }
    }
}
