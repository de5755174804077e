//! The HTTP connection manager and its filters.

use lateen_model::{ForwardClientCert, HeaderEdits, HttpServer, HttpSettings, PathNormalization, Routes};
use lateen_proto_envoy::envoy::{
    config::{
        core::v3::{
            Http1ProtocolOptions, HttpProtocolOptions,
            http1_protocol_options::{HeaderKeyFormat, header_key_format::HeaderFormat},
        },
        route::v3::RouteConfiguration,
    },
    extensions::{
        filters::{
            http::{cors, fault, grpc_stats, grpc_web, router::v3::Router, set_filter_state},
            network::http_connection_manager::v3::{
                HttpConnectionManager, HttpFilter, LocalReplyConfig, Rds, ResponseMapper,
                http_connection_manager::{
                    ForwardClientCertDetails, PathWithEscapedSlashesAction, RouteSpecifier, ServerHeaderTransformation,
                    SetCurrentClientCertDetails, UpgradeConfig,
                },
                http_filter::ConfigType,
            },
        },
        http::header_formatters::preserve_case::v3::PreserveCaseFormatterConfig,
    },
};
use lateen_xds::ResourceType;
use prost::Name;

use super::{route, telemetry};
use crate::wire::{FOREVER, Needs, ads, any, duration, extension, text};

pub(crate) mod filter_names {
    pub(crate) const MANAGER: &str = "envoy.filters.network.http_connection_manager";
    pub(crate) const CORS: &str = "envoy.filters.http.cors";
    pub(crate) const FAULT: &str = "envoy.filters.http.fault";
    pub(crate) const ROUTER: &str = "envoy.filters.http.router";
    pub(crate) const SET_STATE: &str = "envoy.filters.http.set_filter_state";
}

pub(crate) fn filter(name: &str, config: &impl Name) -> HttpFilter {
    HttpFilter { name: name.into(), config_type: Some(ConfigType::TypedConfig(any(config))), ..Default::default() }
}

pub(crate) fn named_table(name: &str, needs: &mut Needs) -> Option<RouteSpecifier> {
    Some(RouteSpecifier::Rds(Rds {
        config_source: ads(Some(FOREVER)),
        route_config_name: needs.add(ResourceType::Route, name),
    }))
}

pub(super) fn http1_options(preserve_header_case: bool) -> Http1ProtocolOptions {
    let formatter = || extension("preserve_case", &PreserveCaseFormatterConfig::default());
    let format = || HeaderKeyFormat { header_format: Some(HeaderFormat::StatefulFormatter(formatter())) };
    Http1ProtocolOptions { header_key_format: preserve_header_case.then(format), ..Default::default() }
}

pub(super) fn manager(server: &HttpServer, needs: &mut Needs) -> HttpConnectionManager {
    let settings = &*server.settings;
    let details = settings.cert_details;
    let client_cert = match settings.client_cert {
        ForwardClientCert::Remove => ForwardClientCertDetails::Sanitize,
        ForwardClientCert::Forward => ForwardClientCertDetails::ForwardOnly,
        ForwardClientCert::Append => ForwardClientCertDetails::AppendForward,
        ForwardClientCert::Replace => ForwardClientCertDetails::SanitizeSet,
        ForwardClientCert::AlwaysForward => ForwardClientCertDetails::AlwaysForwardOnly,
    };
    let escaped_slashes = match settings.path {
        PathNormalization::DecodeAndMergeSlashes => PathWithEscapedSlashesAction::UnescapeAndForward,
        _ => PathWithEscapedSlashesAction::KeepUnchanged,
    };
    let server_header = match settings.server_name {
        Some(_) => ServerHeaderTransformation::Overwrite,
        None => ServerHeaderTransformation::PassThrough,
    };
    HttpConnectionManager {
        route_specifier: match &server.routes {
            Routes::Table(name) => named_table(name, needs),
            Routes::Fixed { name, host } => Some(RouteSpecifier::RouteConfig(RouteConfiguration {
                virtual_hosts: vec![route::virtual_host(host, needs)],
                ..route::table(name)
            })),
        },
        http_filters: filters(server),
        upgrade_configs: vec![UpgradeConfig { upgrade_type: "websocket".into(), ..Default::default() }],
        normalize_path: Some(settings.path != PathNormalization::None),
        merge_slashes: matches!(
            settings.path,
            PathNormalization::MergeSlashes | PathNormalization::DecodeAndMergeSlashes
        ),
        path_with_escaped_slashes_action: escaped_slashes.into(),
        use_remote_address: Some(settings.trusted_hops.is_some()),
        xff_num_trusted_hops: settings.trusted_hops.unwrap_or(0),
        forward_client_cert_details: client_cert.into(),
        set_current_client_cert_details: (details != Default::default()).then(|| SetCurrentClientCertDetails {
            subject: Some(details.subject),
            uri: details.uri,
            dns: details.dns,
            cert: details.cert,
            chain: details.chain,
            ..Default::default()
        }),
        server_name: text(&settings.server_name),
        server_header_transformation: server_header.into(),
        generate_request_id: Some(settings.request_id),
        append_x_forwarded_port: settings.forwarded_port,
        local_reply_config: settings.invites_retry.then(retry_invitation),
        proxy_100_continue: true,
        stream_idle_timeout: duration(FOREVER),
        common_http_protocol_options: (settings.idle_timeout)
            .map(|timeout| HttpProtocolOptions { idle_timeout: duration(timeout), ..Default::default() }),
        http_protocol_options: Some(Http1ProtocolOptions {
            accept_http_10: settings.accept_http_10,
            allow_absolute_url: server.forward_proxy.then_some(true),
            ..http1_options(settings.preserve_header_case)
        }),
        ..Default::default()
    }
}

fn retry_invitation() -> LocalReplyConfig {
    let (name, value) = HttpSettings::RETRY_INVITATION;
    let headers_to_add =
        route::additions(&HeaderEdits { set: vec![(name.into(), value.into())], ..Default::default() });
    let mapper = ResponseMapper { filter: Some(telemetry::flagged(&["UF"])), headers_to_add, ..Default::default() };
    LocalReplyConfig { mappers: vec![mapper], ..Default::default() }
}

/// Every filter that a route may configure is always there, so that editing a route never drains a listener.
fn filters(server: &HttpServer) -> Vec<HttpFilter> {
    let grpc_stats = grpc_stats::v3::FilterConfig {
        emit_filter_state: true,
        per_method_stat_specifier: Some(grpc_stats::v3::filter_config::PerMethodStatSpecifier::StatsForAllMethods(
            false,
        )),
        ..Default::default()
    };
    let outbound = matches!(server.routes, Routes::Table(_));
    let filters = [
        server.grpc_web.then(|| filter("envoy.filters.http.grpc_web", &grpc_web::v3::GrpcWeb::default())),
        Some(filter("envoy.filters.http.grpc_stats", &grpc_stats)),
        outbound.then(|| filter(filter_names::SET_STATE, &set_filter_state::v3::Config::default())),
        Some(filter(filter_names::FAULT, &fault::v3::HttpFault::default())),
        Some(filter(filter_names::CORS, &cors::v3::Cors::default())),
        Some(filter(
            filter_names::ROUTER,
            &Router { suppress_envoy_headers: !server.settings.debug_headers, ..Default::default() },
        )),
    ];
    filters.into_iter().flatten().collect()
}
