//! A live view of requests as they end. While nobody listens, it costs a request one load of a flag.

mod line;
mod redact;

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use lateen_model::Direction;
pub use line::Line;
use redact::{MAX_TEXT_BYTES, Redactor};
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::{http::Head, lock, record::Record, telemetry::shortened};

pub const MAX_LISTENERS: usize = 4;
/// A listener that is so far behind misses lines.
const MAX_UNREAD_LINES: usize = 256;

#[derive(Default)]
pub(crate) struct Tap {
    is_on: AtomicBool,
    listeners: Mutex<Vec<Listener>>,
}

struct Listener {
    lines: Sender<Box<Line>>,
    missed: u64,
}

impl Tap {
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn listen(&self) -> Option<Receiver<Box<Line>>> {
        let mut listeners = lock(&self.listeners);
        listeners.retain(|listener| !listener.lines.is_closed());
        (listeners.len() < MAX_LISTENERS).then(|| {
            let (lines, receiver) = mpsc::channel(MAX_UNREAD_LINES);
            listeners.push(Listener { lines, missed: 0 });
            self.is_on.store(true, Relaxed);
            receiver
        })
    }

    pub(crate) fn publish(&self, record: &Record) {
        let Some(head) = record.request.as_deref().filter(|_| self.is_on()) else { return };
        let has_room = lock(&self.listeners).iter().any(|listener| listener.lines.capacity() > 0);
        let line = has_room.then(|| describe(record, head));
        let mut listeners = lock(&self.listeners);
        listeners.retain(|listener| !listener.lines.is_closed());
        for Listener { lines, missed } in listeners.iter_mut() {
            match line.as_ref().zip(lines.try_reserve().ok()) {
                Some((line, room)) => room.send(Box::new(Line { missed: std::mem::take(missed), ..line.clone() })),
                None => *missed += 1,
            }
        }
        self.is_on.store(!listeners.is_empty(), Relaxed);
    }
}

fn describe(record: &Record, head: &Head) -> Line {
    let redactor = Redactor(record.entry.chain().access.as_ref().map_or(&[], |access| &access.tokens));
    let handshake = record.peer_handshake().filter(|handshake| handshake.is_mutual());
    let blamed = record.trouble.as_ref().map(|trouble| trouble.origins()).filter(|origins| !origins.is_empty());
    let service = record.upstream.as_ref().and_then(|upstream| upstream.spec.service.as_ref());
    Line {
        time: format!("{:.3}", jiff::Timestamp::try_from(record.start_time()).unwrap_or_default()),
        direction: record.direction(),
        own: (*record.reporter().workload).clone(),
        peer: record.peer_workload().cloned(),
        peer_address: match record.direction() {
            Direction::Inbound => Some(record.session.caller.source.to_string()),
            Direction::Outbound => record.member.as_ref().map(|member| member.place.to_string()),
        },
        peer_principal: handshake.and_then(|handshake| Some(handshake.peer.as_ref()?.name().into())),
        mutual_tls: handshake.is_some(),
        service: service.map(|(key, _)| key.host.text()),
        protocol: head.protocol().into(),
        method: shortened(head.method.as_str(), MAX_TEXT_BYTES).into(),
        authority: shortened(head.authority.as_str(), MAX_TEXT_BYTES).into(),
        path: redactor.url(head.target.as_str()),
        status: record.status(),
        grpc_status: record.grpc_outcome(),
        flags: record.flags().short(),
        reason: record.trouble.as_ref().map(|trouble| trouble.reason().detail().into()),
        decided_by: blamed.or(record.route().map(|route| route.origin.as_slice())).unwrap_or_default().to_vec(),
        duration_ms: record.start.elapsed().as_micros() as f64 / 1000.0,
        request_bytes: record.bytes_received(),
        response_bytes: record.sent,
        request_headers: redactor.headers(&head.headers),
        response_headers: record.response.as_ref().map(|it| redactor.headers(&it.headers)).unwrap_or_default(),
        missed: 0,
    }
}
