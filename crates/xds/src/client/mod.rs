//! A discovery client. It keeps what it is sent, and leaves to its user what to ask for and what to accept.

mod mirror;

use std::collections::BTreeMap;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

pub(crate) use mirror::Mirror;
pub use mirror::{Held, Update};

use crate::grpc::{self, Frame, Reader};
use crate::server::method_path;
use crate::{Code, Node, ResourceType, Status, Variant};

const MAX_RESPONSE_BYTES: usize = 1 << 30;
const WINDOW: u32 = 4 << 20;

pub struct Client {
    mirror: Mirror,
    call: Call,
}

struct Call {
    requests: h2::SendStream<Frame>,
    responses: Reader,
    /// Dropping it closes the connection.
    _connection: JoinSet<Result<(), h2::Error>>,
}

impl Client {
    /// Opens a stream over a connected TCP or TLS socket. The server learns of the node with the first subscription.
    pub async fn connect(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        variant: Variant,
        node: Node,
    ) -> Result<Self, Status> {
        Ok(Self { call: Call::open(socket, variant).await?, mirror: Mirror::new(variant, node) })
    }

    /// Goes on over a new socket, with the same subscriptions, and tells the server what it already has.
    pub async fn reconnect(
        &mut self,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Status> {
        self.call = Call::open(socket, self.mirror.variant).await?;
        for request in self.mirror.resume() {
            self.send(request);
        }
        Ok(())
    }

    /// Sets all names wanted of a type; `*` stands for everything. Resources no longer wanted are dropped.
    pub fn subscribe(&mut self, kind: ResourceType, names: impl IntoIterator<Item = impl Into<String>>) {
        if let Some(request) = self.mirror.subscribe(kind, names.into_iter().map(Into::into).collect()) {
            self.send(request);
        }
    }

    /// Takes the next response and acknowledges it. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Update, Status> {
        let update = self.receive().await?;
        self.acknowledge(&update);
        Ok(update)
    }

    /// Takes the next response without replying. The error is how the stream ended.
    pub async fn receive(&mut self) -> Result<Update, Status> {
        match self.call.responses.next().await? {
            Some(message) => self.mirror.apply(message),
            None => Err(self.call.responses.status().await?),
        }
    }

    pub fn acknowledge(&mut self, update: &Update) {
        let request = self.mirror.reply(update, None);
        self.send(request);
    }

    /// Tells the server that an update is unusable. [`Self::resources`] still shows it.
    pub fn reject(&mut self, update: &Update, reason: &str) {
        let request = self.mirror.reply(update, Some(reason));
        self.send(request);
    }

    pub fn resources(&self, kind: ResourceType) -> &BTreeMap<String, Held> {
        self.mirror.resources(kind)
    }

    fn send(&mut self, request: Bytes) {
        // If the stream has ended, the next `receive` says why.
        let _ = grpc::send(&mut self.call.requests, request);
    }
}

impl Call {
    async fn open(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        variant: Variant,
    ) -> Result<Self, Status> {
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (sender, connection) = builder.handshake(socket).await?;
        let mut driver = JoinSet::new();
        driver.spawn(connection);
        let request = http::Request::post(format!("http://xds{}", method_path(variant)))
            .header(http::header::CONTENT_TYPE, grpc::GRPC)
            .header(http::header::TE, "trailers")
            .body(())
            .map_err(|error| Status::new(Code::Internal, error.to_string()))?;
        let (response, requests) = sender.ready().await?.send_request(request, false)?;
        let (head, body) = response.await?.into_parts();
        match Status::from_trailers(&head.headers) {
            Some(refusal) => Err(refusal),
            None => Ok(Self { requests, responses: Reader::new(body, MAX_RESPONSE_BYTES), _connection: driver }),
        }
    }
}
