//! Envoy's administration port: readiness and draining.

use std::time::Duration;

use anyhow::{Context, Result};
use http::Method;

use crate::agent::status::call_within_pod;
use crate::agent::{Role, Settings};

const IDLE_POLL: Duration = Duration::from_secs(1);
/// An Envoy that fails to answer this often in a row is not serving anyone either.
const MAX_FAILED_POLLS: u32 = 5;

/// Envoy is ready once it has its first clusters and listeners, with their secrets.
pub(crate) async fn check_ready(settings: &Settings) -> Result<()> {
    call(settings, Method::GET, "/ready").await.map(drop)
}

/// How many requests and connections have come for a sidecar's application.
pub(crate) async fn arrivals(settings: &Settings) -> Result<u64> {
    let stats = call(settings, Method::GET, "/stats?usedonly&filter=downstream_(rq|cx)_total$").await?;
    let counts = stats.lines().filter_map(|line| line.rsplit_once(": "));
    let inbound = counts.filter(|(name, _)| name.starts_with("http.inbound_") || name.contains("_15006."));
    Ok(inbound.filter_map(|(_, count)| count.parse().ok()).fold(0, u64::wrapping_add))
}

/// Asks clients to go elsewhere. A sidecar's application may still call out while it finishes.
pub(crate) async fn drain(settings: &Settings) -> Result<()> {
    let scope = if settings.role == Role::Sidecar { "&inboundonly" } else { "" };
    call(settings, Method::POST, &format!("/drain_listeners?graceful&skip_exit{scope}")).await.map(drop)
}

pub(crate) async fn drain_and_wait(settings: &Settings) {
    if let Err(error) = drain(settings).await {
        tracing::warn!("cannot drain Envoy: {error:#}");
    }
    if !settings.envoy.exits_when_idle {
        return tokio::time::sleep(settings.proxy.termination_drain_duration).await;
    }
    tokio::time::sleep(settings.envoy.minimum_drain).await;
    let own_ports = [settings.envoy.status_port, settings.envoy.prometheus_port];
    let mut failures = 0;
    while failures < MAX_FAILED_POLLS {
        let stats = call(settings, Method::GET, "/stats?usedonly&filter=downstream_cx_active$").await;
        match stats.map(|stats| open_connections(&stats, own_ports)) {
            Ok(0) => return,
            Ok(connections) => {
                failures = 0;
                tracing::info!(connections, "waiting for connections to close");
            }
            Err(error) => {
                failures += 1;
                tracing::warn!("cannot count Envoy's connections: {error:#}");
            }
        }
        tokio::time::sleep(IDLE_POLL).await;
    }
}

/// Counts on listeners with an address, other than Envoy's own, and not again for each worker.
fn open_connections(stats: &str, own_ports: [u16; 2]) -> u64 {
    let count = |line: &str| {
        let (listener, count) = line.strip_prefix("listener.")?.split_once(".downstream_cx_active: ")?;
        let (address, port) = listener.rsplit_once('_')?;
        let is_counted = !own_ports.contains(&port.parse().ok()?) && !address.ends_with(".worker");
        count.parse::<u64>().ok().filter(|_| is_counted)
    };
    stats.lines().filter_map(count).fold(0, u64::saturating_add)
}

async fn call(settings: &Settings, method: Method, path: &str) -> Result<String> {
    call_within_pod(settings.proxy.proxy_admin_port, method, path).await.context("Envoy")
}

#[cfg(test)]
mod tests {
    use super::open_connections;

    #[test]
    fn only_clients_connections_are_counted() {
        let counted = ["listener.0.0.0.0_15006", "listener.[__]_80"];
        let others =
            ["listener.0.0.0.0_15021", "listener.0.0.0.0_15006.worker_0", "listener.admin.main_thread", "http.a_1"];
        let stats: String =
            counted.iter().chain(&others).flat_map(|name| [name, ".downstream_cx_active: 2\n"]).collect();
        assert_eq!(open_connections(&stats, [15021, 15090]), 4);
    }
}
