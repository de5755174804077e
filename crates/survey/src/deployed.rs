//! What Kubernetes would make of the resources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lateen_api::kube::{
    CANONICAL_NAME, CANONICAL_REVISION, ConditionStatus, Controller, Names, Pod, PodCondition, PodPhase, Service,
    ServiceType, Workload,
};
use lateen_api::{Kind, Meta, Object, Resource, ResourceId, Text};

use crate::addresses::Pool;
use crate::{Entry, Survey, is_gateway, wants_sidecar};

/// A survey's resources as if they had been applied and had started.
///
/// A controller that wants Pods and has none stands in as one, which is ready, and so does a file's Pod that has no
/// status. Their addresses are in 240.241.0.0/16. A Service that lacks an address has one in 240.242.0.0/16.
#[derive(Clone, Debug, Default)]
pub struct Deployed {
    /// For `Compiler::new`. It has only the kinds that a control plane reads.
    pub resources: Vec<Resource>,
    /// Each Pod that does not run, and the controller or Pod that it was made from.
    pub stand_ins: BTreeMap<ResourceId, ResourceId>,
}

impl Survey {
    pub fn deployed(&self) -> Deployed {
        let (mut pod_addresses, mut service_addresses) = (Pool::for_pods(), Pool::for_services());
        let (mut deployed, mut started) = (Deployed::default(), Vec::new());
        let owners: BTreeSet<_> = self.pods().map(|pod| (&pod.meta.namespace, &pod.spec.owner)).collect();
        for Entry { resource, file, written } in self.entries() {
            let (pod, is_all_proxy) = match resource {
                Resource::Pod(pod) if file.is_some() && pod.spec.phase.is_none() && pod.spec.ips.is_empty() => {
                    (Object::clone(pod), false)
                }
                Resource::Workload(controller) => {
                    let Object { meta, spec, .. } = &**controller;
                    if spec.replicas == 0 || owners.contains(&(&meta.namespace, &meta.name)) {
                        continue;
                    }
                    let is_all_proxy = matches!(&spec.containers[..], [only] if only.name == "istio-proxy");
                    (self.replica(meta, spec, written.kind == "StatefulSet"), is_all_proxy)
                }
                Resource::Service(service) if lacks_address(&service.spec) => {
                    let mut service = Object::clone(service);
                    service.spec.cluster_ips.extend(service_addresses.take(&service.meta));
                    deployed.resources.push(service.into());
                    continue;
                }
                _ => {
                    deployed.resources.extend(Kind::ALL.contains(&resource.kind()).then(|| resource.clone()));
                    continue;
                }
            };
            deployed.stand_ins.insert(ResourceId::new(Kind::Pod, &pod.meta), resource.id());
            started.push(Arc::new(self.start(pod, is_all_proxy, &mut pod_addresses)));
        }
        self.drop_outdated_slices(&mut deployed.resources, &started);
        deployed.resources.extend(started.into_iter().map(Resource::Pod));
        deployed
    }

    fn pods(&self) -> impl Iterator<Item = &Object<Pod>> {
        self.of_kind(Kind::Pod).filter_map(|it| if let Resource::Pod(pod) = &it.resource { Some(&**pod) } else { None })
    }

    /// It has its controller's name, unless a Pod has taken that.
    fn replica(&self, owner: &Meta, template: &Workload, is_numbered: bool) -> Object<Pod> {
        let name = if is_numbered { format!("{}-0", owner.name).into() } else { owner.name.clone() };
        let mut id = ResourceId { kind: Kind::Pod, namespace: owner.namespace.clone(), name };
        while self.get(&id).is_some() {
            id.name = format!("{}-new", id.name).into();
        }
        let (labels, annotations) = (template.labels.clone(), template.annotations.clone());
        let mut meta = Meta { name: id.name, labels, annotations, ..owner.clone() };
        let mut spec = Pod { owner: owner.name.clone(), ..template.pod.clone() };
        if let Controller::Stateful { service } = &template.controller {
            meta.labels.insert("statefulset.kubernetes.io/pod-name".into(), meta.name.clone());
            (spec.hostname, spec.subdomain) = (meta.name.clone(), service.clone());
        }
        Object::new(meta, spec)
    }

    fn start(&self, mut pod: Object<Pod>, is_all_proxy: bool, addresses: &mut Pool) -> Object<Pod> {
        let Object { meta, spec, .. } = &mut pod;
        let namespace = ResourceId { kind: Kind::Namespace, namespace: Text::default(), name: meta.namespace.clone() };
        if wants_sidecar(meta, spec, self.get(&namespace).map(|it| &it.meta().labels)) {
            let names = Names::of(if spec.owner.is_empty() { &meta.name } else { &spec.owner }, &meta.labels);
            meta.labels.insert(CANONICAL_NAME[0].into(), names.canonical_service);
            meta.labels.insert(CANONICAL_REVISION[0].into(), names.canonical_revision);
            if !is_all_proxy && !is_gateway(meta) {
                meta.labels.entry("security.istio.io/tlsMode".into()).or_insert("istio".into());
            }
        }
        spec.phase = Some(PodPhase::Running);
        spec.ips.extend(addresses.take(meta));
        spec.conditions = vec![PodCondition { condition_type: "Ready".into(), status: ConditionStatus::True }];
        pod
    }

    /// A Service's slices do not list a stand-in. Without them, its endpoints are the Pods that it selects.
    fn drop_outdated_slices(&self, resources: &mut Vec<Resource>, stand_ins: &[Arc<Object<Pod>>]) {
        if self.of_kind(Kind::EndpointSlice).next().is_none() {
            return;
        }
        let mut by_label = BTreeMap::<_, Vec<_>>::new();
        for Object { meta, .. } in stand_ins.iter().map(|pod| &**pod) {
            meta.labels.iter().for_each(|label| by_label.entry((&meta.namespace, label)).or_default().push(meta));
        }
        let is_outdated = |slice: &Meta| {
            let name = slice.labels.get("kubernetes.io/service-name")?.clone();
            let id = ResourceId { kind: Kind::Service, namespace: slice.namespace.clone(), name };
            let Resource::Service(service) = self.get(&id)? else { return None };
            let (namespace, selector) = (&service.meta.namespace, &service.spec.selector);
            let having = |label| by_label.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
            let fewest = selector.iter().map(having).min_by_key(|pods| pods.len())?;
            Some(fewest.iter().any(|pod| selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value))))
        };
        resources.retain(|it| it.kind() != Kind::EndpointSlice || is_outdated(it.meta()) != Some(true));
    }
}

fn lacks_address(service: &Service) -> bool {
    service.cluster_ips.is_empty() && !service.headless && service.service_type != ServiceType::ExternalName
}
