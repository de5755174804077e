//! Asks a mesh's control planes, and puts their answers together.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;

use crate::{
    report::{self, Manifest, Proxy, Reference},
    traffic::Traffic,
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The way to a control plane's monitoring ports.
pub trait Replicas: Send + Sync {
    /// The answers of at least one replica, and at most `limit`.
    fn ask<'a>(&'a self, target: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<Bytes>>>;

    fn manifest<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Option<Manifest>>> {
        Box::pin(async move {
            let target = format!("{}?{}", report::MANIFEST, serde_urlencoded::to_string(reference)?);
            Ok(decode(self.ask(&target, 1).await?)?.pop().flatten())
        })
    }
}

/// One control plane, or another console, on this machine.
pub struct Direct(pub SocketAddr);

impl Replicas for Direct {
    fn ask<'a>(&'a self, target: &'a str, _: usize) -> BoxFuture<'a, Result<Vec<Bytes>>> {
        Box::pin(async move {
            let answer =
                async { lateen_web::fetch(TcpStream::connect(self.0).await?, target, Mesh::MAX_REPORT_BYTES).await };
            Ok(vec![answer.await.with_context(|| format!("cannot ask the control plane at {}", self.0))?])
        })
    }
}

#[derive(Clone)]
pub struct Mesh(Arc<dyn Replicas>);

impl Mesh {
    pub const MAX_REPORT_BYTES: usize = 64 << 20;

    pub fn new(replicas: impl Replicas + 'static) -> Self {
        Self(Arc::new(replicas))
    }

    /// For what all replicas agree on.
    pub(crate) async fn any(&self, target: &str) -> Result<Bytes> {
        in_time(self.0.ask(target, 1)).await?.pop().context("no control plane has answered")
    }

    pub(crate) async fn manifest(&self, reference: &Reference) -> Result<Option<Manifest>> {
        in_time(self.0.manifest(reference)).await
    }

    pub async fn proxies(&self) -> Result<Vec<Proxy>> {
        let mut proxies = self.all::<Vec<Proxy>>(report::PROXIES).await?.concat();
        proxies.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        Ok(proxies)
    }

    pub async fn traffic(&self) -> Result<Traffic> {
        Ok(self.all(report::TRAFFIC).await?.into_iter().fold(Traffic::default(), Traffic::join))
    }

    async fn all<T: DeserializeOwned>(&self, target: &str) -> Result<Vec<T>> {
        decode(in_time(self.0.ask(target, usize::MAX)).await?)
    }
}

async fn in_time<T>(answer: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, answer).await.context("the control plane did not answer in time")?
}

fn decode<T: DeserializeOwned>(answers: Vec<Bytes>) -> Result<Vec<T>> {
    let read = |bytes: &Bytes| serde_json::from_slice(bytes);
    answers
        .iter()
        .map(read)
        .collect::<Result<_, _>>()
        .context("cannot read the control plane's answer; is it this version?")
}
