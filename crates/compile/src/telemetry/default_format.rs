//! Istio's default entry in an access log.

use lateen_model::Text;
use smol_str::format_smolstr;

/// The fields of Istio's default log entry, in the order of its text form, and whether that form quotes them.
const FIELDS: [(&str, &str, bool); 20] = [
    ("response_code", "%RESPONSE_CODE%", false),
    ("response_flags", "%RESPONSE_FLAGS%", false),
    ("response_code_details", "%RESPONSE_CODE_DETAILS%", false),
    ("connection_termination_details", "%CONNECTION_TERMINATION_DETAILS%", false),
    ("upstream_transport_failure_reason", "%UPSTREAM_TRANSPORT_FAILURE_REASON%", true),
    ("bytes_received", "%BYTES_RECEIVED%", false),
    ("bytes_sent", "%BYTES_SENT%", false),
    ("duration", "%DURATION%", false),
    ("upstream_service_time", "%RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)%", false),
    ("x_forwarded_for", "%REQ(X-FORWARDED-FOR)%", true),
    ("user_agent", "%REQ(USER-AGENT)%", true),
    ("request_id", "%REQ(X-REQUEST-ID)%", true),
    ("authority", "%REQ(:AUTHORITY)%", true),
    ("upstream_host", "%UPSTREAM_HOST%", true),
    ("upstream_cluster", "%UPSTREAM_CLUSTER_RAW%", false),
    ("upstream_local_address", "%UPSTREAM_LOCAL_ADDRESS%", false),
    ("downstream_local_address", "%DOWNSTREAM_LOCAL_ADDRESS%", false),
    ("downstream_remote_address", "%DOWNSTREAM_REMOTE_ADDRESS%", false),
    ("requested_server_name", "%REQUESTED_SERVER_NAME%", false),
    ("route_name", "%ROUTE_NAME%", false),
];

/// The fields that open an entry.
const OPENING: [(&str, &str); 4] = [
    ("start_time", "%START_TIME%"),
    ("method", "%REQ(:METHOD)%"),
    ("path", "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%"),
    ("protocol", "%PROTOCOL%"),
];

pub(super) fn text() -> Text {
    let [time, method, path, protocol] = OPENING.map(|(_, operator)| operator);
    let rest = FIELDS.map(|(_, value, quoted)| if quoted { format!("\"{value}\"") } else { value.into() });
    format_smolstr!("[{time}] \"{method} {path} {protocol}\" {}\n", rest.join(" "))
}

pub(super) fn json() -> Text {
    let fields = OPENING.into_iter().chain(FIELDS.map(|(name, operator, _)| (name, operator)));
    let fields: Vec<_> = fields.map(|(name, operator)| format!("{name:?}: {operator:?}")).collect();
    format_smolstr!("{{{}}}", fields.join(", "))
}
