//! The standard metrics on Envoy's own releases, by its `stats` access logger.
//!
//! A proxy's own labels come from variables that the agent sets, so that all workloads share their listeners. An
//! endpoint's come from its metadata, and a caller's from the header that it sends. What is unknown is left empty, and
//! the agent's bootstrap words it.

use std::collections::BTreeMap;

use lateen_cel::Program;
use lateen_model::{
    Chain, Direction, HeaderEdits, Upstream,
    telemetry::{Metric, Metrics, Workload},
};
use lateen_proto_envoy::envoy::{
    config::{
        accesslog::v3::{AccessLog, AccessLogFilter},
        common::mutation_rules::v3::{HeaderMutation as Mutation, header_mutation::Action},
    },
    data::accesslog::v3::AccessLogType,
    extensions::{
        access_loggers::stats::v3::{
            Config,
            config::{Counter, Histogram, Stat, Tag, histogram::Unit},
        },
        filters::{
            common::set_filter_state::v3::{FilterStateValue, filter_state_value},
            http::{
                header_mutation::v3::{HeaderMutation, Mutations},
                lua::v3::Lua,
                set_filter_state,
            },
            network::http_connection_manager::v3::HttpFilter,
        },
    },
    r#type::v3::Scope,
};
use prost_types::{Value, value::Kind};

use super::{PEER_HEADERS, is_mutual, is_outside, logs};
use crate::{
    envoy::{http, route},
    wire::{fields, inline},
};

pub(super) const EXTENSIONS: [&str; 3] = [LOGGER, "envoy.filters.http.header_mutation", "envoy.filters.http.lua"];
/// The oldest release that this is known to work with.
pub(super) const VERSION: (u32, u32) = (1, 40);
const LOGGER: &str = "envoy.access_loggers.stats";
/// Of counters, and of histograms.
const MAX_SERIES: u32 = 10_000;

/// Each label after `source_` or `destination_`, with its key in metadata.
const WORKLOAD_LABELS: [(&str, &str); 7] = [
    ("workload", "workload"),
    ("workload_namespace", "namespace"),
    ("canonical_service", "service"),
    ("canonical_revision", "revision"),
    ("app", "app"),
    ("version", "version"),
    ("cluster", "cluster"),
];

const PROTOCOL_KEY: &str = "istio.protocol";
const PROTOCOL: &str = "%CEL('content-type' in request.headers && \
    request.headers['content-type'].matches('^application/grpc($|[+;])') ? 'grpc' : 'http')%";
const INTRODUCTION: &str = "%CEL(xds.cluster_metadata.filter_metadata['istio']['service']['meshed'] ? \
    xds.node.metadata['PEER_METADATA'] : '')%";

pub(super) fn http_filters(direction: Direction, has_metrics: bool) -> Vec<HttpFilter> {
    let exchange = match direction {
        Direction::Outbound => Some(introduction()),
        Direction::Inbound => has_metrics.then(|| {
            let script = Lua { default_source_code: inline(include_bytes!("caller.lua")), ..Default::default() };
            http::filter("istio.metadata_exchange", &script)
        }),
    };
    exchange.into_iter().chain(has_metrics.then(protocol)).collect()
}

/// A caller describes itself, and has no use for the answer.
fn introduction() -> HttpFilter {
    let removals = PEER_HEADERS.map(|name| Action::Remove(name.into()));
    let own = HeaderEdits { set: vec![(PEER_HEADERS[0].into(), INTRODUCTION.into())], ..Default::default() };
    let additions = route::additions(&own).into_iter().map(Action::Append);
    let mutation = |action| Mutation { action: Some(action) };
    let mutations = Some(Mutations {
        request_mutations: removals.clone().into_iter().chain(additions).map(mutation).collect(),
        response_mutations: removals.map(mutation).into(),
        ..Default::default()
    });
    http::filter("istio.metadata_exchange", &HeaderMutation { mutations, ..Default::default() })
}

/// Worked out once for all metrics, since CEL is slow to load and to run.
fn protocol() -> HttpFilter {
    let state = FilterStateValue {
        key: Some(filter_state_value::Key::ObjectKey(PROTOCOL_KEY.into())),
        factory_key: "envoy.string".into(),
        value: Some(filter_state_value::Value::FormatString(logs::text_format(PROTOCOL))),
        ..Default::default()
    };
    http::filter("istio.stats", &set_filter_state::v3::Config { on_request_headers: vec![state], ..Default::default() })
}

type Labels = BTreeMap<String, String>;

pub(super) fn requests(metrics: &Metrics, direction: Direction, chain: &Chain) -> Option<AccessLog> {
    let mut labels = labels(direction, chain, &format!("%FILTER_STATE({PROTOCOL_KEY}:PLAIN)%"));
    labels.insert("response_code".into(), "%RESPONSE_CODE%".into());
    labels.insert("grpc_response_status".into(), "%GRPC_STATUS_NUMBER%".into());
    let kept = [Metric::Requests, Metric::RequestDuration, Metric::RequestBytes, Metric::ResponseBytes];
    logger(metrics, &kept, &labels, None)
}

/// A connection that never reaches its upstream is counted as opened when it ends.
pub(super) fn connections(metrics: &Metrics, direction: Direction, chain: &Chain) -> impl Iterator<Item = AccessLog> {
    let labels = labels(direction, chain, "tcp");
    let opened =
        logs::any_of(vec![logs::at(AccessLogType::TcpUpstreamConnected), logs::flagged(&["UF", "UH", "UO", "NC"])]);
    let closing = [Metric::TcpClosed, Metric::TcpSentBytes, Metric::TcpReceivedBytes];
    let closed = logger(metrics, &closing, &labels, Some(logs::at(AccessLogType::TcpConnectionEnd)));
    logger(metrics, &[Metric::TcpOpened], &labels, Some(opened)).into_iter().chain(closed)
}

