//! A span's tags: those that Envoy gives, under its names, and the custom ones.

use std::collections::BTreeMap;

use lateen_model::{
    Text,
    evaluate::Request,
    telemetry::{SpanTag, Tracing},
};

use crate::{
    record::{Format, Record},
    telemetry::shortened,
};

pub(super) const ERROR: &str = "error";
/// A longer value is cut.
const MAX_VALUE_BYTES: usize = 4096;
/// The gRPC statuses that are the server's fault.
const GRPC_FAULTS: [u8; 6] = [2, 4, 12, 13, 14, 15];
const STANDARD: [(&str, &str); 12] = [
    ("guid:x-request-id", "%REQ(x-request-id)%"),
    ("grpc.status_code", "%GRPC_STATUS_NUMBER%"),
    ("http.method", "%REQ(:method)%"),
    ("http.protocol", "%PROTOCOL%"),
    ("http.status_code", "%RESPONSE_CODE%"),
    ("peer.address", "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%"),
    ("request_size", "%BYTES_RECEIVED%"),
    ("response_flags", "%RESPONSE_FLAGS%"),
    ("response_size", "%BYTES_SENT%"),
    ("upstream_cluster", "%UPSTREAM_CLUSTER_RAW%"),
    ("upstream_cluster.name", "%UPSTREAM_CLUSTER%"),
    ("user_agent", "%REQ(user-agent)%"),
];

pub(super) struct Tags {
    /// A later one takes the place of an earlier one of its name.
    sources: Vec<(Text, Source)>,
    max_path_length: usize,
}

enum Source {
    Fixed(String),
    Header { name: String, default: Text },
    Format(Format),
}

impl Tags {
    pub(super) fn new(settings: &Tracing) -> Self {
        let standard = STANDARD.map(|(name, format)| (name.into(), Source::Format(Format::parse(format))));
        let custom = settings.tags.iter().map(|(name, tag)| {
            let source = match tag {
                SpanTag::Literal(text) => Source::Fixed(text.to_string()),
                SpanTag::Environment { name, default } => {
                    Source::Fixed(std::env::var(name).unwrap_or_else(|_| default.to_string()))
                }
                SpanTag::Header { name, default } => {
                    Source::Header { name: name.to_ascii_lowercase(), default: default.clone() }
                }
                SpanTag::Format(format) => Source::Format(Format::parse(format)),
            };
            (name.clone(), source)
        });
        Self {
            sources: standard.into_iter().chain(custom).collect(),
            max_path_length: settings.max_path_length as usize,
        }
    }

    pub(super) fn of(&self, record: &Record) -> BTreeMap<&str, String> {
        let head = record.request.as_deref();
        let url = head.map(|head| {
            let path = head.header("x-envoy-original-path").unwrap_or(head.target().into());
            format!("{}://{}{}", head.scheme, head.authority, shortened(&path, self.max_path_length))
        });
        let has_failed = record.response.is_none()
            || record.status() >= 500
            || record.grpc_outcome().is_some_and(|status| GRPC_FAULTS.contains(&status));
        let own = [
            ("component", Some("proxy".into())),
            ("node_id", Some(record.session.shared.options.node_id.to_string())),
            ("http.url", url),
            (ERROR, has_failed.then(|| "true".into())),
            ("lateen.reason", record.trouble.as_ref().map(ToString::to_string)),
        ];
        let sourced = self.sources.iter().map(|(name, source)| {
            let value = match source {
                Source::Fixed(text) => text.clone(),
                Source::Header { name, default } => {
                    head.and_then(|head| head.header(name)).map_or_else(|| default.to_string(), String::from)
                }
                Source::Format(format) => format.render(record, ""),
            };
            (name.as_str(), Some(value))
        });
        let present = own.into_iter().chain(sourced).filter_map(|(name, mut value)| {
            let mut value = value.take_if(|value| !value.is_empty())?;
            value.truncate(value.floor_char_boundary(MAX_VALUE_BYTES));
            Some((name, value))
        });
        let mut tags = BTreeMap::new();
        tags.extend(present);
        tags
    }
}
