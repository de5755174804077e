//! The standard labels: the facts that they follow from, and their values.

use lateen_model::{
    Direction, Text, UpstreamId,
    telemetry::{Metric, Workload},
};
use smol_str::ToSmolStr;

use crate::{
    record::{Flags, Record},
    telemetry::shortened,
};

pub(super) const UNKNOWN: &str = "unknown";
/// A longer value is cut.
pub(super) const MAX_VALUE_BYTES: usize = 256;
/// The route of a request that may not leave the mesh. It has no upstream.
const BLOCKING_ROUTE: &str = "block_all";

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Request,
    /// gRPC's, which are counted before the outcome is known.
    Messages,
    Connection,
}

impl Subject {
    pub(super) fn of(metric: Metric) -> Self {
        match metric {
            Metric::RequestMessages | Metric::ResponseMessages => Self::Messages,
            _ if metric.is_tcp() => Self::Connection,
            _ => Self::Request,
        }
    }
}

/// All that labels depend on, but for the proxy's own workload. Gathering them allocates nothing.
#[derive(Hash)]
pub(super) struct Facts<'a> {
    direction: Direction,
    peer: Option<&'a Workload>,
    peer_principal: &'a str,
    own_principal: &'a str,
    service: Service<'a>,
    outcome: Outcome,
}

#[derive(Hash)]
struct Service<'a> {
    host: &'a str,
    name: &'a str,
    namespace: &'a str,
}

#[derive(Hash)]
enum Outcome {
    Open,
    Connection(Flags),
    Request { status: u16, grpc_status: Option<u8>, flags: Flags },
}

impl<'a> Service<'a> {
    fn of(record: &'a Record, host_fallback: bool) -> Self {
        let spec = record.upstream.as_ref().map(|upstream| &*upstream.spec);
        if let Some((key, name)) = spec.and_then(|spec| spec.service.as_ref()) {
            return Self { host: key.host.as_str(), name, namespace: &key.namespace };
        }
        let head = record.request.as_ref().filter(|_| host_fallback);
        let host = head.map_or("", |head| shortened(head.authority.as_str(), MAX_VALUE_BYTES));
        let name = match spec.map(|spec| &spec.id) {
            Some(UpstreamId::Passthrough) => "PassthroughCluster",
            Some(UpstreamId::InboundPassthrough) => "InboundPassthroughCluster",
            Some(UpstreamId::BlackHole) => "BlackHoleCluster",
            None if record.route().is_some_and(|route| route.name == BLOCKING_ROUTE) => "BlackHoleCluster",
            _ => host,
        };
        Self { host, name, namespace: "" }
    }
}

fn or<'a>(value: &'a str, otherwise: &'a str) -> &'a str {
    if value.is_empty() { otherwise } else { value }
}

impl<'a> Facts<'a> {
    pub(super) fn of(record: &'a Record, subject: Subject, host_fallback: bool) -> Self {
        let handshake = record.peer_handshake();
        Self {
            direction: record.direction(),
            peer: record.peer_workload(),
            peer_principal: shortened(handshake.and_then(|it| it.peer_principal()).unwrap_or(""), MAX_VALUE_BYTES),
            own_principal: handshake.and_then(|it| it.own_principal()).unwrap_or(""),
            service: Service::of(record, host_fallback),
            outcome: match subject {
                Subject::Messages => Outcome::Open,
                Subject::Connection => Outcome::Connection(record.flags()),
                Subject::Request => Outcome::Request {
                    status: record.status(),
                    grpc_status: record.grpc_outcome(),
                    flags: record.flags(),
                },
            },
        }
    }

    pub(super) fn reporter(&self) -> &'static str {
        if self.direction == Direction::Inbound { "destination" } else { "source" }
    }

    pub(super) fn labels(&self, own: &Workload) -> Vec<(&'static str, Text)> {
        // A certificate is better evidence than what a peer says.
        let proven = self.peer_principal.split_once("/ns/").and_then(|(_, rest)| rest.split('/').next());
        let mut peer = self.peer.cloned().unwrap_or_default();
        peer.namespace = or(proven.unwrap_or_default(), &peer.namespace).into();
        let (Service { host, name, namespace }, is_server) = (&self.service, self.direction == Direction::Inbound);
        let mut ends = [(own, self.own_principal), (&peer, self.peer_principal)];
        ends.rotate_left(usize::from(is_server));
        let [(source, source_principal), (destination, destination_principal)] = ends;
        let unlisted = if is_server { own.canonical_service.as_str() } else { "" };
        let values: [(_, &str); _] = [
            ("reporter", self.reporter()),
            ("source_workload", &source.name),
            ("source_canonical_service", &source.canonical_service),
            ("source_canonical_revision", or(&source.canonical_revision, "latest")),
            ("source_workload_namespace", &source.namespace),
            ("source_principal", source_principal),
            ("source_app", &source.app),
            ("source_version", &source.version),
            ("source_cluster", &source.cluster),
            ("destination_workload", &destination.name),
            ("destination_workload_namespace", &destination.namespace),
            ("destination_principal", destination_principal),
            ("destination_app", &destination.app),
            ("destination_version", &destination.version),
            ("destination_service", or(host, unlisted)),
            ("destination_canonical_service", &destination.canonical_service),
            ("destination_canonical_revision", or(&destination.canonical_revision, "latest")),
            ("destination_service_name", or(name, unlisted)),
            ("destination_service_namespace", or(if is_server { "" } else { namespace }, &destination.namespace)),
            ("destination_cluster", &destination.cluster),
        ];
        values.into_iter().map(|(name, value)| (name, or(value, UNKNOWN).into())).chain(self.outcome_labels()).collect()
    }

    fn outcome_labels(&self) -> Vec<(&'static str, Text)> {
        let (mut labels, flags) = match self.outcome {
            Outcome::Open => return Vec::new(),
            Outcome::Connection(flags) => (vec![("request_protocol", "tcp".into())], flags),
            Outcome::Request { status, grpc_status, flags } => {
                let labels = vec![
                    ("request_protocol", if grpc_status.is_some() { "grpc" } else { "http" }.into()),
                    ("response_code", status.to_smolstr()),
                    ("grpc_response_status", grpc_status.map(|it| it.to_smolstr()).unwrap_or_default()),
                ];
                (labels, flags)
            }
        };
        // A client that has reached no endpoint cannot tell, and Istio's never says `none`.
        let security = match self.direction {
            _ if !self.peer_principal.is_empty() && !self.own_principal.is_empty() => "mutual_tls",
            Direction::Inbound => "none",
            Direction::Outbound => UNKNOWN,
        };
        labels.extend([("response_flags", flags.short().into()), ("connection_security_policy", security.into())]);
        labels
    }
}

/// As they stand between a sample's braces. No value can end itself or the line.
pub(crate) fn spell<'a>(labels: impl Iterator<Item = (&'a str, Text)>) -> String {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    labels.map(|(name, value)| format!("{name}=\"{}\"", escaped(&value))).collect::<Vec<_>>().join(",")
}
