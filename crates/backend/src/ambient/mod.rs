//! Istio's workload API. Every node proxy gets the same tables.

mod address;
mod authorization;

use lateen_compile::{self as compile, Cx, NodeEntry, NodePage};
use lateen_xds::{Resource, ResourceType, Table, View};

use crate::paging::{join, page};

pub(crate) fn view(cx: &Cx) -> View {
    View::default()
        .with(ResourceType::Authorization, cx.get(policies, &()))
        .with(ResourceType::Address, cx.get(addresses, &()))
}

fn addresses(cx: &Cx, (): &()) -> Table {
    fn of_page(cx: &Cx, share: &NodePage) -> Table {
        page(share.entries(cx).iter().flat_map(|entry| cx.get(of_entry, entry)).collect())
    }
    fn of_entry(cx: &Cx, entry: &NodeEntry) -> Vec<Resource> {
        let services = compile::node_services(cx, entry).into_iter().map(address::service);
        services.chain(compile::node_workloads(cx, entry).into_iter().map(address::workload)).collect()
    }
    join(NodePage::of_addresses().map(|share| cx.get(of_page, &share)))
}

fn policies(cx: &Cx, (): &()) -> Table {
    fn of_entry(cx: &Cx, entry: &NodeEntry) -> Option<Resource> {
        compile::node_policy(cx, entry).map(authorization::resource)
    }
    let stored = NodePage::Policies.entries(cx).into_iter().filter_map(|entry| cx.get(of_entry, &entry));
    page(stored.chain([authorization::resource(compile::strict_policy(cx))]).collect())
}

fn octets(ip: std::net::IpAddr) -> Vec<u8> {
    match ip {
        std::net::IpAddr::V4(ip) => ip.octets().into(),
        std::net::IpAddr::V6(ip) => ip.octets().into(),
    }
}
