//! A record under the names that CEL expressions know from Envoy and Istio.

use std::net::SocketAddr;

use ::http::HeaderMap;
use lateen_cel::{Attributes, Value};
use lateen_model::{Direction, evaluate::Request, telemetry::Workload};
use smol_str::ToSmolStr;

use super::{Record, operators::upstream_address};
use crate::{
    http::joined,
    telemetry::Peer,
    tls::{Handshake, PeerCertificate},
};

fn text(value: impl ToSmolStr) -> Option<Value> {
    Some(Value::Text(value.to_smolstr()))
}

fn number(value: impl TryInto<i64>) -> Option<Value> {
    value.try_into().ok().map(Value::Int)
}

impl Attributes for Record {
    fn get(&self, path: &[&str]) -> Option<Value> {
        let (session, link) = (&self.session, self.link.as_deref());
        let secured = session.secured.as_ref().map(|secured| &secured.handshake);
        match path {
            ["request", rest @ ..] => request(self, rest),
            ["response", rest @ ..] => response(self, rest),
            ["source", part] => address(self.remote, part),
            ["destination", part] => address(session.caller.destination, part),
            ["connection", "id"] => Some(Value::Uint(session.id)),
            ["connection", "mtls"] => Some(Value::Bool(session.peer().is_some())),
            ["connection", "requested_server_name"] => text(session.server_name().unwrap_or_default()),
            ["connection", "termination_details"] => text(self.trouble.as_ref().filter(|_| self.request.is_none())?),
            ["connection", part] => handshake(secured?, part),
            ["upstream", "local_address"] => text(link?.local?),
            ["upstream", "request_attempt_count"] => Some(Value::Uint(self.attempts.into())),
            ["upstream", "transport_failure_reason"] => text(self.transport_failure().unwrap_or_default()),
            ["upstream", part] => {
                address(upstream_address(self)?, part).or_else(|| handshake(link?.handshake.as_ref()?, part))
            }
            ["xds", "cluster_name"] | ["cluster_name"] => text(&self.upstream.as_ref()?.spec.id),
            ["xds", "route_name"] | ["route_name"] => text(&self.route()?.name),
            ["xds", "virtual_host_name"] => text(&self.route.as_ref()?.0.router.host().name),
            ["xds", "filter_chain_name"] => text(&self.entry.chain().name),
            ["xds", "listener_direction"] => number(if self.direction() == Direction::Inbound { 1 } else { 2 }),
            ["xds", "node", rest @ ..] | ["node", rest @ ..] => node(self, rest),
            ["filter_state", "downstream_peer", rest @ ..] | ["downstream_peer", rest @ ..] => {
                peer(&self.caller.as_ref()?.workload, self.caller.as_deref(), rest)
            }
            ["filter_state", "upstream_peer", rest @ ..] | ["upstream_peer", rest @ ..] => {
                peer(self.callee_workload()?, self.callee.as_deref(), rest)
            }
            _ => None,
        }
    }
}

fn request(record: &Record, path: &[&str]) -> Option<Value> {
    let head = record.request.as_deref()?;
    let header = |name| Some(Value::from(&*head.header(name)?));
    match path {
        [] | ["headers"] => Some(Value::Null),
        ["headers", name] => header(name),
        ["path"] => header(":path"),
        ["url_path"] => Some(head.target.path().into()),
        ["query"] => Some(head.target.query().unwrap_or_default().into()),
        ["host"] => header(":authority"),
        ["scheme"] => header(":scheme"),
        ["method"] => header(":method"),
        ["referer"] => header("referer"),
        ["useragent"] => header("user-agent"),
        ["id"] => header("x-request-id"),
        ["protocol"] => Some(head.protocol().into()),
        ["time"] => text(jiff::Timestamp::try_from(record.start_time()).ok()?),
        ["duration"] => Some(record.start.elapsed().into()),
        ["size"] => number(record.bytes_received()),
        ["total_size"] => number(record.request_size()),
        _ => None,
    }
}

fn response(record: &Record, path: &[&str]) -> Option<Value> {
    let answered = record.response.as_ref();
    let header = |headers: &HeaderMap, name| Some(Value::from(&*joined(headers, name)?));
    match path {
        [] => Some(Value::Null),
        ["headers"] => answered.map(|_| Value::Null),
        ["headers", name] => header(&answered?.headers, name),
        ["trailers", name] => header(answered?.trailers.as_ref()?, name),
        ["code"] => number(answered?.status.as_u16()),
        ["code_details"] => text(record.code_details()?),
        ["flags"] => number(record.flags().bits()),
        ["grpc_status"] => number(answered?.grpc_status_or_implied()),
        ["size"] => number(record.sent),
        ["total_size"] => number(record.response_size()),
        _ => None,
    }
}

fn address(address: SocketAddr, part: &str) -> Option<Value> {
    match part {
        "address" => text(address),
        "port" => number(address.port()),
        _ => None,
    }
}

fn handshake(handshake: &Handshake, part: &str) -> Option<Value> {
    let of = |certificate: &PeerCertificate, field| match field {
        "subject" => text(&certificate.subject),
        "dns_san" => text(certificate.dns_names.first()?),
        "uri_san" => text(certificate.uris.first()?),
        _ => None,
    };
    match part {
        "tls_version" => text(handshake.version()),
        "uri_san_local_certificate" => text(handshake.own_principal()?),
        _ => match part.strip_suffix("_local_certificate") {
            Some(field) => of(&handshake.own_certificate()?, field),
            None => of(handshake.peer.as_ref()?, part.strip_suffix("_peer_certificate")?),
        },
    }
}

fn node(record: &Record, path: &[&str]) -> Option<Value> {
    let (options, own) = (&record.session.shared.options, &record.reporter().workload);
    match path {
        ["id"] => text(&options.node_id),
        ["metadata", "NAME"] => text(&options.pod_name),
        ["metadata", "NAMESPACE"] => text(&own.namespace),
        ["metadata", "WORKLOAD_NAME"] => text(&own.name),
        ["metadata", "CLUSTER_ID"] => text(&own.cluster),
        _ => None,
    }
}

fn peer(workload: &Workload, introduced: Option<&Peer>, path: &[&str]) -> Option<Value> {
    let value = match path {
        [] => return Some(Value::Null),
        ["name"] => &introduced?.pod,
        ["workload"] => &workload.name,
        ["namespace"] => &workload.namespace,
        ["cluster"] => &workload.cluster,
        ["service"] => &workload.canonical_service,
        ["revision"] => &workload.canonical_revision,
        ["app"] | ["labels", "app"] => &workload.app,
        ["version"] | ["labels", "version"] => &workload.version,
        _ => return None,
    };
    (!value.is_empty()).then(|| Value::Text(value.clone()))
}
