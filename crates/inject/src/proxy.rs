//! The container `istio-proxy`.

use std::str::FromStr;

use lateen_api::Text;
use lateen_api::mesh::InterceptionMode;
use lateen_handoff::InvalidOption;
use serde::Deserialize;

use crate::annotations::{Annotations, quantity, word};
use crate::config::Config;
use crate::container::{Command, Container, HttpGet, Lifecycle, PROXY, Port, Probe, Resources, Security, Variable};
use crate::pod::{Named, Pod};
use crate::templates::Template;
use crate::values::Values;
use crate::{Refusal, Surroundings, capture, logging, volumes};

/// The proxy's user and group.
pub(crate) const PROXY_ID: u32 = 1337;
pub(crate) const READINESS_PORT: u16 = 15021;
pub(crate) const METRICS_PORT: u16 = 15090;
pub(crate) const DATA_PLANE: &str = "lateen.mesh/proxy";
const IMAGE: &str = "sidecar.istio.io/proxyImage";
const PROBE_TIMEOUT_SECONDS: u32 = 3;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DataPlane {
    Native,
    Envoy,
}

impl FromStr for DataPlane {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "native" => Ok(Self::Native),
            "envoy" => Ok(Self::Envoy),
            _ => Err(InvalidOption::new(text, "native or envoy")),
        }
    }
}

/// What the container runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Program {
    Native,
    Envoy,
    /// The agent alone.
    Proxyless,
}

/// Where the container goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Kubernetes' native sidecar: it starts before the application and stops after it.
    Init,
    /// The application starts once a hook has seen the proxy ready.
    First,
    Last,
}

/// What has been decided about a pod's proxy.
pub(crate) struct Proxy<'a> {
    pub(crate) values: &'a Values,
    pub(crate) config: Config,
    pub(crate) program: Program,
    pub(crate) placement: Placement,
    pub(crate) mode: InterceptionMode,
    /// Or a waypoint: the proxy is the pod's whole purpose.
    pub(crate) is_gateway: bool,
    is_waypoint: bool,
    /// The ConfigMap with additions to Envoy's bootstrap.
    pub(crate) bootstrap: Option<Text>,
    image: String,
    resources: Resources,
}

impl<'a> Proxy<'a> {
    pub(crate) fn plan(
        template: Template,
        pod: &Pod,
        annotations: &mut Annotations,
        surroundings: &Surroundings,
        config: Config,
        values: &'a Values,
    ) -> Result<Self, Refusal> {
        let is_waypoint = template == Template::Waypoint;
        let (defaults, is_gateway) = (&values.global.proxy, is_waypoint || template == Template::Gateway);
        let program = match (template, data_plane(pod, surroundings)?.unwrap_or(defaults.data_plane)) {
            (Template::GrpcAgent, _) => Program::Proxyless,
            (Template::Waypoint, _) | (_, DataPlane::Native) => Program::Native,
            (_, DataPlane::Envoy) => Program::Envoy,
        };
        // A pod needs one regular container.
        let can_be_init = !is_gateway && pod.applications().next().is_some();
        let holds = config.read.hold_application_until_proxy_starts == Some(true)
            || defaults.hold_application_until_proxy_starts
            || program == Program::Proxyless;
        let placement = if can_be_init
            && annotations.switch("sidecar.istio.io/nativeSidecar")?.unwrap_or(defaults.native_sidecar)
        {
            Placement::Init
        } else if holds && !is_gateway {
            Placement::First
        } else {
            Placement::Last
        };
        let mode = match template {
            Template::Sidecar => capture::mode(annotations, config.read.interception_mode)?,
            _ => config.read.interception_mode,
        };
        let config_map = |text: &str| word(text, ".-", "a ConfigMap's name");
        let bootstrap = match program {
            Program::Envoy => annotations.read_with("sidecar.istio.io/bootstrapOverride", config_map)?,
            _ => None,
        };
        // A gateway's size is its Deployment's to say.
        let of_mesh = || if is_gateway { Resources::default() } else { defaults.resources.clone() };
        let (image, resources) =
            (image(program, annotations, values)?, resources(annotations)?.unwrap_or_else(of_mesh));
        Ok(Self { values, config, program, placement, mode, is_gateway, is_waypoint, bootstrap, image, resources })
    }

