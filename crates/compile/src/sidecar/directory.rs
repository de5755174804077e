//! A sidecar's outbound listeners and route tables by name, for a proxy that asks for them one at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use lateen_model::{Listener, Text};
use lateen_reactive::Hashed;

use super::{
    Scope,
    outbound::{is_at, outbound_of_any_pod, own_addresses},
};
use crate::{Cx, RouteTable};

/// Has what [`outbound`](super::outbound) has, and is shared by all the pods of a scope.
#[derive(Debug, PartialEq, Eq)]
pub struct Directory {
    listeners: BTreeMap<Text, Hashed<Listener>>,
    tables: BTreeMap<Text, Hashed<RouteTable>>,
    pods: Hashed<BTreeSet<IpAddr>>,
}

pub fn directory(cx: &Cx, scope: &Hashed<Scope>) -> Arc<Directory> {
    let (surface, pods) = cx.get(outbound_of_any_pod, scope);
    Arc::new(Directory {
        listeners: surface.all_listeners().map(|it| (it.name.clone(), it.clone())).collect(),
        tables: surface.all_tables().map(|it| (it.name.clone(), it.clone())).collect(),
        pods,
    })
}

impl Directory {
    pub fn listener(&self, cx: &Cx, name: &str) -> Option<&Hashed<Listener>> {
        self.listeners.get(name).filter(|listener| !is_at(listener, &own_addresses(cx, self.pods.clone())))
    }

    pub fn table(&self, name: &str) -> Option<&Hashed<RouteTable>> {
        self.tables.get(name)
    }
}
