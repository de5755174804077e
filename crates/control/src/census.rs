//! Counts of the resources and their changes, under istiod's names.

use std::collections::BTreeMap;

use lateen_api::{Kind, Resource, ResourceId};
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

/// They count only upwards. As counters their names would gain `_total`.
type Events = Family<[(&'static str, &'static str); 2], Gauge>;

#[derive(Default)]
pub(crate) struct Census {
    services: Gauge,
    virtual_services: Gauge,
    registry_events: Events,
    config_events: Events,
    /// What each resource adds to its gauge.
    shares: BTreeMap<ResourceId, i64>,
}

impl Census {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let census = Self::default();
        let pilot = registry.sub_registry_with_prefix("pilot");
        pilot.register("services", "Services, and hosts of ServiceEntries", census.services.clone());
        pilot.register("virt_services", "VirtualServices", census.virtual_services.clone());
        pilot.register("k8s_reg_events", "Changes to Kubernetes' own kinds", census.registry_events.clone());
        pilot.register("k8s_cfg_events", "Changes to the other kinds", census.config_events.clone());
        census
    }

    pub(crate) fn count(&mut self, id: &ResourceId, resource: Option<&Resource>, was_stored: bool) {
        let event = match resource {
            None => "delete",
            Some(_) if was_stored => "update",
            Some(_) => "add",
        };
        let (events, kind) = match id.kind {
            Kind::Service => (&self.registry_events, "Services"),
            Kind::Pod => (&self.registry_events, "Pods"),
            Kind::Node => (&self.registry_events, "Nodes"),
            Kind::Namespace => (&self.registry_events, "Namespaces"),
            Kind::EndpointSlice => (&self.registry_events, "EndpointSlice"),
            kind => (&self.config_events, kind.name()),
        };
        events.get_or_create(&[("type", kind), ("event", event)]).inc();

        let gauge = match id.kind {
            Kind::Service | Kind::ServiceEntry => &self.services,
            Kind::VirtualService => &self.virtual_services,
            _ => return,
        };
        gauge.dec_by(self.shares.remove(id).unwrap_or(0));
        if let Some(resource) = resource {
            let share = if let Resource::ServiceEntry(entry) = resource { entry.spec.hosts.len() as i64 } else { 1 };
            gauge.inc_by(share);
            self.shares.insert(id.clone(), share);
        }
    }
}
