//! The external authorizer that a `CUSTOM` policy names.

use std::time::Duration;

use lateen_api::mesh::{GrpcAuthorizer, HttpAuthorizer};
use lateen_model::{
    Text,
    access::{Authorizer, CheckedBody, HttpCheck, Pattern},
};
use smol_str::format_smolstr;

use crate::{Cx, Slot, registry::provider_slot, store};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The provider of this name with its upstream, or why it cannot be asked.
pub(crate) fn authorizer(cx: &Cx, name: &Text) -> Result<(Authorizer, Slot), Text> {
    let mesh = store::mesh(cx);
    let provider = mesh.spec.extension_providers.iter().find(|provider| provider.name == *name);
    let (settings, http) = match provider.map(|it| (&it.envoy_ext_authz_http, &it.envoy_ext_authz_grpc)) {
        Some((Some(http), _)) => (common_settings(http), Some(check(http))),
        Some((_, Some(grpc))) => (grpc.clone(), None),
        _ => return Err(format_smolstr!("the mesh's `extensionProviders` have no authorizer `{name}`")),
    };
    let (host, slot) = cx.get(provider_slot, &(settings.service.clone(), settings.port))?;
    let authorizer = Authorizer {
        name: name.clone(),
        upstream: slot.id(),
        host,
        http,
        timeout: settings.timeout.unwrap_or(DEFAULT_TIMEOUT),
        status_on_error: (!settings.fail_open).then_some(settings.status_on_error.unwrap_or(403)),
        body: settings.include_request_body_in_check.map(|body| CheckedBody {
            max_bytes: body.max_request_bytes,
            truncate: body.allow_partial_message,
            as_bytes: body.pack_as_bytes,
        }),
        reroute: settings.clear_route_cache,
    };
    Ok((authorizer, slot))
}

fn common_settings(http: &HttpAuthorizer) -> GrpcAuthorizer {
    let HttpAuthorizer {
        service,
        port,
        timeout,
        fail_open,
        clear_route_cache,
        status_on_error,
        include_request_body_in_check,
        ..
    } = http.clone();
    GrpcAuthorizer {
        service,
        port,
        timeout,
        fail_open,
        clear_route_cache,
        status_on_error,
        include_request_body_in_check,
    }
}

fn check(http: &HttpAuthorizer) -> HttpCheck {
    let patterns = |names: &[Text]| names.iter().map(|name| Pattern::parse(name)).collect();
    let sent = if http.include_request_headers_in_check.is_empty() {
        &http.include_headers_in_check
    } else {
        &http.include_request_headers_in_check
    };
    HttpCheck {
        path_prefix: http.path_prefix.clone(),
        sent_headers: patterns(sent),
        added_headers: http.include_additional_headers_in_check.clone().into_iter().collect(),
        to_upstream: patterns(&http.headers_to_upstream_on_allow),
        to_caller_if_allowed: patterns(&http.headers_to_downstream_on_allow),
        to_caller_if_denied: patterns(&http.headers_to_downstream_on_deny),
    }
}
