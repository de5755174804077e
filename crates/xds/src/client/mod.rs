//! A discovery client. It keeps what it is sent, and leaves to its user what to ask for and what to accept.

mod mirror;

use std::collections::BTreeMap;

use bytes::Bytes;
use http::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use mirror::Mirror;
pub use mirror::{Held, Update};

use crate::grpc::{self, Call, Channel};
use crate::server::method_path;
use crate::{Node, ResourceType, Status, Variant};

const MAX_RESPONSE_BYTES: usize = 1 << 30;

pub struct Client {
    mirror: Mirror,
    call: Call,
}

impl Client {
    /// Opens a stream over a connected TCP or TLS socket. The server learns of the node with the first subscription.
    pub async fn connect(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        variant: Variant,
        node: Node,
    ) -> Result<Self, Status> {
        Self::connect_with(socket, variant, node, HeaderMap::new()).await
    }

    /// Connects with request headers, such as those of [`grpc::bearer`].
    pub async fn connect_with(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        variant: Variant,
        node: Node,
        headers: HeaderMap,
    ) -> Result<Self, Status> {
        Ok(Self { call: open(socket, variant, headers).await?, mirror: Mirror::new(variant, node) })
    }

    /// Goes on over a new socket, with the same subscriptions, and tells the server what it already has.
    pub async fn reconnect(
        &mut self,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Status> {
        self.reconnect_with(socket, HeaderMap::new()).await
    }

    /// Reconnects with request headers.
    pub async fn reconnect_with(
        &mut self,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        headers: HeaderMap,
    ) -> Result<(), Status> {
        self.call = open(socket, self.mirror.variant, headers).await?;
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

async fn open(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    variant: Variant,
    headers: HeaderMap,
) -> Result<Call, Status> {
    Channel::connect(socket).await?.stream(method_path(variant), headers, None, MAX_RESPONSE_BYTES).await
}
