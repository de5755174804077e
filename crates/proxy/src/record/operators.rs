//! The values of format operators. Those that are about Envoy's own workings have none.

use std::net::SocketAddr;

use ::http::HeaderMap;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256};
use jiff::{Timestamp, fmt::strtime};
use lateen_cel::Attributes;
use lateen_model::{Text, evaluate::Request};

use super::Record;
use crate::{
    http::joined,
    io::Place,
    tls::{Handshake, PeerCertificate},
};

pub(super) enum Value {
    Number(u64),
    Text(String),
}

fn text(value: impl ToString) -> Option<Value> {
    Some(value.to_string()).filter(|text| !text.is_empty()).map(Value::Text)
}

fn number(value: impl TryInto<u64>) -> Option<Value> {
    value.try_into().ok().map(Value::Number)
}

pub(super) fn evaluate(record: &Record, name: &str, argument: &str) -> Option<Value> {
    let (request, response) = (record.request.as_deref(), record.response.as_ref());
    let either = |find: &dyn Fn(&str) -> Option<String>| text(argument.to_ascii_lowercase().split('?').find_map(find)?);
    let header = |headers: &HeaderMap| either(&|name| joined(headers, name).map(Into::into));
    let grpc_status = || response?.grpc_status;
    match name {
        "REQ" | "REQUEST_HEADER" => either(&|name| request?.header(name).map(Into::into)),
        "REQ_WITHOUT_QUERY" => either(&|name| Some(request?.header(name)?.split('?').next()?.into())),
        "RESP" | "RESPONSE_HEADER" => header(&response?.headers),
        "TRAILER" | "RESPONSE_TRAILER" => header(response?.trailers.as_ref()?),
        "START_TIME" | "START_TIME_LOCAL" => time(record.start_time().try_into().ok()?, argument),
        "EMIT_TIME" | "EMIT_TIME_LOCAL" => time(Timestamp::now(), argument),
        "DURATION" => number(record.start.elapsed().as_millis()),
        "RESPONSE_DURATION" => number((response?.at - record.start).as_millis()),
        "RESPONSE_TX_DURATION" => number(response?.at.elapsed().as_millis()),
        "BYTES_RECEIVED" => number(record.bytes_received()),
        "BYTES_SENT" => number(record.sent),
        "REQUEST_HEADERS_BYTES" => number(size(&request?.headers)),
        "RESPONSE_HEADERS_BYTES" => number(size(&response?.headers)),
        "RESPONSE_TRAILERS_BYTES" => number(response?.trailers.as_ref().map_or(0, size)),
        "PROTOCOL" => text(request?.protocol()),
        "PATH" => text(request?.header("x-envoy-original-path").unwrap_or(request?.target().into())),
        "STREAM_ID" | "UNIQUE_ID" => text(request?.header("x-request-id")?),
        "RESPONSE_CODE" => number(record.status()),
        "GRPC_STATUS" => text(GRPC_STATUSES.split(' ').nth(grpc_status()?.into())?),
        "GRPC_STATUS_NUMBER" => number(grpc_status()?),
        "RESPONSE_FLAGS" => text(record.flags().short()),
        "RESPONSE_FLAGS_LONG" => text(record.flags().long()),
        "RESPONSE_CODE_DETAILS" => text(record.code_details()?),
        "CONNECTION_TERMINATION_DETAILS" if request.is_none() => text(record.trouble.as_ref()?),
        "LOCAL_REPLY_BODY" => text(record.trouble.as_ref()?.reason().body()),
        "TRACE_ID" => text(format_args!("{:032x}", record.span.as_ref()?.trace)),
        "FILTER_STATE" => {
            let (key, field) = argument.split_once(":FIELD:")?;
            text(record.get(&["filter_state", key, field])?)
        }
        "ROUTE_NAME" => text(&record.route()?.name),
        "FILTER_CHAIN_NAME" => text(&record.entry.chain().name),
        "CONNECTION_ID" => number(record.session.id),
        "REQUESTED_SERVER_NAME" => text(record.session.server_name()?),
        "HOSTNAME" => text(rustix::system::uname().nodename().to_string_lossy()),
        "ENVIRONMENT" => text(std::env::var(argument).ok()?),
        _ => match name.split_once('_')? {
            ("DOWNSTREAM", name) => downstream(record, name, argument),
            ("UPSTREAM", name) => upstream(record, name, argument),
            _ => None,
        },
    }
}

