use std::fmt::Write;

use http::{HeaderMap, HeaderValue};

/// Peers limit their trailers to some kilobytes, and escaping can triple a message.
const MAX_MESSAGE: usize = 1024;

/// The gRPC status codes that lateen uses. Any other reads as `Unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Ok = 0,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    Unauthenticated = 16,
}

impl Code {
    fn from_number(number: u8) -> Self {
        let known = [
            Self::Ok,
            Self::InvalidArgument,
            Self::DeadlineExceeded,
            Self::NotFound,
            Self::PermissionDenied,
            Self::ResourceExhausted,
            Self::Unimplemented,
            Self::Internal,
            Self::Unavailable,
            Self::Unauthenticated,
        ];
        known.into_iter().find(|code| *code as u8 == number).unwrap_or(Self::Unknown)
    }
}

/// How a stream ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code:?}: {message}")]
pub struct Status {
    pub code: Code,
    pub message: String,
}

impl Status {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn to_trailers(&self) -> HeaderMap {
        let mut escaped = String::new();
        for byte in self.message[..self.message.floor_char_boundary(MAX_MESSAGE)].trim().bytes() {
            if (b' '..=b'~').contains(&byte) && byte != b'%' {
                escaped.push(byte.into());
            } else {
                let _ = write!(escaped, "%{byte:02X}");
            }
        }
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", (self.code as u16).into());
        if let Ok(message) = HeaderValue::try_from(escaped) {
            trailers.insert("grpc-message", message);
        }
        trailers
    }

    pub fn from_trailers(trailers: &HeaderMap) -> Option<Self> {
        let code = Code::from_number(trailers.get("grpc-status")?.to_str().ok()?.parse().ok()?);
        let escaped = trailers.get("grpc-message").and_then(|value| value.to_str().ok()).unwrap_or_default();
        let mut pieces = escaped.split('%');
        let mut message = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                Some(byte) => message.extend([byte].iter().chain(&piece.as_bytes()[2..])),
                None => message.extend(b"%".iter().chain(piece.as_bytes())),
            }
        }
        Some(Self::new(code, String::from_utf8_lossy(&message)))
    }
}

impl From<h2::Error> for Status {
    fn from(error: h2::Error) -> Self {
        Self::new(Code::Unavailable, error.to_string())
    }
}

impl From<std::io::Error> for Status {
    fn from(error: std::io::Error) -> Self {
        Self::new(Code::Unavailable, error.to_string())
    }
}

impl From<prost::DecodeError> for Status {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(Code::InvalidArgument, error.to_string())
    }
}
