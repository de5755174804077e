//! From the name of an upstream to the service that stands behind it.

use std::{collections::BTreeMap, sync::Arc};

use lateen_model::{Host, ServiceKey, UpstreamId};
use lateen_reactive::Hashed;

use super::{Slot, slots};
use crate::{Cx, Page, Role, Scope, pages::paginate, proxy::RoleOf, relay_slots, service_pages};

/// All that a proxy may call, but for [`authorizers_out_of_scope`](crate::authorizers_out_of_scope).
#[derive(Debug, PartialEq, Eq)]
pub struct Destinations {
    services: BTreeMap<Host, ServiceKey>,
    relays: BTreeMap<UpstreamId, Slot>,
}

pub fn destinations(cx: &Cx, scope: &Hashed<Scope>) -> Arc<Destinations> {
    let services = cx.get(service_pages, scope);
    let relays = if cx.ask(RoleOf) == Role::Gateway { cx.get(relay_slots, &()) } else { Arc::default() };
    Arc::new(Destinations {
        services: services.iter().flat_map(|page| page.iter()).map(|key| (key.host.clone(), key.clone())).collect(),
        relays: relays.iter().flat_map(|page| page.iter()).map(|slot| (slot.id(), slot.clone())).collect(),
    })
}

impl Destinations {
    pub fn slot(&self, cx: &Cx, id: &UpstreamId) -> Option<Slot> {
        let UpstreamId::Outbound { host, port, subset } = id else { return self.relays.get(id).cloned() };
        cx.get(slots, self.services.get(host)?)
            .iter()
            .find(|slot| slot.port == *port && slot.subset == *subset)
            .cloned()
    }

    /// The slots of those that exist.
    pub fn pages<'a>(&self, cx: &Cx, ids: impl IntoIterator<Item = &'a UpstreamId>) -> Vec<Page<Slot>> {
        let slots = ids.into_iter().filter_map(|id| self.slot(cx, id));
        paginate(cx, slots.map(|slot| (slot.service.namespace.clone(), slot)), Slot::clone)
    }
}
