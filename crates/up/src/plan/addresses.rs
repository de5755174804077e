//! The cluster's address ranges, and handing them out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use ipnet::Ipv4Net;
use lateen_api::Object;
use lateen_api::kube::{IpFamily, Service, ServiceType};

use super::Name;

pub(crate) const POD_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 244, 0, 0), 16);
pub(crate) const SERVICE_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16);
/// Every pod's next hop. The control plane listens here, and so does DNS for the proxies themselves.
pub(crate) const ROUTER: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 1);
/// The name server of applications.
pub(crate) const CLUSTER_DNS: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 10);
/// The first addresses of each range are the cluster's own.
const RESERVED: u16 = 11;

#[derive(Default)]
pub(crate) struct Addresses {
    pods: Cursor,
    services: Cursor,
    assigned: BTreeMap<Name, Ipv4Addr>,
}

/// It goes round its range, so that a freed address is not used again while someone may remember it.
#[derive(Default)]
struct Cursor(u16);

impl Cursor {
    fn next(&mut self, range: Ipv4Net, is_taken: impl Fn(Ipv4Addr) -> bool) -> Option<Ipv4Addr> {
        let candidates = (0..u16::MAX).map(|_| {
            self.0 = self.0.wrapping_add(1).max(RESERVED);
            Ipv4Addr::from_bits(range.network().to_bits() + u32::from(self.0))
        });
        candidates.into_iter().find(|address| !is_taken(*address))
    }
}

impl Addresses {
    pub(crate) fn for_pod(&mut self, is_taken: impl Fn(Ipv4Addr) -> bool) -> Option<Ipv4Addr> {
        self.pods.next(POD_RANGE, is_taken)
    }

    /// Leaves each Service one IPv4 address: its own if it names one, else the same as last time.
    pub(super) fn assign(&mut self, services: &mut BTreeMap<Name, Object<Service>>) {
        let declared = services.values().flat_map(|service| service.spec.cluster_ips.clone());
        let mut taken: BTreeSet<IpAddr> = declared.collect();
        self.assigned.retain(|name, address| services.contains_key(name) && taken.insert((*address).into()));
        for (name, Object { spec, .. }) in services {
            spec.cluster_ips.retain(IpAddr::is_ipv4);
            spec.ip_families.retain(|family| *family == IpFamily::V4);
            if spec.cluster_ips.is_empty() && !spec.headless && spec.service_type != ServiceType::ExternalName {
                let fresh = || self.services.next(SERVICE_RANGE, |address| taken.contains(&address.into()));
                let Some(address) = self.assigned.get(name).copied().or_else(fresh) else { continue };
                taken.insert(address.into());
                self.assigned.insert(name.clone(), address);
                spec.cluster_ips.push(address.into());
            }
        }
    }
}
