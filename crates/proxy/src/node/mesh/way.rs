//! Where a connection to an address goes.

use std::{net::SocketAddr, sync::Arc};

use lateen_model::{HBONE_PORT, Text};
use lateen_proto::workload::{Mode, Scope};

use super::{Mesh, Service, Waypoint, Workload};
use crate::by_weight;

pub(in crate::node) struct Way {
    /// Absent, it goes to the address that was dialled, which is not the mesh's.
    pub(in crate::node) workload: Option<Arc<Workload>>,
    pub(in crate::node) port: u16,
    pub(in crate::node) tunnel: Option<Tunnel>,
}

pub(in crate::node) struct Tunnel {
    /// The workload must prove one of them.
    pub(in crate::node) identities: Vec<Text>,
    /// It is then asked for the address that was dialled, and not for its own.
    pub(in crate::node) is_waypoint: bool,
}

impl Way {
    fn to(workload: &Arc<Workload>, port: u16, service: Option<&Service>, is_waypoint: bool) -> Self {
        let others = service.iter().flat_map(|it| &it.identities).cloned();
        let identities = [workload.identity()].into_iter().chain(others).collect();
        let tunnel = (is_waypoint || workload.kind.takes_hbone).then_some(Tunnel { identities, is_waypoint });
        Self { workload: Some(workload.clone()), port, tunnel }
    }
}

impl Mesh {
    /// With the service that has the address, if one does.
    pub(in crate::node) fn way(
        &self,
        caller: &Workload,
        dialled: SocketAddr,
    ) -> (Option<Arc<Service>>, Result<Way, String>) {
        let (workload, port) = (self.workload_at(dialled.ip()), dialled.port());
        let service = self.services.at(dialled.ip(), &caller.kind.described.namespace);
        // A block of addresses may take in pods.
        let service = service.filter(|it| workload.is_none() || it.single_addresses().any(|own| own == dialled.ip()));
        let outside = Way { workload: None, port, tunnel: None };
        let way = match (service, workload) {
            (Some(service), _) => match &service.waypoint {
                Some(waypoint) => self.through(waypoint, caller),
                None if service.mode == Mode::Passthrough => {
                    Ok(workload.map_or(outside, |it| Way::to(it, port, None, false)))
                }
                None => self.to_member(service, port, caller, false),
            },
            (None, Some(workload)) => match &workload.kind.waypoint {
                Some(waypoint) => self.through(waypoint, caller),
                None => Ok(Way::to(workload, port, None, false)),
            },
            (None, None) => Ok(outside),
        };
        (service.cloned(), way)
    }

    fn through(&self, waypoint: &Waypoint, caller: &Workload) -> Result<Way, String> {
        let (service, workload) = match waypoint {
            Waypoint::Service(key) => (self.services.named(key), None),
            Waypoint::Address(address) => {
                (self.services.at(*address, &caller.kind.described.namespace), self.workload_at(*address))
            }
            Waypoint::Unreadable => (None, None),
        };
        match (service, workload) {
            (Some(service), _) => self.to_member(service, HBONE_PORT, caller, true),
            (None, Some(workload)) => Ok(Way::to(workload, HBONE_PORT, None, true)),
            (None, None) => Err("the destination has a waypoint, which is not there".into()),
        }
    }

    fn to_member(&self, service: &Service, port: u16, caller: &Workload, is_waypoint: bool) -> Result<Way, String> {
        if !service.ports.iter().any(|(own, _)| *own == port) {
            return Err(format!("the service {} has no port {port}", service.host));
        }
        let usable = self.members(service).iter().filter(|it| {
            (it.is_healthy || service.takes_unhealthy) && it.kind.network == self.network && it.capacity > 0
        });
        let candidates = usable.filter_map(|member| {
            let target = member.kind.services.iter().find(|it| it.service == service.key)?.target(service, port)?;
            let nearness = service.preferences.iter().take_while(|scope| shares(**scope, caller, member)).count();
            (service.mode != Mode::Strict || nearness == service.preferences.len())
                .then_some((nearness, member, target))
        });
        let mut candidates: Vec<_> = candidates.collect();
        let nearest = candidates.iter().map(|(nearness, ..)| *nearness).max();
        candidates.retain(|(nearness, ..)| Some(*nearness) == nearest);
        let chosen = by_weight(&candidates, |(_, member, _)| member.capacity).map(|position| candidates[position]);
        let (_, member, target) =
            chosen.ok_or_else(|| format!("the service {} has no healthy endpoint", service.host))?;
        Ok(Way::to(member, target, Some(service), is_waypoint))
    }
}

fn shares(scope: Scope, a: &Workload, b: &Workload) -> bool {
    let [a, b] = [a, b].map(|it| match scope {
        Scope::Region => &it.place.locality.region,
        Scope::Zone => &it.place.locality.zone,
        Scope::Subzone => &it.place.locality.subzone,
        Scope::Node => &it.place.node,
        Scope::Cluster => &it.kind.described.cluster,
        Scope::Network | Scope::Unspecified => &it.kind.network,
    });
    a == b
}