const GRPC_STATUSES: &str = "OK Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists \
    PermissionDenied ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable \
    DataLoss Unauthenticated";

fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

fn time(moment: Timestamp, format: &str) -> Option<Value> {
    let format = if format.is_empty() { "%Y-%m-%dT%H:%M:%S.%3fZ" } else { format };
    let format = (1..=9).fold(format.to_owned(), |it, n| it.replace(&format!("%E{n}S"), &format!("%S.%{n}f")));
    text(strtime::format(format, moment).ok()?)
}

fn downstream(record: &Record, name: &str, argument: &str) -> Option<Value> {
    let caller = &record.session.caller;
    let ends = [
        ("REMOTE_", record.remote),
        ("DIRECT_REMOTE_", caller.source),
        ("LOCAL_", caller.destination),
        ("DIRECT_LOCAL_", caller.destination),
    ];
    let of_address = ends.into_iter().find_map(|(end, value)| address(value, name.strip_prefix(end)?));
    of_address.or_else(|| handshake(&record.session.secured.as_ref()?.handshake, name, argument))
}

pub(super) fn upstream_address(record: &Record) -> Option<SocketAddr> {
    match record.member.as_ref()?.place {
        Place::Ip(address) => Some(address),
        Place::Unix(_) => None,
    }
}

fn upstream(record: &Record, name: &str, argument: &str) -> Option<Value> {
    let (place, link) = (record.member.as_ref().map(|member| &member.place), record.link.as_deref());
    let remote = || upstream_address(record);
    match name {
        "CLUSTER" => {
            let spec = &record.upstream.as_ref()?.spec;
            spec.stat_name.as_ref().map_or_else(|| text(&spec.id), text)
        }
        "CLUSTER_RAW" => text(&record.upstream.as_ref()?.spec.id),
        "HOST" | "HOST_NAME" => text(place?),
        "HOST_NAME_WITHOUT_PORT" => text(remote()?.ip()),
        "REQUEST_ATTEMPT_COUNT" => number(record.attempts),
        "CONNECTION_ID" => number(link?.id),
        "TRANSPORT_FAILURE_REASON" => text(record.transport_failure()?),
        _ => (name.strip_prefix("REMOTE_").and_then(|part| address(remote()?, part)))
            .or_else(|| address(link?.local?, name.strip_prefix("LOCAL_")?))
            .or_else(|| handshake(link?.handshake.as_ref()?, name, argument)),
    }
}

fn address(address: SocketAddr, part: &str) -> Option<Value> {
    match part {
        "ADDRESS" => text(address),
        "ADDRESS_WITHOUT_PORT" => text(address.ip()),
        "PORT" => number(address.port()),
        _ => None,
    }
}

fn handshake(handshake: &Handshake, name: &str, argument: &str) -> Option<Value> {
    match name.split_once('_')? {
        ("TLS", "VERSION") => text(handshake.version()),
        ("TLS", "CIPHER") => text(handshake.cipher()?),
        ("PEER", part) => certificate(handshake.peer.as_ref()?, part, argument),
        ("LOCAL", part) => certificate(&handshake.own_certificate()?, part, argument),
        _ => None,
    }
}

fn certificate(certificate: &PeerCertificate, part: &str, argument: &str) -> Option<Value> {
    let list = |names: &[Text]| text(names.join(","));
    let fingerprints =
        |algorithm, count| text(certificate.fingerprints(algorithm).take(count).collect::<Vec<_>>().join(","));
    match part {
        "URI_SAN" => list(&certificate.uris),
        "DNS_SAN" => list(&certificate.dns_names),
        "IP_SAN" => list(&certificate.ips),
        "EMAIL_SAN" => list(&certificate.emails),
        "SUBJECT" => text(&certificate.subject),
        "ISSUER" => text(certificate.issuer()?),
        "SERIAL" => text(certificate.parsed()?.serial.to_str_radix(16)),
        "CERT" => text(certificate.escaped_pem(1)),
        "CERT_V_START" => time(Timestamp::from_second(certificate.validity.0).ok()?, argument),
        "CERT_V_END" => time(Timestamp::from_second(certificate.validity.1).ok()?, argument),
        "FINGERPRINT_256" => fingerprints(&SHA256, 1),
        "FINGERPRINT_1" => fingerprints(&SHA1, 1),
        "CHAIN_FINGERPRINTS_256" => fingerprints(&SHA256, usize::MAX),
        "CHAIN_FINGERPRINTS_1" => fingerprints(&SHA1, usize::MAX),
        _ => None,
    }
}
