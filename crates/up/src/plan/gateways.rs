//! The gateways that a cluster would have: a pod and a Service for each Gateway that the manifests give none.

use std::collections::BTreeMap;

use lateen_api::kube::{Pod, Service};
use lateen_api::{Kind, Labels, Object};
use lateen_survey::gateways::{Need, add_port, scheme};

use super::pods::{self, Blueprint, Proxy, Role};
use super::{Manifests, Name, Plan, target_port};
use crate::ProxyKind;

/// A gateway's port, to be published on the host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entrance {
    /// The workload.
    pub(crate) gateway: Name,
    /// As the Gateway names it.
    pub(crate) port: u16,
    /// Where the pods listen.
    pub(crate) target: u16,
    pub(crate) scheme: &'static str,
}

pub(super) fn add(plan: &mut Plan, manifests: &Manifests, kind: ProxyKind) {
    let class = |name: &str| manifests.get(Kind::GatewayClass, "", name);
    let needs = Need::all(manifests.resources(), class);
    let mut made = BTreeMap::new();
    for need in &needs {
        if pods_for(need, plan).next().is_none() && pods::insert(plan, stand_in(need, manifests, kind)) {
            let service = Service { selector: need.stand_in.labels.clone(), ..Service::default() };
            made.insert(Name::of(&need.stand_in), Object::new(need.stand_in.clone(), service));
        }
    }
    for need in &needs {
        let pods: Vec<_> = pods_for(need, plan).cloned().collect();
        for (pod, (port, protocol)) in pods.iter().flat_map(|pod| need.ports.iter().map(move |port| (pod, *port))) {
            let gateway = pod.workload_name();
            if let Some(service) = made.get_mut(&gateway) {
                add_port(&mut service.spec, port, protocol);
            }
            let in_front = plan.ports_in_front_of(&pod.meta).find(|served| served.port == port);
            let target = in_front.and_then(|served| target_port(served, &pod.spec)).unwrap_or(port);
            let is_known = plan.entrances.iter().any(|known| known.gateway == gateway && known.port == port);
            if !is_known && !is_egress(&pod.meta.labels) {
                plan.entrances.insert(Entrance { gateway, port, target, scheme: scheme(protocol) });
            }
        }
    }
    for (name, service) in made {
        plan.services.entry(name).or_insert(service);
    }
}

fn pods_for<'a>(need: &'a Need, plan: &'a Plan) -> impl Iterator<Item = &'a Blueprint> {
    plan.pods.values().filter(|pod| pod.is_gateway() && need.is_met_by(&pod.meta))
}

fn stand_in(need: &Need, manifests: &Manifests, kind: ProxyKind) -> Blueprint {
    Blueprint {
        workload: need.stand_in.name.clone(),
        meta: need.stand_in.clone(),
        spec: Pod { service_account: need.account.clone(), ..Pod::default() },
        proxy: Some(Proxy::new(manifests, kind, Role::Gateway)),
        application: None,
    }
}

fn is_egress(labels: &Labels) -> bool {
    labels.get("istio").is_some_and(|which| which.starts_with("egress"))
}