    /// Zero turns off all that goes through the agent's port.
    pub(crate) fn status_port(&self) -> Option<u16> {
        Some(self.config.read.status_port).filter(|port| *port != 0)
    }

    /// Whether the pod's traffic is redirected to it.
    pub(crate) fn captures(&self) -> bool {
        !self.is_gateway && self.program != Program::Proxyless && self.mode != InterceptionMode::None
    }

    pub(crate) fn metadata(&self) -> impl Iterator<Item = Variable> {
        self.config.read.proxy_metadata.iter().map(|(name, value)| Variable::new(name, value))
    }

    /// What `istio-init` has too. With one image, a node pulls once.
    pub(crate) fn common(&self) -> Container {
        Container {
            image: self.image.clone(),
            image_pull_policy: self.values.global.image_pull_policy.clone(),
            resources: self.resources.clone(),
            ..Container::default()
        }
    }

    /// The container, and the volumes that it mounts.
    pub(crate) fn build(
        &self,
        env: Vec<Variable>,
        annotations: &mut Annotations,
    ) -> Result<(Named, Vec<Named>), Refusal> {
        let audience = self.values.global.sds.token.aud.as_deref().unwrap_or("istio-ca");
        let (volume_mounts, own_volumes) = volumes::for_proxy(audience, self.bootstrap.as_deref());
        let mut container = Named::new(Container {
            name: PROXY,
            args: self.arguments(annotations)?,
            env,
            ports: Vec::from_iter(self.metrics_port()),
            restart_policy: (self.placement == Placement::Init).then_some("Always"),
            lifecycle: self.lifecycle(),
            startup_probe: self.startup_probe(),
            readiness_probe: self.readiness_probe(annotations)?,
            security_context: self.security(annotations)?,
            volume_mounts,
            ..self.common()
        });
        volumes::user_mounts(annotations)?.into_iter().for_each(|mount| container.put("volumeMounts", mount));
        // The first volume of a name counts.
        Ok((container, volumes::user_volumes(annotations)?.into_iter().chain(own_volumes).collect()))
    }

    fn arguments(&self, annotations: &mut Annotations) -> Result<Vec<String>, Refusal> {
        let defaults = &self.values.global.proxy;
        let (command, role, workers) = match (self.program, self.is_gateway) {
            _ if self.is_waypoint => ("proxy", "--role=waypoint", "--workers"),
            (Program::Native, false) => ("proxy", "--role=sidecar", "--workers"),
            (Program::Native, true) => ("proxy", "--role=gateway", "--workers"),
            (_, false) => ("agent", "sidecar", "--concurrency"),
            (_, true) => ("agent", "router", "--concurrency"),
        };
        let domain = format!("--domain=$(POD_NAMESPACE).svc.{}", defaults.cluster_domain);
        let mut arguments = vec![command.into(), role.into(), domain];
        // The agent reads the pod's annotation last, but a ProxyConfig resource goes before that.
        arguments.extend(self.config.read.concurrency.map(|count| format!("{workers}={count}")));
        arguments.extend(logging::flags(self.program, annotations, defaults)?);
        Ok(arguments)
    }

    /// Monitors of Istio's proxies find them by these names.
    fn metrics_port(&self) -> Option<Port> {
        let (name, container_port) = match self.program {
            Program::Proxyless => ("mesh-metrics", self.status_port()?),
            _ => ("http-envoy-prom", METRICS_PORT),
        };
        Some(Port { name, container_port, protocol: "TCP" })
    }

    fn lifecycle(&self) -> Option<Lifecycle> {
        let given = &self.values.global.proxy.lifecycle;
        if !given.is_empty() {
            return Some(Lifecycle::Given(given.clone()));
        }
        let port = format!("--port={}", self.status_port()?);
        let exec = |hook| Command { command: ["lateen", "agent", hook, &port].map(String::from).into() };
        match self.placement {
            // The hook runs when the pod starts to stop, and the signal comes once the application has.
            Placement::Init => Some(Lifecycle::PreStop { exec: exec("drain") }),
            Placement::First => Some(Lifecycle::PostStart { exec: exec("wait") }),
            Placement::Last => None,
        }
    }

