//! The least that connects Envoy to a control plane over TLS.

use lateen_identity::Authority;
use lateen_xds::Variant;
use serde_json::{Value, json};

use crate::support::pki::{credential, pem};

pub(super) const ADMIN_PORT: u16 = 15000;
pub(super) const XDS_PORT: u16 = 14001;
pub(super) const SECRETS_PORT: u16 = 14002;

const EXTENSIONS: &str = "type.googleapis.com/envoy.extensions";

pub(super) fn bootstrap(authority: &Authority, variant: Variant) -> Value {
    let issued = credential(authority, "one", "default");
    let chain: String = issued.chain.iter().map(|der| pem("CERTIFICATE", der)).collect();
    let mut xds = cluster("xds-grpc", XDS_PORT);
    xds["transport_socket"] = json!({"name": "tls", "typed_config": {
        "@type": format!("{EXTENSIONS}.transport_sockets.tls.v3.UpstreamTlsContext"),
        "common_tls_context": {
            "alpn_protocols": ["h2"],
            "tls_certificates": [{
                "certificate_chain": {"inline_string": chain},
                "private_key": {"inline_string": pem("PRIVATE KEY", issued.key.secret_der())},
            }],
            "validation_context": {"trusted_ca": {"inline_string": String::from_utf8_lossy(authority.roots_pem())}},
        },
    }});
    let ads = json!({"ads": {}, "initial_fetch_timeout": "0s"});
    json!({
        "node": {"id": "proxy", "cluster": "proxy"},
        "admin": {"address": address(ADMIN_PORT)},
        "bootstrap_extensions": [{"name": "envoy.bootstrap.internal_listener", "typed_config": {
            "@type": format!("{EXTENSIONS}.bootstrap.internal_listener.v3.InternalListener"),
        }}],
        "layered_runtime": {"layers": [{"name": "static", "static_layer": {"re2.max_program_size.error_level": 32768}}]},
        "static_resources": {"clusters": [xds, cluster("sds-grpc", SECRETS_PORT)]},
        "dynamic_resources": {"lds_config": ads, "cds_config": ads, "ads_config": {
            "api_type": if variant == Variant::Delta { "DELTA_GRPC" } else { "GRPC" },
            "set_node_on_first_message_only": true,
            "grpc_services": [{"envoy_grpc": {"cluster_name": "xds-grpc"}}],
        }},
    })
}

fn address(port: u16) -> Value {
    json!({"socket_address": {"address": "127.0.0.1", "port_value": port}})
}

fn cluster(name: &str, port: u16) -> Value {
    json!({
        "name": name,
        "load_assignment": {"cluster_name": name, "endpoints": [{"lb_endpoints": [{"endpoint": {"address": address(port)}}]}]},
        "typed_extension_protocol_options": {"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": {
            "@type": format!("{EXTENSIONS}.upstreams.http.v3.HttpProtocolOptions"),
            "explicit_http_config": {"http2_protocol_options": {}},
        }},
    })
}
