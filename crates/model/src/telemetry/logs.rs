//! Access logs.

use serde::{Deserialize, Serialize};

use super::{Collector, Expression};
use crate::{Origin, Text, native::sparse::is_default};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AccessLog {
    pub sink: LogSink,
    /// An entry is written only if this is true; a failure to evaluate it is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filter: Option<Expression>,
    /// Connections that no chain takes are logged too.
    pub unmatched_connections: bool,
    /// Absent, the mesh's settings ask for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LogSink {
    File {
        path: Text,
        format: LogFormat,
        /// An absent value is empty rather than `-` in text, and its key is left out of JSON.
        #[serde(default, skip_serializing_if = "is_default")]
        omit_empty: bool,
    },
    Otlp(OtlpLog),
}

/// Formats use `%OPERATOR%` placeholders.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LogFormat {
    Text(Text),
    /// The text of a JSON object, whose strings are formats.
    Json(Text),
}

/// Log records by OTLP over gRPC.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OtlpLog {
    pub collector: Collector,
    pub name: Text,
    /// A format, as is each attribute's value.
    pub body: Text,
    pub attributes: Vec<(Text, Text)>,
}
