//! Starting a pod's proxy. Only this file knows how the two kinds differ.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use lateen_api::Labels;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::Instance;
use super::process::{Started, spawn};
use crate::ProxyKind;
use crate::control::XDS_PORT;
use crate::plan::{PROXY_MARK, Proxy, ROUTER};
use crate::system::{self, SCRATCH, Sandbox};

const ENVOY_OVERRIDE: &str = "envoy-override.json";
/// All that a proxy gets of the user's environment.
const INHERITED: [&str; 3] = ["LATEEN_LOG", "RUST_BACKTRACE", "SSL_CERT_FILE"];
const SOL_SOCKET: u32 = 1;
const SO_MARK: u32 = 36;

/// What Kubernetes would mount, where a proxy that runs in [`SCRATCH`] looks for it. Call it in the pod.
pub(super) fn write_files(pod: &Instance, proxy: &Proxy) -> Result<()> {
    let meta = &pod.blueprint.meta;
    let mut files: Vec<(&str, Vec<u8>)> = vec![
        ("etc/istio/config/mesh", proxy.mesh_file.clone().into()),
        ("etc/istio/pod/labels", downward_file(&meta.labels).into()),
        ("etc/istio/pod/annotations", downward_file(&meta.annotations).into()),
        ("var/run/secrets/istio/root-cert.pem", pod.roots_pem.to_vec()),
        ("var/run/secrets/tokens/istio-token", pod.token.clone().into()),
    ];
    if proxy.kind == ProxyKind::Envoy {
        envoy(pod)?;
        let mark = json!({"level": SOL_SOCKET, "name": SO_MARK, "int_value": PROXY_MARK, "state": "STATE_PREBIND"});
        let bootstrap = json!({"cluster_manager": {"upstream_bind_config": {"socket_options": [mark]}}});
        files.push((ENVOY_OVERRIDE, bootstrap.to_string().into()));
    }
    files.into_iter().try_for_each(|(name, content)| {
        let path = Path::new(SCRATCH).join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write the proxy's {name}"))
    })
}

pub(super) fn start(pod: &Instance, proxy: &Proxy, sandbox: &Sandbox) -> Result<Started> {
    let mut command = Command::new(&pod.machine.tools.lateen);
    // One worker is plenty where dozens of proxies share a machine, and no connection is left to drain.
    let config = json!({
        "discoveryAddress": format!("{ROUTER}:{XDS_PORT}"),
        "concurrency": 1,
        "terminationDrainDuration": "0s",
    });
    command.current_dir(SCRATCH).env_clear().envs([
        ("POD_NAME", pod.name.name.as_str()),
        ("POD_NAMESPACE", &pod.name.namespace),
        ("SERVICE_ACCOUNT", &pod.blueprint.spec.service_account),
        ("INSTANCE_IP", &pod.address.to_string()),
        ("TRUST_DOMAIN", &proxy.trust_domain),
        ("PROXY_CONFIG", &config.to_string()),
        ("ISTIO_META_WORKLOAD_NAME", &pod.blueprint.workload),
        ("ECC_SIGNATURE_ALGORITHM", "ECDSA"),
        ("LATEEN_LOG", "warn"),
    ]);
    command.envs(INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    let is_gateway = pod.blueprint.is_gateway();
    match proxy.kind {
        ProxyKind::Native => command
            .args(["proxy", "--role", if is_gateway { "gateway" } else { "sidecar" }, "--workers", "1"])
            .env("LATEEN_SOCKET_MARK", PROXY_MARK.to_string()),
        ProxyKind::Envoy => command
            .args(["agent", if is_gateway { "router" } else { "sidecar" }, "--proxy-log-level", "error"])
            .env("LATEEN_ENVOY", envoy(pod)?)
            .env("ISTIO_BOOTSTRAP_OVERRIDE", ENVOY_OVERRIDE),
    };
    let runtime = Handle::current();
    sandbox.within_own_view(|| {
        // A proxy's own queries have no mark, so they go to a server that is never captured.
        system::use_resolver(ROUTER, &pod.name.namespace)?;
        spawn(command, &runtime)
    })
}

fn envoy(pod: &Instance) -> Result<&Path> {
    let help = "give its binary with `--envoy FILE`";
    pod.machine.envoy.as_deref().map_err(|name| anyhow!("cannot find Envoy as `{}`\n  = help: {help}", name.display()))
}

/// Go's quoting reads JSON's.
fn downward_file(entries: &Labels) -> String {
    entries.iter().map(|(key, value)| format!("{key}={}\n", Value::from(value.as_str()))).collect()
}
