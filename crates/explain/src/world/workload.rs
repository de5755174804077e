//! A Pod or WorkloadEntry, and the proxy that it would connect as.

use std::{net::IpAddr, rc::Rc, str::FromStr, sync::Arc};

use lateen_api::{Kind, Labels, Meta, Resource, ResourceId, Text, kube::PodPhase, mesh::ProxyConfig};
use lateen_compile::{Capture, Claims, Cx, Identity, Proxy, Role, identify, inquiry, trust_domain};
use lateen_handoff::proxy_config;
use lateen_model::Origin;
use lateen_survey::Survey;

use super::{World, ambient};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DataPlane {
    #[default]
    Native,
    Envoy,
}

impl FromStr for DataPlane {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "native" => Ok(Self::Native),
            "envoy" => Ok(Self::Envoy),
            _ => Err("expected `native` or `envoy`"),
        }
    }
}

pub(crate) struct Workload {
    pub(crate) id: ResourceId,
    /// Its controller, or else itself.
    pub(crate) owner: Text,
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) labels: Labels,
    pub(crate) node: Text,
    pub(crate) data_plane: DataPlane,
    /// The node's proxy serves it.
    pub(crate) is_ambient: bool,
    is_waypoint: bool,
    account: Text,
    resource: Resource,
}

/// A workload with what it runs.
#[derive(Clone)]
pub(crate) struct Running<'w> {
    pub(crate) workload: &'w Workload,
    /// `None` if it has no proxy.
    pub(crate) role: Option<Role>,
    /// Who it is to the compiler, even if it has none.
    pub(crate) proxy: Rc<Proxy>,
    /// The name in its certificate.
    pub(crate) identity: Option<Text>,
}

impl Workload {
    pub(super) fn of(resource: &Resource, survey: &Survey, data_plane: DataPlane) -> Option<Self> {
        let (id, mut labels) = (resource.id(), Labels::new());
        let (owner, addresses, node, account) = match resource {
            Resource::Pod(pod) if matches!(pod.spec.phase, Some(PodPhase::Succeeded | PodPhase::Failed)) => {
                return None;
            }
            Resource::Pod(pod) => {
                let owner = if pod.spec.owner.is_empty() { &id.name } else { &pod.spec.owner };
                (owner.clone(), pod.spec.ips.clone(), pod.spec.node_name.clone(), &pod.spec.service_account)
            }
            Resource::WorkloadEntry(entry) => {
                labels.clone_from(&entry.spec.labels);
                (
                    id.name.clone(),
                    Vec::from_iter(entry.spec.address.parse()),
                    Text::default(),
                    &entry.spec.service_account,
                )
            }
            _ => return None,
        };
        labels.extend(resource.meta().labels.clone());
        let namespace =
            survey.get(&ResourceId { kind: Kind::Namespace, namespace: Text::default(), name: id.namespace.clone() });
        let mut places =
            [resource].into_iter().chain(namespace).flat_map(|it| [&it.meta().labels, &it.meta().annotations]);
        let gateway = labels.get(ambient::GATEWAY_NAME).map(|name| ResourceId {
            kind: Kind::KubeGateway,
            name: name.clone(),
            ..id.clone()
        });
        Some(Self {
            data_plane: places.find_map(|keys| keys.get("lateen.mesh/proxy")?.parse().ok()).unwrap_or(data_plane),
            is_ambient: ambient::is_enrolled(resource.meta()),
            is_waypoint: gateway.and_then(|id| survey.get(&id)).is_some_and(ambient::is_waypoint),
            account: account.clone(),
            resource: resource.clone(),
            id,
            owner,
            addresses,
            labels,
            node,
        })
    }

    pub(crate) fn meta(&self) -> &Meta {
        self.resource.meta()
    }

    pub(crate) fn name(&self) -> Text {
        format!("{}/{}", self.id.namespace, self.id.name).into()
    }

    pub(crate) fn owner_name(&self) -> Text {
        format!("{}/{}", self.id.namespace, self.owner).into()
    }

    pub(crate) fn has_labels(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }

