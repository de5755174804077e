//! One `GET` over a connection that the caller has made.

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use http::{Request, header::HOST};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

const MAX_REFUSAL_BYTES: usize = 4096;

/// The body, as it arrives. Any status but success is an error with the server's words.
pub async fn open(socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, target: &str) -> Result<Incoming> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    let request = Request::get(target).header(HOST, "localhost").body(Empty::<Bytes>::new())?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    if !head.status.is_success() {
        let words = whole(body, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        bail!("{}: {}", head.status, String::from_utf8_lossy(&words).trim());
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

async fn whole(body: Incoming, max_bytes: usize) -> Result<Bytes> {
    Ok(Limited::new(body, max_bytes).collect().await.map_err(|error| anyhow!(error))?.to_bytes())
}
