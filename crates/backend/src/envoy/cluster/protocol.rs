//! The HTTP that a cluster speaks.

use lateen_model::{HttpVersion, Upstream};
use lateen_proto_envoy::envoy::{
    config::{
        common::matcher::v3::{HttpHeadersMatch, MatchPredicate, match_predicate::Rule},
        core::v3::{self as core, Http2ProtocolOptions, KeepaliveSettings, UpstreamHttpProtocolOptions},
        route::v3::{HeaderMatcher, header_matcher::HeaderMatchSpecifier},
    },
    extensions::upstreams::http::v3::{
        HttpProtocolOptions,
        http_protocol_options::{
            ExplicitHttpConfig, OutlierDetection, UpstreamProtocolOptions, UseDownstreamHttpConfig,
            explicit_http_config::ProtocolConfig,
        },
    },
    r#type::matcher::v3::string_matcher::MatchPattern,
};
use prost::Name;
use prost_types::Any;

use crate::{
    envoy::http::http1_options,
    wire::{any, duration, pattern, regex},
};

/// `None` for plain HTTP/1.1, which is what Envoy does by itself.
pub(super) fn options(upstream: &Upstream) -> Option<(String, Any)> {
    let pool = &upstream.pool;
    let http1 = http1_options(upstream.preserve_header_case);
    let http2 = Http2ProtocolOptions {
        max_concurrent_streams: pool.max_streams,
        connection_keepalive: pool.pings.map(|(interval, timeout)| KeepaliveSettings {
            interval: interval.and_then(duration),
            timeout: duration(timeout),
            ..Default::default()
        }),
        ..Default::default()
    };
    let explicit = |config| {
        Some(UpstreamProtocolOptions::ExplicitHttpConfig(ExplicitHttpConfig { protocol_config: Some(config) }))
    };
    let plain = HttpProtocolOptions {
        upstream_protocol_options: explicit(ProtocolConfig::HttpProtocolOptions(Default::default())),
        ..Default::default()
    };
    let common = core::HttpProtocolOptions {
        idle_timeout: pool.http_idle_timeout.and_then(duration),
        max_connection_duration: pool.max_connection_age.and_then(duration),
        max_requests_per_connection: pool.max_requests_per_connection,
        ..Default::default()
    };
    let by_host =
        upstream.tls.client().filter(|tls| tls.server_name.is_none()).map(|tls| UpstreamHttpProtocolOptions {
            auto_sni: true,
            auto_san_validation: tls.verify_requested_host,
            ..Default::default()
        });
    let options = HttpProtocolOptions {
        upstream_protocol_options: match upstream.http {
            HttpVersion::Http1 => explicit(ProtocolConfig::HttpProtocolOptions(http1)),
            HttpVersion::Http2 => explicit(ProtocolConfig::Http2ProtocolOptions(http2)),
            HttpVersion::SameAsCaller => {
                Some(UpstreamProtocolOptions::UseDownstreamProtocolConfig(UseDownstreamHttpConfig {
                    http_protocol_options: Some(http1),
                    http2_protocol_options: Some(http2),
                    http3_protocol_options: None,
                }))
            }
        },
        common_http_protocol_options: Some(common).filter(|common| *common != Default::default()),
        upstream_http_protocol_options: by_host,
        outlier_detection: upstream.outliers.as_ref().and_then(|outliers| error_statuses(&outliers.error_statuses)),
        ..Default::default()
    };
    (options != plain).then(|| (HttpProtocolOptions::full_name(), any(&options)))
}

fn error_statuses(statuses: &[u16]) -> Option<OutlierDetection> {
    let listed = statuses.iter().map(u16::to_string).reduce(|list, status| format!("{list}|{status}"))?;
    let status = HeaderMatcher {
        name: ":status".into(),
        header_match_specifier: Some(HeaderMatchSpecifier::StringMatch(pattern(MatchPattern::SafeRegex(regex(
            &listed,
        ))))),
        ..Default::default()
    };
    let rule = Some(Rule::HttpResponseHeadersMatch(HttpHeadersMatch { headers: vec![status] }));
    Some(OutlierDetection { error_matcher: Some(MatchPredicate { rule }) })
}
