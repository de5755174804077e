//! `istio-init`, which redirects the pod's traffic to the proxy, or `istio-validation`, which has the CNI plugin do it.

use std::fmt::Display;
use std::str::FromStr;

use lateen_api::mesh::{InterceptionMode, MeshConfig};
use lateen_handoff::InvalidOption;
use lateen_handoff::capture::{Interface, List, PortRange, Range, Selection};

use crate::Refusal;
use crate::annotations::Annotations;
use crate::container::{Container, INIT, Security, VALIDATION, Variable};
use crate::pod::{Named, Pod};
use crate::proxy::{METRICS_PORT, PROXY_ID, Proxy, READINESS_PORT};
use crate::values::{self, Scalar};

const MODE: &str = "sidecar.istio.io/interceptionMode";
const TRAFFIC: &str = "traffic.sidecar.istio.io/";
const VIRTUAL_INTERFACES: &str = "istio.io/reroute-virtual-interfaces";

/// What is captured. Only parsed values reach the arguments.
#[derive(Clone)]
pub(crate) struct Traffic {
    inbound_ports: Selection<PortRange>,
    excluded_inbound_ports: List<PortRange>,
    outbound_ranges: Selection<Range>,
    excluded_outbound_ranges: List<Range>,
    outbound_ports: List<PortRange>,
    excluded_outbound_ports: List<PortRange>,
    excluded_interfaces: List<Interface>,
    virtual_interfaces: List<Interface>,
}

impl Traffic {
    pub(crate) fn of_mesh(values: &values::Proxy) -> Result<Self, String> {
        fn read<T: FromStr<Err: Display>>(name: &str, Scalar(text): &Scalar) -> Result<T, String> {
            text.parse().map_err(|reason| format!("global.proxy.{name}: {reason}"))
        }
        Ok(Self {
            inbound_ports: read("includeInboundPorts", &values.include_inbound_ports)?,
            excluded_inbound_ports: read("excludeInboundPorts", &values.exclude_inbound_ports)?,
            outbound_ranges: read("includeIPRanges", &values.include_ip_ranges)?,
            excluded_outbound_ranges: read("excludeIPRanges", &values.exclude_ip_ranges)?,
            outbound_ports: read("includeOutboundPorts", &values.include_outbound_ports)?,
            excluded_outbound_ports: read("excludeOutboundPorts", &values.exclude_outbound_ports)?,
            excluded_interfaces: List(Vec::new()),
            virtual_interfaces: List(Vec::new()),
        })
    }

    /// An annotation replaces the mesh's value.
    pub(crate) fn of_pod(&self, annotations: &mut Annotations) -> Result<Self, Refusal> {
        fn read<T>(annotations: &mut Annotations, name: &str, default: &T) -> Result<T, Refusal>
        where
            T: FromStr<Err: Display> + Clone,
        {
            Ok(annotations.read(&format!("{TRAFFIC}{name}"))?.unwrap_or_else(|| default.clone()))
        }
        Ok(Self {
            inbound_ports: read(annotations, "includeInboundPorts", &self.inbound_ports)?,
            excluded_inbound_ports: read(annotations, "excludeInboundPorts", &self.excluded_inbound_ports)?,
            outbound_ranges: read(annotations, "includeOutboundIPRanges", &self.outbound_ranges)?,
            excluded_outbound_ranges: read(annotations, "excludeOutboundIPRanges", &self.excluded_outbound_ranges)?,
            outbound_ports: read(annotations, "includeOutboundPorts", &self.outbound_ports)?,
            excluded_outbound_ports: read(annotations, "excludeOutboundPorts", &self.excluded_outbound_ports)?,
            excluded_interfaces: read(annotations, "excludeInterfaces", &self.excluded_interfaces)?,
            virtual_interfaces: match annotations.read(VIRTUAL_INTERFACES)? {
                Some(interfaces) => interfaces,
                None => read(annotations, "kubevirtInterfaces", &self.virtual_interfaces)?,
            },
        })
    }

