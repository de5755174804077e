//! The admin port, which only the pod itself can reach.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::request::Parts;
use http::{Method, Response, StatusCode};
use lateen_model::{Text, evaluate::query_parameter, native::Piece};
use lateen_proxy::{Certificates, tap::MAX_LISTENERS};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::{LogFilter, Native};
use crate::agent::{Agent, status::Page};

const HELP: &str = "\
GET  /config_dump[?name=PREFIX]  what the proxy has loaded, without keys
GET  /logging                    the log filter
POST /logging?level=FILTER       change it, as in level=info,lateen_proxy=debug
GET  /ready                      whether it has its configuration
GET  /stats/prometheus           its metrics
GET  /tap                        a line of JSON for each request that ends, without credentials
";

pub(crate) fn answer(agent: &Agent, native: &Native, request: &Parts) -> (StatusCode, String) {
    let outcome = match (&request.method, request.uri.path()) {
        (&Method::GET, "/" | "/help") => Ok(HELP.into()),
        (&Method::GET, "/config_dump") => dump(agent, native, &parameter(request, "name").unwrap_or_default()),
        (&Method::GET, "/ready") => {
            native.proxy.check_ready().map(|()| "LIVE".into()).map_err(|it| (StatusCode::SERVICE_UNAVAILABLE, it))
        }
        (_, "/logging") => answer_logging(&*native.log_filter, request),
        (_, "/" | "/help" | "/config_dump" | "/ready" | "/stats/prometheus" | "/tap") => {
            Err((StatusCode::METHOD_NOT_ALLOWED, HELP.into()))
        }
        _ => Err((StatusCode::NOT_FOUND, HELP.into())),
    };
    let (status, text) = outcome.map_or_else(|refusal| refusal, |text| (StatusCode::OK, text));
    (status, format!("{}\n", text.trim_end()))
}

fn parameter<'r>(request: &'r Parts, name: &str) -> Option<Cow<'r, str>> {
    let written = query_parameter(request.uri.path_and_query()?.as_str(), name)?;
    Some(percent_encoding::percent_decode_str(written).decode_utf8_lossy())
}

pub(crate) fn answer_logging(filter: &dyn LogFilter, request: &Parts) -> Result<String, (StatusCode, String)> {
    match (&request.method, parameter(request, "level")) {
        (&Method::GET | &Method::POST, None) => Ok(filter.get()),
        (&Method::POST, Some(level)) => {
            filter.set(&level).map(|()| filter.get()).map_err(|error| (StatusCode::BAD_REQUEST, format!("{error:#}")))
        }
        _ => Err((StatusCode::METHOD_NOT_ALLOWED, "change the filter with POST".into())),
    }
}

/// The response lasts until its reader leaves.
pub(crate) fn tap(native: &Native) -> Result<Response<Page>, (StatusCode, String)> {
    let full = || (StatusCode::TOO_MANY_REQUESTS, format!("there are {MAX_LISTENERS} taps already\n"));
    let mut lines = native.proxy.tap().ok_or_else(full)?;
    Ok(Page::written("application/x-ndjson", |page| async move {
        while let Some(line) = tokio::select! { line = lines.recv() => line, () = page.closed() => None } {
            // If it fails, the page is closed.
            let _ = page.send(format!("{}\n", serde_json::to_string(&line).unwrap_or_default()).into()).await;
        }
    }))
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Entry {
    Piece(Piece),
    Own(Value),
}

/// The pieces by their names, and under `bootstrap`, `certificates` and `unloaded` what else the proxy knows.
fn dump(agent: &Agent, native: &Native, prefix: &str) -> Result<String, (StatusCode, String)> {
    let own = [
        ("bootstrap", json!({"node": agent.settings.node, "version": env!("CARGO_PKG_VERSION")})),
        ("certificates", certificates(agent, native)),
        ("unloaded", native.proxy.unloaded().into()),
    ];
    let pieces = native.proxy.pieces().into_iter().map(|(name, piece)| (name, Entry::Piece(piece.redacted())));
    let entries = pieces.chain(own.map(|(name, value)| (name.into(), Entry::Own(value))));
    let entries: BTreeMap<_, _> = entries.filter(|(name, _)| name.starts_with(prefix)).collect();
    serde_json::to_string_pretty(&entries).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// Each in DER, as base64. The workload's own have the names that they have in Envoy.
fn certificates(agent: &Agent, native: &Native) -> Value {
    let own = agent.store.current().into_iter().flat_map(|identity| {
        let roots = identity.roots_pem(&agent.settings);
        let roots = CertificateDer::pem_slice_iter(roots.as_bytes()).flatten().collect();
        [
            ("default".into(), Certificates::Chain(identity.certificate.chain.clone())),
            ("ROOTCA".into(), Certificates::Roots(roots)),
        ]
    });
    let entry = |(name, certificates): (Text, Certificates)| {
        let (kind, all) = match certificates {
            Certificates::Chain(all) => ("chain", all),
            Certificates::Roots(all) => ("roots", all),
        };
        json!({"name": name, kind: all.iter().map(|der| BASE64_STANDARD.encode(der)).collect::<Value>()})
    };
    own.chain(native.proxy.certificates()).map(entry).collect()
}
