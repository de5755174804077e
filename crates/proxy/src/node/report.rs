//! What is known of one connection, and its metrics and line in the log.

use std::{io, net::SocketAddr, sync::Arc, time::Instant};

use lateen_model::{Text, telemetry::Metric};

use super::{
    mesh::{Service, Workload},
    pod::Pod,
};
use crate::{
    io::{Pipe, Relay},
    telemetry::{Counter, spell_labels},
};

const UNKNOWN: Text = Text::new_static("unknown");

/// The end whose pod the proxy serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Source,
    Destination,
}

pub(super) struct Report {
    side: Side,
    start: Instant,
    pub(super) source: SocketAddr,
    /// As it was dialled.
    pub(super) destination: SocketAddr,
    pub(super) caller: Option<Arc<Workload>>,
    pub(super) callee: Option<Arc<Workload>>,
    pub(super) service: Option<Arc<Service>>,
    /// Both are present in a tunnel.
    pub(super) own_identity: Option<Text>,
    pub(super) peer: Option<Text>,
}

impl Report {
    pub(super) fn new(side: Side, source: SocketAddr, destination: SocketAddr) -> Self {
        let (caller, callee, service, own_identity, peer) = Default::default();
        Self { side, start: Instant::now(), source, destination, caller, callee, service, own_identity, peer }
    }

    pub(super) fn fail(&self, pod: &Pod, error: &io::Error) {
        let flags = if error.kind() == io::ErrorKind::PermissionDenied { "DENY" } else { "CONNECT" };
        self.counters(pod, flags, [Metric::TcpOpened, Metric::TcpClosed]).iter().for_each(|it| it.add(1));
        self.log((0, 0), Some(error));
    }

    /// Until both ends have closed, or `revocation` resolves.
    pub(super) async fn relay(
        &mut self,
        pod: &Pod,
        caller: Pipe,
        upstream: Pipe,
        revocation: impl Future<Output = io::Error>,
    ) {
        let metrics = [Metric::TcpOpened, Metric::TcpClosed, Metric::TcpReceivedBytes, Metric::TcpSentBytes];
        let [opened, closed, bytes @ ..] = self.counters(pod, "-", metrics);
        opened.add(1);
        let count = |moved| bytes.iter().zip(moved).for_each(|(counter, amount)| counter.add(amount));
        let mut relay = Relay::new(caller, upstream);
        let error = tokio::select! {
            biased;
            _ = relay.run(None, count) => None,
            error = revocation => Some(error),
            () = pod.gone() => Some(io::Error::other("the pod has left the mesh")),
        };
        closed.add(1);
        self.log(relay.counts(), error.as_ref());
    }

    fn identities(&self) -> [Option<&Text>; 2] {
        let (own, peer) = (self.own_identity.as_ref(), self.peer.as_ref());
        if self.side == Side::Source { [own, peer] } else { [peer, own] }
    }

    fn counters<const N: usize>(&self, pod: &Pod, flags: &'static str, metrics: [Metric; N]) -> [Counter; N] {
        const SOURCE: [&str; 8] = [
            "source_workload",
            "source_workload_namespace",
            "source_canonical_service",
            "source_canonical_revision",
            "source_app",
            "source_version",
            "source_cluster",
            "source_principal",
        ];
        const DESTINATION: [&str; 8] = [
            "destination_workload",
            "destination_workload_namespace",
            "destination_canonical_service",
            "destination_canonical_revision",
            "destination_app",
            "destination_version",
            "destination_cluster",
            "destination_principal",
        ];
        let end = |workload: &Option<Arc<Workload>>, identity: Option<&Text>| {
            let it = workload.as_ref().map(|it| it.kind.described.clone()).unwrap_or_default();
            let principal = identity.cloned().unwrap_or_default();
            [
                it.name,
                it.namespace,
                it.canonical_service,
                it.canonical_revision,
                it.app,
                it.version,
                it.cluster,
                principal,
            ]
        };
        let ([caller, callee], reporter) =
            (self.identities(), if self.side == Side::Source { "source" } else { "destination" });
        let service =
            self.service.as_ref().map(|it| [&it.host, &it.name, &it.namespace].map(Text::clone)).unwrap_or_default();
        let security = if self.peer.is_some() { "mutual_tls" } else { "unknown" };
        let own = [
            ("reporter", reporter),
            ("request_protocol", "tcp"),
            ("response_flags", flags),
            ("connection_security_policy", security),
        ];
        let labels = (own.into_iter().map(|(name, value)| (name, Text::new_static(value))))
            .chain(SOURCE.into_iter().zip(end(&self.caller, caller)))
            .chain(DESTINATION.into_iter().zip(end(&self.callee, callee)))
            .chain(
                ["destination_service", "destination_service_name", "destination_service_namespace"]
                    .into_iter()
                    .zip(service),
            );
        let labels = spell_labels(labels.map(|(name, value)| (name, if value.is_empty() { UNKNOWN } else { value })));
        pod.node.registry.counters(labels, reporter, metrics)
    }

    /// The fields have ztunnel's names.
    fn log(&self, (received, sent): (u64, u64), error: Option<&io::Error>) {
        let ([caller, callee], [from, to]) = (self.identities(), [&self.caller, &self.callee].map(Option::as_deref));
        let (sent, received) = if self.side == Side::Source { (received, sent) } else { (sent, received) };
        macro_rules! line {
            ($level:ident) => {
                tracing::$level!(
                    target: "access",
                    {
                        src.addr = %self.source,
                        src.workload = from.map(|it| &*it.name),
                        src.namespace = from.map(|it| it.kind.described.namespace.as_str()),
                        src.identity = caller.map(Text::as_str),
                        dst.addr = %self.destination,
                        dst.service = self.service.as_ref().map(|it| it.host.as_str()),
                        dst.workload = to.map(|it| &*it.name),
                        dst.namespace = to.map(|it| it.kind.described.namespace.as_str()),
                        dst.identity = callee.map(Text::as_str),
                        direction = if self.side == Side::Source { "outbound" } else { "inbound" },
                        bytes_sent = sent,
                        bytes_recv = received,
                        duration = ?self.start.elapsed(),
                        error = error.map(ToString::to_string),
                    },
                    "connection complete"
                )
            };
        }
        if error.is_some() { line!(warn) } else { line!(info) }
    }
}
