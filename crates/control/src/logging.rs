//! The log's scopes, whose levels can change while the process runs.

use std::sync::OnceLock;

use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use lateen_console::debug::{Level, SCOPES, Scope};
use lateen_web::{JSON, Response, TEXT, response};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Registry, filter::Targets, reload};

const MAX_BODY_BYTES: usize = 4096;

/// Each one's name, the modules that it covers, and what they are about.
const KNOWN: [(&str, &str, &str); 7] = [
    ("ads", "lateen_xds", "Proxies' connections and streams"),
    ("ca", "lateen_ca", "Certificates, and token issuers' keys"),
    ("default", "", "Everything else, with the libraries"),
    ("files", "lateen_files", "Reading and watching manifests"),
    ("kube", "lateen_kube", "Watches, Leases and status"),
    ("model", "lateen_control", "Compiling, findings, and proxies' admission"),
    ("webhook", "lateen_control::webhook", "Validation and injection"),
];

/// A process has one log.
static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// The filter for the process's log. It starts as `LATEEN_LOG` says, or else at `default`.
pub fn log_filter(default: LevelFilter) -> reload::Layer<Targets, Registry> {
    let asked = std::env::var("LATEEN_LOG").ok().filter(|text| !text.is_empty()).and_then(|text| text.parse().ok());
    let (filter, handle) = reload::Layer::new(pinned(asked.unwrap_or_else(|| Targets::new().with_default(default))));
    drop(FILTER.set(handle));
    filter
}

/// Gives each scope a level of its own, so that it does not follow a change to a wider one.
fn pinned(targets: Targets) -> Targets {
    let levels = KNOWN.map(|(_, modules, _)| (modules, level_of(&targets, modules)));
    levels.into_iter().fold(targets, |targets, (modules, level)| with_level(targets, modules, level))
}

fn level_of(targets: &Targets, modules: &str) -> LevelFilter {
    let covering = targets.iter().filter(|(prefix, _)| modules.starts_with(prefix));
    let closest = covering.max_by_key(|(prefix, _)| prefix.len()).map(|(_, level)| level);
    closest.or(targets.default_level()).unwrap_or(LevelFilter::OFF)
}

fn with_level(targets: Targets, modules: &str, level: LevelFilter) -> Targets {
    if modules.is_empty() { targets.with_default(level) } else { targets.with_target(modules, level) }
}

fn filter_of(level: Level) -> LevelFilter {
    [LevelFilter::OFF, LevelFilter::ERROR, LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG][level as usize]
}

fn scope(targets: &Targets, (name, modules, description): (&str, &str, &str)) -> Scope {
    let filter = level_of(targets, modules);
    let output_level = Level::ALL.into_iter().find(|level| filter_of(*level) == filter).unwrap_or(Level::Debug);
    Scope { name: name.into(), description: description.into(), output_level, stack_trace_level: Level::None }
}

/// `GET /scopej`, and `GET` or `PUT /scopej/NAME`, as in Istio's ControlZ.
pub(crate) async fn answer(request: Request<Incoming>) -> Response {
    let Some((handle, targets)) = FILTER.get().and_then(|handle| Some((handle, handle.clone_current()?))) else {
        return response(StatusCode::NOT_IMPLEMENTED, TEXT, "this process's log cannot be changed\n");
    };
    let (head, body) = request.into_parts();
    let name = head.uri.path().trim_start_matches(SCOPES).trim_matches('/');
    let json = |json: serde_json::Result<_>| response(StatusCode::OK, JSON, json.unwrap_or_else(|_| Vec::new()));
    match (head.method, KNOWN.into_iter().find(|(known, ..)| *known == name)) {
        (Method::GET, _) if name.is_empty() => json(serde_json::to_vec(&KNOWN.map(|known| scope(&targets, known)))),
        (_, None) => response(StatusCode::BAD_REQUEST, TEXT, format!("there is no scope {name:?}\n")),
        (Method::GET, Some(known)) => json(serde_json::to_vec(&scope(&targets, known))),
        (Method::PUT, Some((_, modules, _))) => {
            let body = Limited::new(body, MAX_BODY_BYTES).collect().await.unwrap_or_default().to_bytes();
            match serde_json::from_slice(&body) {
                Ok(Scope { output_level, .. }) => {
                    drop(handle.modify(|it| *it = with_level(std::mem::take(it), modules, filter_of(output_level))));
                    response(StatusCode::ACCEPTED, TEXT, "")
                }
                Err(error) => response(StatusCode::BAD_REQUEST, TEXT, format!("cannot read the scope: {error}\n")),
            }
        }
        _ => response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "use GET or PUT\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_changes_alone() {
        let targets = pinned("warn,lateen_control=info,lateen_xds=trace".parse().unwrap());
        let targets = with_level(with_level(targets, "", LevelFilter::OFF), "lateen_control", LevelFilter::ERROR);
        let levels = KNOWN.map(|known| scope(&targets, known).output_level.name());
        assert_eq!(levels, ["debug", "warn", "none", "warn", "warn", "error", "info"]);
        assert!(targets.would_enable("lateen_control::webhook::inject", &tracing::Level::INFO));
        assert!(!targets.would_enable("lateen_control::driver", &tracing::Level::WARN));
    }
}
