//! The table from which an agent answers its application's DNS queries.

use lateen_compile::{self as compile, Cx, Page, Scope};
use lateen_model::ServiceKey;
use lateen_proto::istio::{NameInfo, NameTable};
use lateen_reactive::Hashed;
use lateen_xds::{self as xds, Chunk, Resource, ResourceType, SINGLETON, Table};

use crate::wire::{Needs, texts};

/// Empty unless the proxy captures DNS.
pub(crate) fn table(cx: &Cx) -> Table {
    if compile::captures_dns(cx) { cx.get(of_scope, &cx.get(compile::scope, &())) } else { Table::default() }
}

fn of_scope(cx: &Cx, scope: &Hashed<Scope>) -> Table {
    let chunks = cx.get(compile::service_pages, scope).iter().map(|page| cx.get(of_page, page)).collect();
    Table::new(vec![xds::Page::new(vec![Resource::new(ResourceType::NameTable, SINGLETON, chunks)])])
}

fn of_page(cx: &Cx, services: &Page<ServiceKey>) -> Chunk {
    let names = services.iter().flat_map(|service| compile::names(cx, service)).map(|(host, name)| {
        let registry = if name.short.is_some() { "Kubernetes" } else { "External" }.into();
        let (shortname, namespace) = name.short.unwrap_or_default();
        (
            host.to_string(),
            NameInfo {
                ips: texts(&name.addresses),
                registry,
                shortname: shortname.into(),
                namespace: namespace.into(),
            },
        )
    });
    Needs::default().chunk(&NameTable { table: names.collect() })
}
