//! The bootstrap of a gRPC application that talks xDS itself.

use std::path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::Settings;
use super::identity::{CHAIN_FILE, KEY_FILE, ROOTS_FILE};

/// How often the application reads its certificate files. It must see a renewal well before the old one expires,
/// and each step of a root rotation waits this long.
pub(super) fn refresh_interval(settings: &Settings) -> Duration {
    let certificates = &settings.certificates;
    let overlap = certificates.lifetime.as_secs_f64() * (certificates.grace - certificates.grace_jitter);
    // gRPC's C core takes no less than a second.
    Duration::from_secs(((overlap / 4.0) as u64).clamp(1, 10))
}

pub(super) fn bootstrap(settings: &Settings) -> Result<Value> {
    let mut node = settings.node.clone();
    node["metadata"]["GENERATOR"] = "grpc".into();
    let mut bootstrap = json!({
        "xds_servers": [{
            "server_uri": format!("unix://{}", path::absolute(settings.xds_socket())?.display()),
            "channel_creds": [{"type": "insecure"}],
            "server_features": ["xds_v3"],
        }],
        "node": node,
        "server_listener_resource_name_template": "xds.istio.io/grpc/lds/inbound/%s",
    });
    if let Some(folder) = settings.certificates.output.as_ref().or(settings.certificates.mounted.as_ref()) {
        let folder = path::absolute(folder)?;
        let file = |name| folder.join(name).display().to_string();
        let config = json!({
            "certificate_file": file(CHAIN_FILE),
            "private_key_file": file(KEY_FILE),
            "ca_certificate_file": file(ROOTS_FILE),
            "refresh_interval": format!("{}s", refresh_interval(settings).as_secs()),
        });
        bootstrap["certificate_providers"] = json!({"default": {"plugin_name": "file_watcher", "config": config}});
    }
    Ok(bootstrap)
}
