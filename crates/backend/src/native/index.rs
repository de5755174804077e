//! The list of what is in scope. Each page is named after its first entry, so a change renames at most its own.

use std::sync::Arc;

use lateen_compile::{self as compile, Cx, HostPlan, Page, RouteTable, Surface};
use lateen_model::{
    Binding, Listener, Text,
    native::{Index, ListedHost, ListedListener, ListedTable, Name, Piece},
};
use lateen_reactive::Hashed;
use lateen_xds::{Resource, Table};

use super::bundle::{Encoded, References};
use crate::paging::{join, page};

pub(super) fn table(cx: &Cx, surface: &Surface) -> Table {
    let listeners = surface.listeners.iter().map(|page| cx.get(of_listeners, page));
    join(listeners.chain(surface.tables.iter().map(|page| cx.get(of_tables, page))))
}

fn encode(name: &str, index: Index) -> Option<Resource> {
    Some(Encoded::new(Name::Index(name), &Piece::Index(Arc::new(index)), References::default())?.resource)
}

fn of_listeners(_: &Cx, listeners: &Page<Hashed<Listener>>) -> Table {
    let listed = listeners.iter().filter(|listener| listener.binding == Binding::Virtual).map(|it| ListedListener {
        name: it.name.clone(),
        addresses: it.address.ip().into_iter().chain(it.alternates.iter().copied()).collect(),
        port: it.port,
    });
    let listeners: Vec<_> = listed.collect();
    let name = listeners.first().map(|first| format!("listeners/{}", first.name));
    page(Vec::from_iter(name.and_then(|name| encode(&name, Index { listeners, ..Index::default() }))))
}

/// Each service that is told apart by its address has a table of one host. Those share a page.
fn of_tables(cx: &Cx, tables: &Page<Hashed<RouteTable>>) -> Table {
    let (mut listed, mut resources) = (Vec::new(), Vec::new());
    for table in tables.iter() {
        let (name, ignore_port) = (table.name.clone(), table.ignore_port);
        let hosts = match &table.hosts[..] {
            [only] if only.len() == 1 => hosts(cx, only),
            pages => {
                resources
                    .extend(pages.iter().filter_map(|it| cx.get(of_hosts, &(name.clone(), ignore_port, it.clone()))));
                Vec::new()
            }
        };
        listed.push(ListedTable { name, ignore_port, hosts });
    }
    let name = listed.first().map(|first| format!("tables/{}", first.name));
    resources.extend(name.and_then(|name| encode(&name, Index { tables: listed, ..Index::default() })));
    page(resources)
}

fn of_hosts(cx: &Cx, (table, ignore_port, plans): &(Text, bool, Page<Hashed<HostPlan>>)) -> Option<Resource> {
    let hosts = hosts(cx, plans);
    let name = format!("hosts/{table}/{}", hosts.first()?.name);
    let tables = vec![ListedTable { name: table.clone(), ignore_port: *ignore_port, hosts }];
    encode(&name, Index { tables, ..Index::default() })
}

fn hosts(cx: &Cx, plans: &[Hashed<HostPlan>]) -> Vec<ListedHost> {
    let listed = plans.iter().map(|it| ListedHost { name: it.name().clone(), domains: compile::host_domains(cx, it) });
    listed.filter(|host| !host.domains.is_empty()).collect()
}