    pub(crate) fn running<'w>(&'w self, cx: &Cx) -> Running<'w> {
        let (identity, is_meshed) = inquiry::standing(cx, &self.id).unwrap_or_default();
        let annotations = &self.meta().annotations;
        let templates = annotations.get("inject.istio.io/templates").map_or("", Text::as_str);
        let role = match () {
            () if self.is_waypoint => Some(Role::Waypoint),
            () if lateen_survey::is_gateway(self.meta()) => Some(Role::Gateway),
            () if templates.split(',').any(|name| name.trim().starts_with("grpc-")) => Some(Role::Grpc),
            () if is_meshed || annotations.contains_key("sidecar.istio.io/status") => Some(Role::Sidecar),
            () => None,
        };
        let proxy = self.proxy(cx, role.unwrap_or(Role::Gateway));
        let role = role.or_else(|| cx.about(proxy.clone(), inquiry::is_chosen_as_gateway).then_some(Role::Gateway));
        Running { workload: self, role, proxy, identity }
    }

    pub(crate) fn proxy(&self, cx: &Cx, role: Role) -> Rc<Proxy> {
        let (namespace, annotations) = (self.id.namespace.clone(), &self.meta().annotations);
        let own_config =
            annotations.get(proxy_config::ANNOTATION).and_then(|it| ProxyConfig::parse(it.as_bytes()).ok());
        let claims = Claims {
            role,
            native: role != Role::Grpc && self.data_plane == DataPlane::Native,
            name: self.id.name.clone(),
            addresses: self.addresses.clone(),
            config: own_config.map(|own| Arc::new(overlay(own, inquiry::default_config(cx)))),
            capture: annotations.get("sidecar.istio.io/interceptionMode").map(|mode| Capture::named(mode)),
            proven: Some(Identity {
                trust_domain: trust_domain(cx),
                namespace: namespace.clone(),
                account: self.account.clone(),
            }),
            namespace,
            ..Claims::default()
        };
        // The identity is the workload's own, and no account is reviewed, so there is nothing to refuse.
        Rc::new(identify(cx, &claims).unwrap_or_default())
    }

    /// How many pods it stands for: all of its controller's, if none of them runs yet.
    pub(crate) fn replicas(&self, world: &World) -> usize {
        let controller =
            ResourceId { kind: Kind::Workload, namespace: self.id.namespace.clone(), name: self.owner.clone() };
        match world.survey.get(&controller) {
            Some(Resource::Workload(it)) if world.survey.get(&self.id).is_none() => it.spec.replicas as usize,
            _ => 1,
        }
    }

    /// The resources that may change what its proxy does, in ways that the model does not have.
    pub(crate) fn patches(&self, cx: &Cx, world: &World) -> Vec<Origin> {
        let root = inquiry::root_namespace(cx);
        let kinds = [Kind::EnvoyFilter, Kind::WasmPlugin, Kind::TrafficExtension];
        let all = kinds.into_iter().flat_map(|kind| world.survey.of_kind(kind)).map(|entry| &entry.resource);
        let near = all.filter(|it| [&root, &self.id.namespace].contains(&&it.meta().namespace));
        let selecting = near.filter(|resource| {
            let (selector, targets) = match resource {
                Resource::EnvoyFilter(it) => {
                    (it.spec.workload_selector.as_ref().map(|it| &it.labels), &it.spec.target_refs)
                }
                Resource::WasmPlugin(it) => {
                    (it.spec.selector.as_ref().map(|it| &it.match_labels), &it.spec.target_refs)
                }
                Resource::TrafficExtension(it) => {
                    (it.spec.selector.as_ref().map(|it| &it.match_labels), &it.spec.target_refs)
                }
                _ => return false,
            };
            let gateway = self.labels.get("gateway.networking.k8s.io/gateway-name");
            (targets.is_empty() || targets.iter().any(|target| Some(&target.name) == gateway))
                && selector.is_none_or(|wanted| self.has_labels(wanted))
        });
        selecting
            .map(Resource::id)
            .map(|id| Origin::new(id.kind.name().into(), id.namespace, id.name, "spec".into()))
            .collect()
    }
}

/// Of the fields that bear on traffic.
fn overlay(own: ProxyConfig, mut mesh: ProxyConfig) -> ProxyConfig {
    mesh.proxy_metadata.extend(own.proxy_metadata);
    mesh.gateway_topology = own.gateway_topology.or(mesh.gateway_topology);
    mesh.proxy_headers = own.proxy_headers.or(mesh.proxy_headers);
    mesh
}
