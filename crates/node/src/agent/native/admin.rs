//! The admin port, which only the pod itself can reach.

use http::request::Parts;
use http::{Method, Response, StatusCode};
use lateen_model::evaluate::query_parameter;
use lateen_proxy::tap::MAX_LISTENERS;

use super::Native;
use crate::agent::status::Page;

const HELP: &str = "\
GET  /config_dump[?name=PREFIX]  what the proxy has loaded, without keys
GET  /logging                    the log filter
POST /logging?level=FILTER       change it, as in level=info,lateen_proxy=debug
GET  /ready                      whether it has its configuration
GET  /stats/prometheus           its metrics
GET  /tap                        a line of JSON for each request that ends, without credentials
";

pub(crate) fn answer(native: &Native, request: &Parts) -> (StatusCode, String) {
    let target = request.uri.path_and_query().map_or("/", |target| target.as_str());
    let parameter =
        |name| query_parameter(target, name).map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
    let outcome = match (&request.method, request.uri.path(), parameter("level")) {
        (&Method::GET, "/" | "/help", _) => Ok(HELP.into()),
        (&Method::GET, "/config_dump", _) => dump(native, &parameter("name").unwrap_or_default()),
        (&Method::GET, "/ready", _) => {
            native.proxy.check_ready().map(|()| "LIVE".into()).map_err(|it| (StatusCode::SERVICE_UNAVAILABLE, it))
        }
        (&Method::GET | &Method::POST, "/logging", None) => Ok(native.log_filter.get()),
        (&Method::POST, "/logging", Some(level)) => {
            let changed = native.log_filter.set(&level).map(|()| native.log_filter.get());
            changed.map_err(|error| (StatusCode::BAD_REQUEST, format!("{error:#}")))
        }
        (_, "/" | "/help" | "/config_dump" | "/ready" | "/logging" | "/stats/prometheus" | "/tap", _) => {
            Err((StatusCode::METHOD_NOT_ALLOWED, HELP.into()))
        }
        _ => Err((StatusCode::NOT_FOUND, HELP.into())),
    };
    let (status, text) = outcome.map_or_else(|refusal| refusal, |text| (StatusCode::OK, text));
    (status, format!("{}\n", text.trim_end()))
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

fn dump(native: &Native, prefix: &str) -> Result<String, (StatusCode, String)> {
    let pieces = native.proxy.pieces().into_iter().filter(|(name, _)| name.starts_with(prefix));
    let pieces: std::collections::BTreeMap<_, _> = pieces.map(|(name, piece)| (name, piece.redacted())).collect();
    serde_json::to_string_pretty(&pieces).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
