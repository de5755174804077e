//! Tracers.

use std::time::Duration;

use lateen_model::{
    HeaderEdits, Text,
    telemetry::{Collector, Exporter, SpanTag, Tracing},
};
use lateen_proto_envoy::envoy::{
    config::{
        core::v3::{
            GrpcService, HeaderValue, HttpService, HttpUri,
            grpc_service::{EnvoyGrpc, TargetSpecifier},
            http_uri::HttpUpstreamType,
        },
        trace::v3::{
            OpenTelemetryConfig, ZipkinConfig,
            tracing::{Http as Provider, http::ConfigType},
            zipkin_config::{CollectorEndpointVersion, TraceContextOption},
        },
    },
    extensions::{
        filters::network::http_connection_manager::v3::{
            HttpConnectionManager, RequestIdExtension, http_connection_manager,
        },
        request_id::uuid::v3::UuidRequestIdConfig,
        tracers::opentelemetry::resource_detectors::v3::EnvironmentResourceDetectorConfig,
    },
    r#type::tracing::v3::{CustomTag, custom_tag},
};
use lateen_xds::ResourceType;

use crate::{
    envoy::route,
    wire::{Needs, any, duration, extension, percent},
};

pub(super) fn apply(manager: &mut HttpConnectionManager, tracing: &Tracing, needs: &mut Needs) {
    manager.tracing = Some(http_connection_manager::Tracing {
        provider: Some(provider(tracing, needs)),
        random_sampling: percent(tracing.sampling.as_percent()),
        max_path_tag_length: Some(tracing.max_path_length),
        custom_tags: tracing.tags.iter().map(tag).collect(),
        spawn_upstream_span: Some(tracing.upstream_span),
        no_context_propagation: !tracing.propagate,
        ..Default::default()
    });
    let ids = UuidRequestIdConfig { use_request_id_for_trace_sampling: Some(false), ..Default::default() };
    manager.request_id_extension =
        (!tracing.sample_by_request_id).then(|| RequestIdExtension { typed_config: Some(any(&ids)) });
}

fn provider(Tracing { collector, exporter, service_name, .. }: &Tracing, needs: &mut Needs) -> Provider {
    let otlp = |environment: &bool, config| {
        let detector = "envoy.tracers.opentelemetry.resource_detectors.environment";
        let detector = environment.then(|| extension(detector, &EnvironmentResourceDetectorConfig {}));
        let (service_name, resource_detectors) = (service_name.to_string(), Vec::from_iter(detector));
        ("envoy.tracers.opentelemetry", any(&OpenTelemetryConfig { service_name, resource_detectors, ..config }))
    };
    let (name, config) = match exporter {
        Exporter::OtlpGrpc { environment } => {
            let grpc_service = Some(grpc_service(collector, Some(collector.timeout), needs));
            otlp(environment, OpenTelemetryConfig { grpc_service, ..Default::default() })
        }
        Exporter::OtlpHttp { path, environment } => {
            let http_service = Some(http_service(collector, path, needs));
            otlp(environment, OpenTelemetryConfig { http_service, ..Default::default() })
        }
        Exporter::Zipkin { path, short_ids, w3c } => {
            let context = if *w3c { TraceContextOption::UseB3WithW3cPropagation } else { TraceContextOption::UseB3 };
            let zipkin = ZipkinConfig {
                collector_service: Some(http_service(collector, path, needs)),
                collector_endpoint_version: CollectorEndpointVersion::HttpJson.into(),
                trace_id_128bit: !short_ids,
                shared_span_context: Some(false),
                trace_context_option: context.into(),
                ..Default::default()
            };
            ("envoy.tracers.zipkin", any(&zipkin))
        }
    };
    Provider { name: name.into(), config_type: Some(ConfigType::TypedConfig(config)) }
}

/// Envoy reads the values as formats.
fn headers(collector: &Collector) -> HeaderEdits {
    let set = collector.headers.iter().map(|(name, value)| (name.clone(), value.replace('%', "%%").into()));
    HeaderEdits { set: set.collect(), ..Default::default() }
}

fn http_service(collector: &Collector, path: &str, needs: &mut Needs) -> HttpService {
    let http_uri = Some(HttpUri {
        uri: format!("http://{}{path}", collector.host),
        timeout: duration(collector.timeout),
        http_upstream_type: Some(HttpUpstreamType::Cluster(needs.add(ResourceType::Cluster, &collector.upstream))),
    });
    HttpService { http_uri, request_headers_to_add: route::additions(&headers(collector)), ..Default::default() }
}

pub(super) fn grpc_service(collector: &Collector, timeout: Option<Duration>, needs: &mut Needs) -> GrpcService {
    let cluster_name = needs.add(ResourceType::Cluster, &collector.upstream);
    let target = EnvoyGrpc { cluster_name, authority: collector.host.to_string(), ..Default::default() };
    let initial_metadata: Vec<HeaderValue> =
        route::additions(&headers(collector)).into_iter().filter_map(|option| option.header).collect();
    GrpcService {
        target_specifier: Some(TargetSpecifier::EnvoyGrpc(target)),
        timeout: timeout.and_then(duration),
        initial_metadata,
        ..Default::default()
    }
}

fn tag((name, tag): &(Text, SpanTag)) -> CustomTag {
    use custom_tag::{Environment, Header, Literal, Type};
    let kind = match tag {
        SpanTag::Literal(value) => Type::Literal(Literal { value: value.to_string() }),
        SpanTag::Environment { name, default } => {
            Type::Environment(Environment { name: name.to_string(), default_value: default.to_string() })
        }
        SpanTag::Header { name, default } => {
            Type::RequestHeader(Header { name: name.to_string(), default_value: default.to_string() })
        }
        SpanTag::Format(format) => Type::Value(format.to_string()),
    };
    CustomTag { tag: name.to_string(), r#type: Some(kind) }
}
