//! What a workload's annotations say about running it.

use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, ensure};
use clap::ValueEnum;
use lateen_api::kube::Workload;
use lateen_api::mesh::ProxyConfig;
use lateen_api::{Labels, Object, Text};
use lateen_node::capture::{self, Dns, List, PortRange, Selection};

use super::{CLUSTER_DNS, MAX_PODS, ROUTER};
use crate::ProxyKind;

const PREFIX: &str = "lateen.mesh/";
pub(super) const COMMAND: &str = "lateen.mesh/command";
pub(super) const PROXY: &str = "lateen.mesh/proxy";
const PROXY_CONFIG: &str = "proxy.istio.io/config";
pub(super) const TRAFFIC: &str = "traffic.sidecar.istio.io/";
/// Those under [`TRAFFIC`] that are read.
pub(super) const TRAFFIC_NAMES: [&str; 6] = [
    "includeInboundPorts",
    "excludeInboundPorts",
    "includeOutboundIPRanges",
    "excludeOutboundIPRanges",
    "includeOutboundPorts",
    "excludeOutboundPorts",
];
const DNS_CAPTURE: &str = "ISTIO_META_DNS_CAPTURE";
const DNS_PROXY_PORT: u16 = 15053;
/// The proxy's status, readiness and metrics.
const PROXY_PORTS: &str = "15020,15021,15090";

/// A user namespace may have only one user, so the capture rules know the proxy by this mark on its sockets.
pub(crate) const PROXY_MARK: u32 = 0x1a7;

pub(super) struct Settings {
    pub(super) command: Option<Text>,
    pub(super) proxy: Option<ProxyKind>,
    proxy_metadata: Labels,
    capture: capture::Options,
}

impl Settings {
    pub(super) fn read(Object { meta, spec, .. }: &Object<Workload>) -> Result<Self> {
        ensure!(spec.replicas as usize <= MAX_PODS, "`replicas` is {}, and can be at most {MAX_PODS}", spec.replicas);
        let mut keys = spec.annotations.keys().chain(meta.annotations.keys());
        if let Some(key) = keys.find(|key| key.starts_with(PREFIX) && ![COMMAND, PROXY].contains(&key.as_str())) {
            return Err(anyhow!("unknown annotation `{key}`; expected `{COMMAND}` or `{PROXY}`"));
        }
        let ours = |key| spec.annotations.get(key).or(meta.annotations.get(key));
        let command = ours(COMMAND).cloned();
        ensure!(
            command.as_ref().is_none_or(|command| !command.trim().is_empty()),
            "the annotation `{COMMAND}` is empty"
        );
        let kind = |text: &Text| {
            let unknown = |_| anyhow!("the annotation `{PROXY}` is {text:?}; expected `native` or `envoy`");
            ProxyKind::from_str(text, true).map_err(unknown)
        };
        let config = spec.annotations.get(PROXY_CONFIG).map(|text| ProxyConfig::parse(text.as_bytes())).transpose();
        let config =
            config.map_err(Error::msg).with_context(|| format!("cannot use the annotation `{PROXY_CONFIG}`"))?;
        Ok(Self {
            command,
            proxy: ours(PROXY).map(kind).transpose()?,
            proxy_metadata: config.unwrap_or_default().proxy_metadata,
            capture: capture_options(&spec.annotations)?,
        })
    }

    /// The rules that send the pod's traffic to its sidecar.
    pub(super) fn capture_rules(&self, defaults: &ProxyConfig) -> String {
        let switch = self.proxy_metadata.get(DNS_CAPTURE).or(defaults.proxy_metadata.get(DNS_CAPTURE));
        let dns = Dns { servers: Selection::Only(vec![CLUSTER_DNS.into()]), agent_port: DNS_PROXY_PORT };
        let dns = (switch.and_then(|text| lateen_node::parse_switch(text)) == Some(true)).then_some(dns);
        capture::ruleset(&capture::Options { dns, ..self.capture.clone() })
    }
}

fn capture_options(annotations: &Labels) -> Result<capture::Options> {
    fn read<T: FromStr<Err: Display>>(annotations: &Labels, name: &str, default: &str) -> Result<T> {
        let key = format!("{TRAFFIC}{name}");
        let text = annotations.get(key.as_str()).map_or(default, Text::as_str);
        text.parse().map_err(|error| anyhow!("cannot use the annotation `{key}`: {error}"))
    }
    let List::<PortRange>(mut excluded_inbound_ports) = read(annotations, "excludeInboundPorts", "")?;
    excluded_inbound_ports.extend(PROXY_PORTS.parse::<List<PortRange>>()?.0);
    // The agent does not mark its own connections, which all go here.
    let List(mut excluded_outbound_ranges) = read(annotations, "excludeOutboundIPRanges", "")?;
    excluded_outbound_ranges.push(ROUTER.to_string().parse()?);
    Ok(capture::Options {
        proxy_users: Vec::new(),
        proxy_groups: Vec::new(),
        proxy_mark: Some(PROXY_MARK),
        inbound_ports: read(annotations, "includeInboundPorts", "*")?,
        excluded_inbound_ports,
        outbound_ranges: read(annotations, "includeOutboundIPRanges", "*")?,
        excluded_outbound_ranges,
        outbound_ports: read::<List<_>>(annotations, "includeOutboundPorts", "")?.0,
        excluded_outbound_ports: read::<List<_>>(annotations, "excludeOutboundPorts", "")?.0,
        ..capture::Options::default()
    })
}
