//! An authorizer that speaks Envoy's `Authorization` service.

use std::{collections::BTreeMap, net::SocketAddr, time::SystemTime};

use ::http::{HeaderMap, HeaderName, HeaderValue, header};
use bytes::Bytes;
use lateen_model::evaluate::Request as _;
use lateen_proto::{
    envoy::config::core::v3::{Address, SocketAddress, address, socket_address::PortSpecifier},
    ext_authz::{
        self, AppendAction, AttributeContext, CheckRequest, CheckResponse, HeaderValueOption, HttpRequest,
        HttpResponse, Peer,
    },
};
use prost::Message;

use super::authorizer::{Decision, PARTIAL_BODY, Question};
use crate::{
    http::{Head, grpc, is_framing},
    record::{Reason, Trouble},
    tls::PeerCertificate,
};

fn unusable(cause: impl std::fmt::Display) -> Trouble {
    Trouble::from(Reason::BadResponse).because(cause)
}

/// Without a request, it asks about the connection.
pub(super) async fn ask(question: &Question<'_>, request: Option<(&Head, SocketAddr)>) -> Result<Decision, Trouble> {
    let asked = CheckRequest { attributes: Some(attributes(question, request)) };
    let (call, body) = grpc::call(&question.authorizer.host, ext_authz::CHECK, &asked)?;
    let (answer, trailers) = question.send(&call, body).await?;
    grpc::check_status(answer.headers(), &trailers)?;
    let message = answer.body().get(grpc::MESSAGE_PREFIX..).ok_or_else(|| unusable("no message"))?;
    let answer = CheckResponse::decode(message).map_err(unusable)?;
    match (answer.status.is_none_or(|status| status.code == 0), answer.http_response) {
        (_, Some(HttpResponse::Error(_))) => Err(unusable("it could not decide")),
        (true, Some(HttpResponse::Ok(changes))) => {
            let Some((head, _)) = request else { return Ok(Decision::Allowed(None, HeaderMap::new())) };
            let (mut changed, mut to_caller) = (Box::new(head.clone()), HeaderMap::new());
            write(&changes.headers, &mut changed.headers)?;
            write(&changes.response_headers_to_add, &mut to_caller)?;
            for name in &changes.headers_to_remove {
                changed.headers.remove(name);
            }
            let (set, removed) = (&changes.query_parameters_to_set, &changes.query_parameters_to_remove);
            let is_gone = |key: &str| removed.iter().chain(set.iter().map(|it| &it.key)).any(|name| name == key);
            changed.edit_query(is_gone, set.iter().map(|it| format!("{}={}", it.key, it.value)))?;
            Ok(Decision::Allowed(Some(changed), to_caller))
        }
        (true, _) => Ok(Decision::Allowed(None, HeaderMap::new())),
        (false, Some(HttpResponse::Denied(denial))) => {
            let status = denial.status.and_then(|it| u16::try_from(it.code).ok()).filter(|status| *status > 0);
            let mut refusal = question.refusal().with_status(status.unwrap_or(403)).with_body(denial.body);
            write(&denial.headers, refusal.response.headers_mut()).ok();
            Ok(Decision::Refused(refusal))
        }
        (false, _) => Ok(Decision::Refused(question.refusal())),
    }
}

/// In this service a header replaces the request's own unless it says otherwise.
fn write(options: &[HeaderValueOption], into: &mut HeaderMap) -> Result<(), Trouble> {
    for (option, header) in options.iter().filter_map(|option| Some((option, option.header.as_ref()?))) {
        if header.key.starts_with(':') {
            continue;
        }
        let name = HeaderName::try_from(&header.key).map_err(unusable)?;
        let value = if header.value.is_empty() { &header.raw_value } else { header.value.as_bytes() };
        let value = HeaderValue::from_bytes(value).map_err(unusable)?;
        match (option.append, option.append_action(), into.contains_key(&name)) {
            _ if is_framing(&name) => {}
            (Some(true), ..) => drop(into.append(name, value)),
            (None, AppendAction::AddIfAbsent, true) | (None, AppendAction::OverwriteIfExists, false) => {}
            _ if name == header::SET_COOKIE => drop(into.append(name, value)),
            _ => drop(into.insert(name, value)),
        }
    }
    Ok(())
}

fn attributes(question: &Question, request: Option<(&Head, SocketAddr)>) -> AttributeContext {
    let (session, caller) = (question.session, &question.session.caller);
    let own = session.secured.as_ref().and_then(|secured| secured.handshake.own_certificate());
    AttributeContext {
        source: Some(peer(request.map_or(caller.remote, |(_, remote)| remote), session.peer())),
        destination: Some(peer(caller.destination, own.as_ref())),
        request: request.map(|(head, _)| ext_authz::Request {
            time: Some(SystemTime::now().into()),
            http: Some(describe(question, head)),
        }),
    }
}

fn peer(address: SocketAddr, certificate: Option<&PeerCertificate>) -> Peer {
    let port_specifier = Some(PortSpecifier::PortValue(address.port().into()));
    let socket = SocketAddress { address: address.ip().to_string(), port_specifier, ..Default::default() };
    Peer {
        address: Some(Address { address: Some(address::Address::SocketAddress(socket)) }),
        principal: certificate.map(PeerCertificate::name).unwrap_or_default().into(),
        ..Peer::default()
    }
}

fn describe(question: &Question, head: &Head) -> HttpRequest {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in head.fields().filter(|(name, _)| *name != PARTIAL_BODY) {
        headers.entry(name.into()).and_modify(|list| *list = format!("{list},{value}")).or_insert_with(|| value.into());
    }
    headers.extend(question.body.as_ref().map(|(_, is_whole)| (PARTIAL_BODY.into(), (!is_whole).to_string())));
    let body = question.body.as_ref().map_or(Bytes::new(), |(body, _)| body.clone());
    let as_bytes = question.authorizer.body.is_some_and(|body| body.as_bytes);
    HttpRequest {
        id: head.header("x-request-id").unwrap_or_default().into(),
        method: head.method.to_string(),
        path: head.target.to_string(),
        host: head.authority.to_string(),
        scheme: head.scheme.to_string(),
        size: head.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(-1),
        protocol: head.protocol().into(),
        body: if as_bytes { String::new() } else { String::from_utf8_lossy(&body).into() },
        raw_body: if as_bytes { body.into() } else { Vec::new() },
        headers,
    }
}