fn labels(direction: Direction, chain: &Chain, protocol: &str) -> Labels {
    let (own, peer, link, lookup) = match direction {
        Direction::Outbound => ("source", "destination", "UPSTREAM", "UPSTREAM_METADATA"),
        Direction::Inbound => ("destination", "source", "DOWNSTREAM", "DYNAMIC_METADATA"),
    };
    let security = match direction {
        // A format cannot be empty, and this one always gives nothing.
        Direction::Outbound => "%FILTER_STATE(istio.unset:PLAIN)%",
        Direction::Inbound if is_mutual(chain) => "mutual_tls",
        Direction::Inbound => "none",
    };
    let mut labels = Labels::from([
        ("reporter".into(), own.into()),
        (format!("{own}_principal"), format!("%{link}_LOCAL_URI_SAN%")),
        (format!("{peer}_principal"), format!("%{link}_PEER_URI_SAN%")),
        ("destination_service".into(), "%CLUSTER_METADATA(istio:service:host)%".into()),
        ("destination_service_name".into(), "%CLUSTER_METADATA(istio:service:name)%".into()),
        ("destination_service_namespace".into(), "%CLUSTER_METADATA(istio:service:namespace)%".into()),
        ("request_protocol".into(), protocol.into()),
        ("response_flags".into(), "%RESPONSE_FLAGS%".into()),
        ("connection_security_policy".into(), security.into()),
    ]);
    for (label, key) in WORKLOAD_LABELS {
        labels.insert(format!("{own}_{label}"), format!("%ENVIRONMENT(LATEEN_{})%", key.to_ascii_uppercase()));
        labels.insert(format!("{peer}_{label}"), format!("%{lookup}(istio:peer:{key})%"));
    }
    labels
}

fn logger(metrics: &Metrics, kept: &[Metric], labels: &Labels, filter: Option<AccessLogFilter>) -> Option<AccessLog> {
    let stats_scope = Some(Scope {
        prefix: "istio".into(),
        sharing_name: "istio".into(),
        max_counters: Some(MAX_SERIES),
        max_histograms: Some(MAX_SERIES),
        enable_eviction: true,
        ..Default::default()
    });
    let mut config = Config { stats_scope, ..Default::default() };
    for metric in kept.iter().filter(|metric| metrics.is_on(**metric)) {
        let stat = Some(stat(metrics, *metric, labels.clone()));
        let (value_format, unit) = match metric {
            Metric::RequestDuration => ("%DURATION%", Some(Unit::Milliseconds)),
            Metric::RequestBytes => ("%DOWNSTREAM_WIRE_BYTES_RECEIVED%", Some(Unit::Bytes)),
            Metric::ResponseBytes => ("%DOWNSTREAM_WIRE_BYTES_SENT%", Some(Unit::Bytes)),
            Metric::TcpSentBytes => ("%BYTES_SENT%", None),
            Metric::TcpReceivedBytes => ("%BYTES_RECEIVED%", None),
            _ => ("", None),
        };
        let (value_fixed, value_format) = (value_format.is_empty().then_some(1), value_format.into());
        match unit {
            Some(unit) => config.histograms.push(Histogram { stat, unit: unit.into(), value_format }),
            None => config.counters.push(Counter { stat, value_format, value_fixed }),
        }
    }
    (config.counters.len() + config.histograms.len() > 0).then(|| logs::logger(LOGGER, &config, filter))
}

fn stat(metrics: &Metrics, metric: Metric, mut labels: Labels) -> Stat {
    for (name, value) in metrics.overrides.get(&metric).iter().flat_map(|change| &change.labels) {
        match value {
            Some(expression) => labels.insert(name.to_string(), format(&expression.text)),
            None => labels.remove(name.as_str()),
        };
    }
    let tags = labels.into_iter().map(|(name, value_format)| Tag { name, value_format, rules: None });
    Stat { name: metric.name().into(), tags: tags.collect() }
}

/// This logger's CEL would refuse `string`, which is needless around the whole.
fn format(expression: &str) -> String {
    let inner = expression.strip_prefix("string(").and_then(|rest| rest.strip_suffix(')'));
    let expression = inner.filter(|inner| Program::parse(inner).is_ok()).unwrap_or(expression);
    if expression.contains("string(") { "unknown".into() } else { format!("%CEL({expression})%") }
}

pub(super) fn cluster_metadata(upstream: &Upstream) -> (&'static str, Value) {
    let mut service = fields(match &upstream.service {
        Some((key, name)) => {
            vec![
                ("host", key.host.as_str().into()),
                ("name", name.as_str().into()),
                ("namespace", key.namespace.as_str().into()),
            ]
        }
        None => vec![("name", upstream.id.to_string().into())],
    });
    service.fields.insert("meshed".into(), (!is_outside(upstream)).into());
    ("service", Kind::StructValue(service).into())
}

pub(super) fn endpoint_metadata(workload: &Workload) -> (&'static str, Value) {
    let Workload { name, namespace, canonical_service, canonical_revision, app, version, cluster } = workload;
    let values = [name, namespace, canonical_service, canonical_revision, app, version, cluster];
    let known = WORKLOAD_LABELS.iter().zip(values).filter(|((_, key), value)| match *key {
        // Two series would end up with the same labels if a default could also be written out.
        "revision" => *value != "latest",
        _ => !value.is_empty() && *value != "unknown",
    });
    ("peer", Kind::StructValue(fields(known.map(|((_, key), value)| (*key, value.as_str().into())))).into())
}
