//! Sends spans and log entries to a collector, in batches, from a task of its own.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
    time::{Duration, SystemTime},
};

use ::http::{HeaderName, HeaderValue, Method, header};
use bytes::Bytes;
use lateen_model::{Text, telemetry::Collector};
use lateen_proto::otlp::{ExportRequest, KeyValue, Resource, ResourceItems, Scope, ScopeItems};
use prost::Message;
use tokio::{sync::Notify, time::timeout};

use super::Losses;
use crate::{
    Shared,
    http::{Call, Head, grpc, is_framing},
    lock,
    record::{Reason, Trouble},
    upstream::Wish,
};

const INTERVAL: Duration = Duration::from_secs(1);
/// A batch leaves early once so much is waiting. gRPC servers take 4 MiB unless they are told otherwise.
const BATCH_BYTES: usize = 256 << 10;
const MAX_WAITING_BYTES: usize = 4 << 20;

pub(super) enum Protocol {
    OtlpGrpc { method: &'static str, resource: Vec<KeyValue> },
    OtlpHttp { path: Text, resource: Vec<KeyValue> },
    Zipkin { path: Text },
}

#[derive(Default)]
pub(super) struct Exporters(Mutex<Vec<Weak<Queue>>>);

impl Exporters {
    pub(super) async fn flush(&self) {
        let queues: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        for queue in queues {
            queue.flush().await;
        }
    }
}

/// Once it is dropped, what waits is still sent.
pub(super) struct Exporter(Arc<Queue>);

struct Queue {
    shared: Weak<Shared>,
    collector: Collector,
    protocol: Protocol,
    losses: Losses,
    waiting: Mutex<Waiting>,
    has_batch: Notify,
    /// Held while sending, so that a flush ends after the batch that is under way.
    is_failing: tokio::sync::Mutex<bool>,
}

#[derive(Default)]
struct Waiting {
    items: VecDeque<Bytes>,
    bytes: usize,
}

impl Exporter {
    pub(super) fn start(shared: &Arc<Shared>, collector: Collector, protocol: Protocol, losses: Losses) -> Self {
        let (waiting, has_batch, is_failing) = Default::default();
        let queue =
            Queue { shared: Arc::downgrade(shared), collector, protocol, losses, waiting, has_batch, is_failing };
        let queue = Arc::new(queue);
        let mut all = lock(&shared.telemetry.exporters.0);
        all.retain(|queue| queue.strong_count() > 0);
        all.push(Arc::downgrade(&queue));
        let sent = queue.clone();
        shared.workers.spawn(async move {
            while Arc::strong_count(&sent) > 1 {
                let _ = timeout(INTERVAL, sent.has_batch.notified()).await;
                sent.flush().await;
            }
            sent.flush().await;
        });
        Self(queue)
    }

    /// `encode` is not called if there is no room.
    pub(super) fn offer(&self, encode: impl FnOnce() -> Vec<u8>) {
        if lock(&self.0.waiting).bytes >= MAX_WAITING_BYTES {
            return self.0.losses.add(1);
        }
        let item = Bytes::from(encode());
        let mut waiting = lock(&self.0.waiting);
        waiting.bytes += item.len();
        waiting.items.push_back(item);
        if waiting.bytes >= BATCH_BYTES {
            self.0.has_batch.notify_one();
        }
    }
}

impl Waiting {
    fn batch(&mut self) -> Vec<Bytes> {
        let (goal, mut batch) = (self.bytes.saturating_sub(BATCH_BYTES), Vec::new());
        while let Some(item) = self.items.pop_front_if(|_| self.bytes > goal) {
            self.bytes -= item.len();
            batch.push(item);
        }
        batch
    }
}

impl Queue {
    /// Sends as much as waits now. A batch that fails is not sent again, since the collector may have taken it.
    async fn flush(&self) {
        let mut is_failing = self.is_failing.lock().await;
        let batches = lock(&self.waiting).bytes.div_ceil(BATCH_BYTES);
        for _ in 0..batches {
            let batch = lock(&self.waiting).batch();
            let count = batch.len();
            if count == 0 {
                return;
            }
            let outcome = Box::pin(timeout(self.collector.timeout, self.send(batch))).await;
            let outcome = outcome.unwrap_or_else(|_| Err(Reason::Timeout.into()));
            if let Err(trouble) = &outcome {
                self.losses.add(count);
                if !*is_failing {
                    tracing::warn!("cannot export to {}: {trouble}", self.collector.upstream);
                }
            }
            *is_failing = outcome.is_err();
        }
    }

    async fn send(&self, batch: Vec<Bytes>) -> Result<(), Trouble> {
        let (head, body) = self.request(batch)?;
        let shared = self.shared.upgrade().ok_or(Reason::NoUpstream)?;
        let upstream = shared.config().upstreams.get(&self.collector.upstream).cloned().ok_or(Reason::NoUpstream)?;
        let wish = Wish { needs_http2: head.is_grpc(), ..Wish::own(&shared) };
        let (response, trailers) = Call { wish, upstream, head: &head, body }.make(0).await?;
        match response.status() {
            status if !status.is_success() => Err(Trouble::from(Reason::BadResponse).because(status.as_u16())),
            _ if head.is_grpc() => grpc::check_status(response.headers(), &trailers),
            _ => Ok(()),
        }
    }

    fn request(&self, batch: Vec<Bytes>) -> Result<(Head, Bytes), Trouble> {
        let post = |path: &str, kind, body: Vec<u8>| {
            let mut head = Head::to(Method::POST, &self.collector.host, path)?;
            head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
            head.headers.insert(header::CONTENT_LENGTH, body.len().into());
            Ok((head, body.into()))
        };
        let (mut head, body) = match &self.protocol {
            Protocol::OtlpGrpc { method, resource } => grpc::call(&self.collector.host, method, &otlp(resource, batch)),
            Protocol::OtlpHttp { path, resource } => {
                post(path, "application/x-protobuf", otlp(resource, batch).encode_to_vec())
            }
            Protocol::Zipkin { path } => post(path, "application/json", [b"[", &*batch.join(&b','), b"]"].concat()),
        }?;
        let added = self.collector.headers.iter().filter_map(|(name, value)| {
            HeaderName::try_from(name.as_str()).ok().zip(HeaderValue::try_from(value.as_str()).ok())
        });
        head.headers.extend(added.filter(|(name, _)| !is_framing(name)));
        Ok((head, body))
    }
}

fn otlp(resource: &[KeyValue], items: Vec<Bytes>) -> ExportRequest {
    let scope = Some(Scope { name: "lateen".into(), version: env!("CARGO_PKG_VERSION").into() });
    let resource = Some(Resource { attributes: resource.to_vec() });
    ExportRequest { resources: vec![ResourceItems { resource, scopes: vec![ScopeItems { scope, items }] }] }
}

pub(super) fn nanoseconds_since_1970(moment: SystemTime) -> u64 {
    moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
