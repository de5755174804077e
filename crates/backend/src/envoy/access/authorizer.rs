//! External authorizers.

use lateen_model::access::{Authorizer, HttpCheck, Pattern};
use lateen_proto_envoy::envoy::{
    config::core::v3::{ApiVersion, GrpcService, HeaderValue, HttpUri, grpc_service, http_uri::HttpUpstreamType},
    extensions::filters::{
        http::ext_authz::v3::{
            self as http, AuthorizationRequest, AuthorizationResponse, BufferSettings, HttpService, ext_authz::Services,
        },
        network::ext_authz::v3 as network,
    },
    r#type::{
        matcher::v3::{ListStringMatcher, MetadataMatcher},
        v3::HttpStatus,
    },
};
use lateen_xds::ResourceType;

use super::{
    rbac::text_matcher,
    tokens::{is_present, metadata_matcher},
};
use crate::wire::{Needs, duration};

/// Holds when the RBAC filter before the authorizer has noted a matching rule.
pub(super) fn noted(filter: &str, prefix: &str) -> Option<MetadataMatcher> {
    Some(metadata_matcher(filter, [format!("{prefix}shadow_effective_policy_id").as_str()], is_present()))
}

pub(super) fn http(
    authorizer: &Authorizer,
    filter_enabled_metadata: Option<MetadataMatcher>,
    needs: &mut Needs,
) -> http::ExtAuthz {
    http::ExtAuthz {
        services: Some(match &authorizer.http {
            Some(check) => Services::HttpService(http_service(authorizer, check, needs)),
            None => Services::GrpcService(grpc_service(authorizer, needs)),
        }),
        transport_api_version: ApiVersion::V3.into(),
        failure_mode_allow: authorizer.status_on_error.is_none(),
        status_on_error: authorizer.status_on_error.map(|status| HttpStatus { code: status.into() }),
        with_request_body: authorizer.body.map(|body| BufferSettings {
            max_request_bytes: body.max_bytes,
            allow_partial_message: body.truncate,
            pack_as_bytes: body.as_bytes,
        }),
        allowed_headers: authorizer.http.as_ref().and_then(|check| header_names(&check.sent_headers)),
        clear_route_cache: authorizer.reroute,
        filter_enabled_metadata,
        ..Default::default()
    }
}

pub(super) fn tcp(
    authorizer: &Authorizer,
    filter_enabled_metadata: Option<MetadataMatcher>,
    needs: &mut Needs,
) -> network::ExtAuthz {
    network::ExtAuthz {
        stat_prefix: "tcp.".into(),
        grpc_service: Some(grpc_service(authorizer, needs)),
        transport_api_version: ApiVersion::V3.into(),
        failure_mode_allow: authorizer.status_on_error.is_none(),
        filter_enabled_metadata,
        ..Default::default()
    }
}

fn grpc_service(authorizer: &Authorizer, needs: &mut Needs) -> GrpcService {
    let cluster_name = needs.add(ResourceType::Cluster, &authorizer.upstream);
    let target = grpc_service::EnvoyGrpc { cluster_name, authority: authorizer.host.to_string(), ..Default::default() };
    GrpcService {
        target_specifier: Some(grpc_service::TargetSpecifier::EnvoyGrpc(target)),
        timeout: duration(authorizer.timeout),
        ..Default::default()
    }
}

fn http_service(authorizer: &Authorizer, check: &HttpCheck, needs: &mut Needs) -> HttpService {
    let added = check.added_headers.iter().map(|(key, value)| HeaderValue {
        key: key.to_string(),
        value: value.to_string(),
        ..Default::default()
    });
    HttpService {
        server_uri: Some(HttpUri {
            uri: format!("http://{}", authorizer.host),
            timeout: duration(authorizer.timeout),
            http_upstream_type: Some(HttpUpstreamType::Cluster(needs.add(ResourceType::Cluster, &authorizer.upstream))),
        }),
        path_prefix: check.path_prefix.to_string(),
        authorization_request: Some(AuthorizationRequest { headers_to_add: added.collect(), ..Default::default() }),
        authorization_response: Some(AuthorizationResponse {
            allowed_upstream_headers: header_names(&check.to_upstream),
            allowed_client_headers: header_names(&check.to_caller_if_denied),
            allowed_client_headers_on_success: header_names(&check.to_caller_if_allowed),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn header_names(names: &[Pattern]) -> Option<ListStringMatcher> {
    (!names.is_empty())
        .then(|| ListStringMatcher { patterns: names.iter().map(|name| text_matcher(name, true)).collect() })
}
