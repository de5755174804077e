//! One request over a connection that the caller has made.

use std::fmt;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http::{Method, Request, StatusCode, header::HOST};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

const MAX_REFUSAL_BYTES: usize = 4096;

/// Any status but success, with the server's words.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub words: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status, self.words)
    }
}

impl std::error::Error for Refusal {}

/// The body of a `GET`, as it arrives. The error may be a [`Refusal`].
pub async fn open(socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, target: &str) -> Result<Incoming> {
    start(socket, Method::GET, target, Bytes::new()).await
}

async fn start(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    method: Method,
    target: &str,
    body: Bytes,
) -> Result<Incoming> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    let request = Request::builder().method(method).uri(target).header(HOST, "localhost").body(Full::new(body))?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    if !head.status.is_success() {
        let words = whole(body, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        return Err(Refusal { status: head.status, words: String::from_utf8_lossy(&words).trim().into() }.into());
    }
    Ok(body)
}

pub async fn fetch(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    target: &str,
    max_bytes: usize,
) -> Result<Bytes> {
    whole(open(socket, target).await?, max_bytes).await
}

pub async fn call(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    method: Method,
    target: &str,
    body: Bytes,
    max_bytes: usize,
) -> Result<Bytes> {
    whole(start(socket, method, target, body).await?, max_bytes).await
}

async fn whole(body: Incoming, max_bytes: usize) -> Result<Bytes> {
    Ok(Limited::new(body, max_bytes).collect().await.map_err(|error| anyhow!(error))?.to_bytes())
}
