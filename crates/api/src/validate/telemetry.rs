//! The mesh's settings for telemetry.

use serde_json::Value;

use super::provider::endpoint;
use crate::check::{Checker, Flaw, Verdict, ensure, header_format, http, if_set, if_some, numbers};
use crate::mesh::*;
use crate::{FieldPath, JsonMap, Text};

pub(super) fn provider(c: &mut Checker, at: &FieldPath, provider: &ExtensionProvider) {
    c.optional(at, "envoyFileAccessLog", &provider.envoy_file_access_log, |c, at, log| {
        c.field(at, "path", http::line(&log.path));
        let LogFormat { text, labels } = &log.log_format;
        c.exclusive(&at.field("logFormat"), &[("text", !text.is_empty()), ("labels", labels.is_some())]);
    });
    c.optional(at, "envoyOtelAls", &provider.envoy_otel_als, |c, at, log| endpoint(c, at, &log.service, log.port));
    c.optional(at, "zipkin", &provider.zipkin, |c, at, zipkin| {
        endpoint(c, at, &zipkin.service, zipkin.port);
        c.field(at, "path", if_set(&zipkin.path, path));
        c.field(at, "timeout", if_some(zipkin.timeout, numbers::duration));
        c.each(at, "headers", &zipkin.headers, header);
    });
    c.optional(at, "opentelemetry", &provider.opentelemetry, |c, at, it| {
        endpoint(c, at, &it.service, it.port);
        c.exclusive(at, &[("http", it.http.is_some()), ("grpc", it.grpc.is_some())]);
        c.optional(at, "http", &it.http, |c, at, export| {
            c.field(at, "path", if_set(&export.path, path));
            c.field(at, "timeout", if_some(export.timeout, numbers::duration));
            c.each(at, "headers", &export.headers, header);
        });
        c.optional(at, "grpc", &it.grpc, |c, at, export| {
            c.field(at, "timeout", if_some(export.timeout, numbers::duration));
            c.each(at, "initialMetadata", &export.initial_metadata, header);
        });
    });
}

fn path(path: &str) -> Verdict {
    ensure(path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'), || Flaw::not(path, "a path"))
}

fn header(c: &mut Checker, at: &FieldPath, header: &CollectorHeader) {
    c.field(at, "name", http::modified_header_name(&header.name));
    c.field(at, "value", http::line(&header.value));
}

/// Clears the formats that cannot be given to a proxy. A bad one is only a warning, so that logging never stops the mesh.
pub(crate) fn log_formats(c: &mut Checker, at: &FieldPath, mesh: &mut MeshConfig) {
    let verdict = match mesh.access_log_encoding {
        AccessLogEncoding::Text => header_format::check_log(&mesh.access_log_format),
        AccessLogEncoding::Json => if_set(&mesh.access_log_format, |text| {
            object(&serde_json::from_str(text).map_err(|_| Flaw::new("the encoding `JSON` needs a JSON object"))?)
        }),
    };
    if !c.tolerate(at.field("accessLogFormat"), verdict, "the default format is used") {
        mesh.access_log_format = Text::default();
    }
    for (index, provider) in mesh.extension_providers.iter_mut().enumerate() {
        let file = provider.envoy_file_access_log.as_mut().map(|log| ("envoyFileAccessLog", &mut log.log_format));
        let otlp = provider.envoy_otel_als.as_mut().map(|log| ("envoyOtelAls", &mut log.log_format));
        for (field, LogFormat { text, labels }) in file.into_iter().chain(otlp) {
            let at = at.field("extensionProviders").index(index).field(field).field("logFormat");
            if !c.tolerate(at.field("text"), header_format::check_log(text), "the default format is used") {
                *text = Text::default();
            }
            labels.iter_mut().for_each(|labels| {
                labels.retain(|key, it| c.tolerate(at.field("labels").key(key), value(it), "the key is left out"));
            });
        }
    }
}

fn object(fields: &JsonMap) -> Verdict {
    fields.values().try_for_each(value)
}

fn value(json: &Value) -> Verdict {
    match json {
        Value::String(format) => header_format::check_log(format),
        Value::Array(items) => items.iter().try_for_each(value),
        Value::Object(fields) => object(fields),
        _ => Ok(()),
    }
}
