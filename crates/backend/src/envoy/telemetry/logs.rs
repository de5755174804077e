//! Access logs.

use lateen_model::telemetry::{self, LogFormat, LogSink, OtlpLog};
use lateen_proto_envoy::{
    envoy::{
        config::{
            accesslog::v3::{
                AccessLog, AccessLogFilter, AndFilter, ExtensionFilter, LogTypeFilter, OrFilter, ResponseFlagFilter,
                access_log::ConfigType, access_log_filter::FilterSpecifier, extension_filter,
            },
            core::v3::{
                CelExpressionConfig, DataSource, SubstitutionFormatString, TypedExtensionConfig,
                data_source::Specifier, substitution_format_string::Format,
            },
        },
        data::accesslog::v3::AccessLogType,
        extensions::{
            access_loggers::{
                file::v3::{FileAccessLog, file_access_log::AccessLogFormat},
                filters::cel::v3::ExpressionFilter,
                open_telemetry::v3::OpenTelemetryAccessLogConfig,
            },
            formatter::{cel::v3::Cel, req_without_query::v3::ReqWithoutQuery},
        },
    },
    opentelemetry::proto::common::v1::{AnyValue, KeyValue, KeyValueList, any_value},
};
use prost::Name;

use super::tracing::grpc_service;
use crate::wire::{Needs, any, extension, json_object, texts};

/// Of the entries that pass `only`, those that its own filter lets through.
pub(super) fn log(log: &telemetry::AccessLog, only: Option<AccessLogFilter>, needs: &mut Needs) -> AccessLog {
    let filter = match (only, log.filter.as_ref().map(|filter| expression(&filter.text))) {
        (Some(only), Some(own)) => Some(specified(FilterSpecifier::AndFilter(AndFilter { filters: vec![only, own] }))),
        (only, own) => only.or(own),
    };
    match &log.sink {
        LogSink::File { path, format, omit_empty } => {
            let (LogFormat::Text(text) | LogFormat::Json(text)) = format;
            let mut spelt = text_format(text);
            if let LogFormat::Json(_) = format {
                spelt.format = Some(Format::JsonFormat(json_object(serde_json::from_str(text).unwrap_or_default())));
            }
            (spelt.omit_empty_values, spelt.formatters) = (*omit_empty, formatters(&[text]));
            let file =
                FileAccessLog { path: path.to_string(), access_log_format: Some(AccessLogFormat::LogFormat(spelt)) };
            logger("envoy.access_loggers.file", &file, filter)
        }
        LogSink::Otlp(log) => logger("envoy.access_loggers.open_telemetry", &otlp(log, needs), filter),
    }
}

pub(super) fn logger(name: &str, config: &impl Name, filter: Option<AccessLogFilter>) -> AccessLog {
    AccessLog { name: name.into(), filter, config_type: Some(ConfigType::TypedConfig(any(config))) }
}

pub(crate) fn text_format(text: &str) -> SubstitutionFormatString {
    let source = DataSource { specifier: Some(Specifier::InlineString(text.into())), ..Default::default() };
    SubstitutionFormatString { format: Some(Format::TextFormatSource(source)), ..Default::default() }
}

fn otlp(log: &OtlpLog, needs: &mut Needs) -> OpenTelemetryAccessLogConfig {
    let value = |format: &str| Some(AnyValue { value: Some(any_value::Value::StringValue(format.into())) });
    let attribute = |(key, format): &(_, lateen_model::Text)| KeyValue {
        key: ToString::to_string(key),
        value: value(format),
        ..Default::default()
    };
    let formats: Vec<_> = log.attributes.iter().map(|(_, format)| format).chain([&log.body]).map(|it| &**it).collect();
    OpenTelemetryAccessLogConfig {
        grpc_service: Some(grpc_service(&log.collector, None, needs)),
        log_name: log.name.to_string(),
        disable_builtin_labels: true,
        body: value(&log.body),
        attributes: Some(KeyValueList { values: log.attributes.iter().map(attribute).collect() }),
        formatters: formatters(&formats),
        ..Default::default()
    }
}

fn formatters(formats: &[&str]) -> Vec<TypedExtensionConfig> {
    let uses = |operator| formats.iter().any(|format| format.contains(operator));
    let cel = uses("%CEL(").then(|| extension("envoy.formatter.cel", &Cel { cel_config: with_strings() }));
    let query =
        uses("%REQ_WITHOUT_QUERY(").then(|| extension("envoy.formatter.req_without_query", &ReqWithoutQuery {}));
    cel.into_iter().chain(query).collect()
}

fn with_strings() -> Option<CelExpressionConfig> {
    Some(CelExpressionConfig { enable_string_conversion: true, enable_string_concat: true, ..Default::default() })
}

fn specified(specifier: FilterSpecifier) -> AccessLogFilter {
    AccessLogFilter { filter_specifier: Some(specifier) }
}

fn expression(text: &str) -> AccessLogFilter {
    let config = any(&ExpressionFilter { expression: text.into(), cel_config: with_strings() });
    specified(FilterSpecifier::ExtensionFilter(ExtensionFilter {
        name: "envoy.access_loggers.extension_filters.cel".into(),
        config_type: Some(extension_filter::ConfigType::TypedConfig(config)),
    }))
}

/// Entries with any of these response flags.
pub(crate) fn flagged(flags: &[&str]) -> AccessLogFilter {
    specified(FilterSpecifier::ResponseFlagFilter(ResponseFlagFilter { flags: texts(flags) }))
}

pub(super) fn at(moment: AccessLogType) -> AccessLogFilter {
    specified(FilterSpecifier::LogTypeFilter(LogTypeFilter { types: vec![moment.into()], exclude: false }))
}

pub(super) fn any_of(filters: Vec<AccessLogFilter>) -> AccessLogFilter {
    specified(FilterSpecifier::OrFilter(OrFilter { filters }))
}
