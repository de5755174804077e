//! The DNS answers of a proxy that captures its application's queries.

use std::{collections::BTreeMap, net::IpAddr};

use lateen_model::{Address, Host, ServiceKey, Text};

use crate::{
    Cx,
    proxy::{CapturesDns, FamiliesOf},
    registry::{Resolution, members, service},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub addresses: Vec<IpAddr>,
    /// For a name in the cluster's own domain: the part before the namespace, and the namespace.
    pub short: Option<(Text, Text)>,
}

pub fn captures_dns(cx: &Cx) -> bool {
    cx.ask(CapturesDns)
}

/// A service's host and, if it is headless, its pods' names. What is missing here is left to the cluster's DNS.
pub fn names(cx: &Cx, key: &ServiceKey) -> BTreeMap<Host, Name> {
    let mut names = BTreeMap::<Host, Name>::new();
    let Some(service) = cx.get(service, key) else { return names };
    let families = cx.ask(FamiliesOf);
    let mut add = |host: Host, short: Text, ip: IpAddr| {
        let short = service.is_kubernetes().then(|| (short, key.namespace.clone()));
        if families.reach(ip) && !ip.is_unspecified() {
            let name = names.entry(host).or_insert(Name { addresses: Vec::new(), short });
            name.addresses.extend((!name.addresses.contains(&ip)).then_some(ip));
        }
    };
    for address in service.addresses.iter().filter(|net| net.prefix_len() == net.max_prefix_len()) {
        add(key.host.clone(), service.name.clone(), address.addr());
    }
    if service.addresses.is_empty() && service.resolution == Resolution::Dialled {
        for member in
            service.sources.iter().flat_map(|source| cx.get(members, source).to_vec()).filter(|member| member.ready)
        {
            let own_name = member.workload.dns_name.as_ref().filter(|(_, subdomain)| *subdomain == service.name);
            for ip in member.addresses.iter().filter_map(Address::ip) {
                add(key.host.clone(), service.name.clone(), ip);
                if let Some((pod, _)) = own_name {
                    add(Host::new(&format!("{pod}.{}", key.host)), format!("{pod}.{}", service.name).into(), ip);
                }
            }
        }
    }
    names
}
