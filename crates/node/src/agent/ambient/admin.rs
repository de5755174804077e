//! The node proxy's admin port and metrics.

use http::request::Parts;
use http::{Method, Response, StatusCode};
use serde_json::{Value, json};

use super::Ambient;
use crate::agent::native::answer_logging;
use crate::agent::status::{Page, metrics_page};

const HELP: &str = "\
GET  /config_dump           the workloads, services, policies, pods and certificates, without keys
GET  /logging               the log filter
POST /logging?level=FILTER  change it, as in level=info,access=warn
";

pub(in crate::agent) fn metrics(ambient: &Ambient) -> Response<Page> {
    metrics_page(ambient.proxy.metrics())
}

pub(in crate::agent) fn answer(ambient: &Ambient, request: &Parts) -> (StatusCode, String) {
    let outcome = match (&request.method, request.uri.path()) {
        (&Method::GET, "/" | "/help") => Ok(HELP.into()),
        (&Method::GET, "/config_dump") => Ok(dump(ambient).to_string()),
        (_, "/logging") => answer_logging(&*ambient.log_filter, request),
        _ => Err((StatusCode::NOT_FOUND, HELP.into())),
    };
    outcome.map_or_else(|refusal| refusal, |text| (StatusCode::OK, text))
}

fn dump(ambient: &Ambient) -> Value {
    let certificates = ambient.accounts.certificates().into_iter().map(|((namespace, account), certificate)| {
        let domain = certificate.as_ref().and_then(|it| it.trust_domain()).unwrap_or_default();
        let chain =
            certificate.iter().map(|it| json!({"pem": it.chain_pem, "expirationTime": it.expiry_time().to_string()}));
        json!({
            "identity": format!("spiffe://{domain}/ns/{namespace}/sa/{account}"),
            "state": if certificate.is_some() { "Available" } else { "Initializing" },
            "certChain": chain.collect::<Value>(),
        })
    });
    let mut dump = ambient.proxy.dump();
    dump["certificates"] = certificates.collect();
    dump["version"] = json!({"version": env!("CARGO_PKG_VERSION")});
    dump
}