    pub(crate) fn container(mut self, proxy: &Proxy<'_>, account: Account, mesh: &MeshConfig) -> Container {
        let own_ports = [METRICS_PORT, READINESS_PORT].into_iter().chain(proxy.status_port());
        self.excluded_inbound_ports.0.splice(..0, own_ports.map(PortRange::from));
        let options = [
            ("-p", mesh.proxy_listen_port.to_string()),
            ("-z", mesh.proxy_inbound_listen_port.to_string()),
            ("-u", account.user.to_string()),
            ("-g", account.group.to_string()),
            ("-m", proxy.mode.as_str().into()),
            ("-i", self.outbound_ranges.to_string()),
            ("-x", self.excluded_outbound_ranges.to_string()),
            ("-b", self.inbound_ports.to_string()),
            ("-d", self.excluded_inbound_ports.to_string()),
            ("-q", self.outbound_ports.to_string()),
            ("-o", self.excluded_outbound_ports.to_string()),
            ("-k", self.virtual_interfaces.to_string()),
            ("-c", self.excluded_interfaces.to_string()),
        ];
        // Joined to its flag, a value cannot be taken for another flag.
        let options =
            options.iter().filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!("{flag}={value}"));
        let privileged = proxy.values.global.proxy.privileged;
        let mut container = Container {
            name: INIT,
            args: ["capture".into()].into_iter().chain(options).collect(),
            env: proxy.metadata().collect(),
            security_context: Security::new(0, 0, vec!["NET_ADMIN", "NET_RAW"], privileged),
            ..proxy.common()
        };
        if proxy.values.pilot.cni.enabled {
            let id = |id: u64| id.try_into().unwrap_or(PROXY_ID);
            container.name = VALIDATION;
            container.args.push("--run-validation".into());
            container.env.push(Variable::field("INSTANCE_IP", "status.podIP"));
            container.security_context = Security::new(id(account.user), id(account.group), Vec::new(), false);
        }
        container
    }
}

pub(crate) fn mode(annotations: &mut Annotations, default: InterceptionMode) -> Result<InterceptionMode, Refusal> {
    let parse = |text: &str| {
        let mut modes = [InterceptionMode::Redirect, InterceptionMode::Tproxy, InterceptionMode::None].into_iter();
        modes.find(|mode| mode.as_str() == text).ok_or_else(|| InvalidOption::new(text, "REDIRECT, TPROXY or NONE"))
    };
    Ok(annotations.read_with(MODE, parse)?.unwrap_or(default))
}

/// The user and the group by which the rules know the proxy's own connections. Root's never count.
#[derive(Clone, Copy)]
pub(crate) struct Account {
    user: u64,
    group: u64,
}

impl Account {
    pub(crate) fn of(proxy: &Named) -> Result<Self, Refusal> {
        let id = |field| proxy.get("/securityContext")[field].as_u64().filter(|id| *id != 0);
        match (id("runAsUser"), id("runAsGroup")) {
            (Some(user), _) => Ok(Self { user, group: user }),
            (None, Some(group)) => Ok(Self { user: PROXY_ID.into(), group }),
            (None, None) => Err(Refusal(format!(
                "`istio-proxy` runs as user 0 and group 0, so its own connections would be captured; \
                 set its `runAsGroup` to {PROXY_ID}"
            ))),
        }
    }

    /// The pod does not hold the proxy yet.
    pub(crate) fn warnings(self, pod: &Pod) -> impl Iterator<Item = String> {
        let shared = pod.spec.rest.get("securityContext");
        let escapes = move |container: &&Named| {
            let id = |field| container.get("/securityContext")[field].as_u64().or(shared?[field].as_u64());
            id("runAsUser") == Some(self.user) || id("runAsGroup") == Some(self.group)
        };
        let warning = |name| format!("`{name}` runs as the proxy's user or group, so its connections bypass the proxy");
        pod.applications().filter(escapes).map(Named::name).map(warning)
    }
}