    fn startup_probe(&self) -> Option<Probe> {
        let wanted = &self.values.global.proxy.startup_probe;
        (wanted.enabled && self.status_port().is_some()).then(|| probe(0, 1, wanted.failure_threshold))
    }

    fn readiness_probe(&self, annotations: &mut Annotations) -> Result<Option<Probe>, Refusal> {
        if self.status_port().is_none() {
            return Ok(None);
        }
        let defaults = &self.values.global.proxy;
        let mut read = |name, default| {
            let number = annotations.number(&format!("readiness.status.sidecar.istio.io/{name}"), "a whole number");
            number.map(|number| number.unwrap_or(default))
        };
        Ok(Some(probe(
            read("initialDelaySeconds", defaults.readiness_initial_delay_seconds)?,
            read("periodSeconds", defaults.readiness_period_seconds)?,
            read("failureThreshold", defaults.readiness_failure_threshold)?,
        )))
    }

    fn security(&self, annotations: &mut Annotations) -> Result<Security, Refusal> {
        let is_transparent = self.captures() && self.mode == InterceptionMode::Tproxy;
        let binds_low_ports = annotations.switch("sidecar.istio.io/capNetBindService")? == Some(true);
        let needed = [is_transparent.then_some("NET_ADMIN"), binds_low_ports.then_some("NET_BIND_SERVICE")];
        let privileged = self.values.global.proxy.privileged && !self.is_gateway;
        Ok(Security::new(PROXY_ID, PROXY_ID, needed.into_iter().flatten().collect(), privileged))
    }
}

fn probe(initial_delay_seconds: u32, period_seconds: u32, failure_threshold: u32) -> Probe {
    let http_get = HttpGet { path: "/healthz/ready".into(), port: READINESS_PORT };
    Probe { http_get, initial_delay_seconds, period_seconds, timeout_seconds: PROBE_TIMEOUT_SECONDS, failure_threshold }
}

fn data_plane(pod: &Pod, surroundings: &Surroundings) -> Result<Option<DataPlane>, Refusal> {
    let places = [
        ("label", &pod.metadata.labels),
        ("annotation", &pod.metadata.annotations),
        ("namespace's label", &surroundings.labels),
        ("namespace's annotation", &surroundings.annotations),
    ];
    let written = places.into_iter().find_map(|(place, keys)| Some((place, keys.get(DATA_PLANE)?)));
    let parse = |(place, text): (_, &Text)| {
        text.parse().map_err(|reason| Refusal(format!("cannot use the {place} `{DATA_PLANE}`: {reason}")))
    };
    written.map(parse).transpose()
}

pub(crate) fn image(program: Program, annotations: &mut Annotations, values: &Values) -> Result<String, Refusal> {
    let global = &values.global;
    let default = if program == Program::Envoy { &global.proxy.envoy_image } else { &global.proxy.image };
    let annotated = annotations.read_with(IMAGE, |text| word(text, "._-/:@[]", "an image's name"))?;
    let name = annotated.as_ref().unwrap_or(default);
    Ok(if name.contains(['/', ':']) { name.to_string() } else { format!("{}/{name}:{}", global.hub, global.tag.0) })
}

/// Any of the annotations sets all of the mesh's amounts aside, which might be at odds with it.
fn resources(annotations: &mut Annotations) -> Result<Option<Resources>, Refusal> {
    let mut annotated = Resources::default();
    for (amounts, suffix) in [(&mut annotated.requests, ""), (&mut annotated.limits, "Limit")] {
        for (resource, name) in [("cpu", "CPU"), ("memory", "Memory")] {
            let key = format!("sidecar.istio.io/proxy{name}{suffix}");
            let amount = annotations.read_with(&key, |text| quantity(text).map(Into::into))?;
            amounts.extend(amount.map(|amount| (resource.into(), amount)));
        }
    }
    Ok((annotated != Resources::default()).then_some(annotated))
}
