//! Access logs.

use lateen_model::LogFormat;
use lateen_proto_envoy::envoy::{
    config::{
        accesslog::v3::{
            AccessLog, AccessLogFilter, ResponseFlagFilter, access_log::ConfigType, access_log_filter::FilterSpecifier,
        },
        core::v3::{DataSource, SubstitutionFormatString, data_source::Specifier, substitution_format_string::Format},
    },
    extensions::access_loggers::file::v3::{FileAccessLog, file_access_log::AccessLogFormat},
};
use prost_types::{Struct, Value, value::Kind};

use crate::wire::any;

pub(super) fn every_entry(log: &lateen_model::AccessLog) -> AccessLog {
    let format = match &log.format {
        LogFormat::Text(text) => Format::TextFormatSource(DataSource {
            specifier: Some(Specifier::InlineString(text.to_string())),
            ..Default::default()
        }),
        LogFormat::Json(text) => Format::JsonFormat(object(serde_json::from_str(text).unwrap_or_default())),
    };
    let format = SubstitutionFormatString { format: Some(format), ..Default::default() };
    let file =
        FileAccessLog { path: log.path.to_string(), access_log_format: Some(AccessLogFormat::LogFormat(format)) };
    AccessLog {
        name: "envoy.access_loggers.file".into(),
        filter: None,
        config_type: Some(ConfigType::TypedConfig(any(&file))),
    }
}

/// Only the connections that no filter chain took; the others are logged by their chains.
pub(super) fn unmatched(log: &lateen_model::AccessLog) -> Option<AccessLog> {
    log.unmatched_connections.then(|| AccessLog { filter: Some(flagged("NR")), ..every_entry(log) })
}

pub(super) fn flagged(response_flag: &str) -> AccessLogFilter {
    let flags = ResponseFlagFilter { flags: vec![response_flag.into()] };
    AccessLogFilter { filter_specifier: Some(FilterSpecifier::ResponseFlagFilter(flags)) }
}

fn object(fields: serde_json::Map<String, serde_json::Value>) -> Struct {
    Struct { fields: fields.into_iter().map(|(name, field)| (name, value(field))).collect() }
}

fn value(json: serde_json::Value) -> Value {
    match json {
        serde_json::Value::Object(fields) => Kind::StructValue(object(fields)).into(),
        serde_json::Value::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
        serde_json::Value::String(text) => text.into(),
        serde_json::Value::Number(number) => number.as_f64().unwrap_or_default().into(),
        other => other.to_string().into(),
    }
}
