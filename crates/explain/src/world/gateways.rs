//! Stand-ins for the gateways that files describe and nothing runs yet.

use std::{collections::BTreeMap, net::Ipv4Addr};

use lateen_api::{
    Kind, Labels, Object, Resource, ResourceId,
    kube::{ConditionStatus, Pod, PodCondition, PodPhase, Service},
};
use lateen_survey::{
    Deployed, Survey,
    gateways::{Need, add_port},
};

use super::ambient;

/// Beside the survey's own stand-ins. Each gateway has two, for its pod and its Service.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(240, 243, 0, 2);

pub(crate) fn deployed(survey: &Survey) -> Vec<Resource> {
    let Deployed { mut resources, stand_ins } = survey.deployed();
    ambient::enrol(survey, &stand_ins, &mut resources);
    let class =
        |name: &str| survey.get(&ResourceId { kind: Kind::GatewayClass, namespace: "".into(), name: name.into() });
    let of_files = || survey.entries().filter(|entry| entry.file.is_some()).map(|entry| &entry.resource);
    let mut made = BTreeMap::<ResourceId, (Object<Pod>, Object<Service>)>::new();
    let waypoints = of_files().filter(|it| ambient::is_waypoint(it)).map(Need::of_waypoint);
    for need in Need::all(of_files().filter(|it| !names_its_service(it)), class).into_iter().chain(waypoints) {
        let id = ResourceId::new(Kind::Service, &need.stand_in);
        let is_met = |resource: &Resource| resource.kind() == Kind::Pod && need.is_met_by(resource.meta());
        if survey.get(&id).is_some() || resources.iter().any(is_met) {
            continue;
        }
        let id = made.iter().find(|(_, (pod, _))| need.is_met_by(&pod.meta)).map_or(id, |(id, _)| id.clone());
        let address = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + 2 * made.len() as u32);
        let (_, service) = made.entry(id).or_insert_with(|| stand_in(&need, address));
        need.ports.iter().for_each(|(port, protocol)| add_port(&mut service.spec, *port, *protocol));
    }
    resources.extend(made.into_values().flat_map(|(pod, service)| [pod.into(), service.into()]));
    resources
}

/// Such a Gateway is run by its user.
fn names_its_service(resource: &Resource) -> bool {
    matches!(resource, Resource::KubeGateway(it) if it.spec.addresses.iter().any(|it| it.address_type == "Hostname"))
}

fn stand_in(need: &Need, address: Ipv4Addr) -> (Object<Pod>, Object<Service>) {
    let mut meta = need.stand_in.clone();
    let cluster_ips = vec![Ipv4Addr::from_bits(address.to_bits() + 1).into()];
    let service = Service { selector: meta.labels.clone(), cluster_ips, ..Service::default() };
    let service = Object::new(meta.clone(), service);
    meta.annotations = Labels::from([("inject.istio.io/templates".into(), "gateway".into())]);
    let pod = Pod {
        service_account: need.account.clone(),
        phase: Some(PodPhase::Running),
        ips: vec![address.into()],
        conditions: vec![PodCondition { condition_type: "Ready".into(), status: ConditionStatus::True }],
        ..Pod::default()
    };
    (Object::new(meta, pod), service)
}
