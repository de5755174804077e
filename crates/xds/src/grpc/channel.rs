//! The calling side.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use super::{Code, Frame, GRPC, Reader, Status, send_message};

const WINDOW: u32 = 4 << 20;
/// gRPC's customary limit.
const MAX_UNARY_RESPONSE_BYTES: usize = 4 << 20;

/// An HTTP/2 connection to a gRPC server. It closes when its clones and calls have been dropped.
#[derive(Clone)]
pub struct Channel {
    sender: h2::client::SendRequest<Frame>,
    _driver: Arc<JoinSet<Result<(), h2::Error>>>,
}

/// A call whose response headers have arrived.
pub struct Call {
    pub requests: h2::SendStream<Frame>,
    pub responses: Reader,
    /// Keeps the connection open.
    pub channel: Channel,
}

impl Channel {
    /// Takes a connected TCP, TLS or Unix socket.
    pub async fn connect(socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Self, Status> {
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (sender, connection) = builder.handshake(socket).await?;
        let mut driver = JoinSet::new();
        driver.spawn(connection);
        Ok(Self { sender, _driver: Arc::new(driver) })
    }

    /// Sends one message to the method at `path`, and returns the one that answers it.
    pub async fn unary<R: Message + Default>(
        &self,
        path: &str,
        headers: HeaderMap,
        request: &impl Message,
    ) -> Result<R, Status> {
        let (response, mut requests) = self.start(path, headers).await?;
        // A server may refuse before it reads, and its status says more than the failed write.
        if send_message(&mut requests, request).is_ok() {
            let _ = requests.send_data(Frame::empty(), true);
        }
        let mut responses = body(response, MAX_UNARY_RESPONSE_BYTES).await?;
        let message = responses.next().await?;
        if message.is_some() && responses.next().await?.is_some() {
            return Err(Status::new(Code::Internal, "a unary call had several responses"));
        }
        match (message, responses.status().await?) {
            (Some(message), Status { code: Code::Ok, .. }) => Ok(R::decode(message)?),
            (None, Status { code: Code::Ok, .. }) => Err(Status::new(Code::Internal, "a unary call had no response")),
            (_, failure) => Err(failure),
        }
    }

    /// Opens a stream in both directions, whose responses may each have `limit` bytes.
    ///
    /// `first` is sent at once, since some servers send no headers until they have a message.
    pub async fn stream(
        &self,
        path: &str,
        headers: HeaderMap,
        first: Option<Bytes>,
        limit: usize,
    ) -> Result<Call, Status> {
        let (response, mut requests) = self.start(path, headers).await?;
        if let Some(first) = first {
            let _ = super::send(&mut requests, first);
        }
        Ok(Call { requests, responses: body(response, limit).await?, channel: self.clone() })
    }

    async fn start(
        &self,
        path: &str,
        headers: HeaderMap,
    ) -> Result<(h2::client::ResponseFuture, h2::SendStream<Frame>), Status> {
        let mut request = http::Request::post(format!("http://xds{path}"))
            .header(http::header::CONTENT_TYPE, GRPC)
            .header(http::header::TE, "trailers")
            .body(())
            .map_err(|error| Status::new(Code::Internal, error.to_string()))?;
        request.headers_mut().extend(headers);
        Ok(self.sender.clone().ready().await?.send_request(request, false)?)
    }
}

async fn body(response: h2::client::ResponseFuture, limit: usize) -> Result<Reader, Status> {
    let (head, body) = response.await?.into_parts();
    match Status::from_trailers(&head.headers) {
        Some(refusal) => Err(refusal),
        None => Ok(Reader::new(body, limit)),
    }
}

/// The header that presents a token.
pub fn bearer(token: &str) -> Result<HeaderMap, Status> {
    let mut value = http::HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Status::new(Code::InvalidArgument, "the token has characters that no header may have"))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(http::header::AUTHORIZATION, value)]))
}
