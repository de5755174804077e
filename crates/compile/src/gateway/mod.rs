//! Gateways from both API families, as one list of servers, and the listeners and route tables that they make.

mod hosts;
mod istio;
mod kube;
mod listeners;
mod offer;
mod server;

use std::sync::Arc;

pub(crate) use istio::host as server_host;
pub(crate) use kube::{has_our_class, our_gateway};
use lateen_api::{Kind, ResourceId};
pub use listeners::{gateway_surface, relay_slots};
pub(crate) use offer::Offer;
pub(crate) use server::{Carries, Server, Termination};

use crate::{
    Cx, Engine,
    proxy::{Role, RoleOf, Selector, Serves, proxy_is_in, selects_proxy},
    registry::Served,
    store::{Age, Resources},
};

#[derive(Debug, PartialEq)]
pub(crate) struct Gateway {
    pub(crate) age: Age,
    pub(crate) runs_on: RunsOn,
    pub(crate) servers: Vec<Server>,
}

/// Which proxies a gateway configures.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum RunsOn {
    /// Those with these labels, in any namespace.
    Selected(Option<Selector>),
    /// Those in its own namespace behind one of these services, or else with this label.
    Behind { services: Vec<lateen_model::Host>, label: Selector },
}

pub(crate) fn gateway(cx: &Cx, id: &ResourceId) -> Option<Arc<Gateway>> {
    if id.kind == Kind::Gateway { istio::gateway(cx, id) } else { kube::gateway(cx, id) }.map(Arc::new)
}

fn by_age(cx: &Cx, id: &ResourceId) -> Vec<((), Age)> {
    Vec::from_iter(cx.get(gateway, id).map(|gateway| ((), gateway.age.clone())))
}

/// Oldest first.
pub(crate) fn gateways(cx: &Cx) -> Vec<Arc<Gateway>> {
    cx.lookup(by_age, &()).iter().filter_map(|age| cx.get(gateway, &age.id())).collect()
}

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(by_age, |id| matches!(id.kind, Kind::Gateway | Kind::KubeGateway));
}

/// The service ports in front of the proxy, if it runs this gateway.
fn fronts(cx: &Cx, gateway: &Gateway) -> Option<Vec<Served>> {
    match &gateway.runs_on {
        RunsOn::Selected(selector) => selects_proxy(cx, selector.as_ref()).then(|| cx.ask(Serves).to_vec()),
        RunsOn::Behind { .. } if !proxy_is_in(cx, gateway.age.namespace()) => None,
        RunsOn::Behind { services, label } => {
            let fronts: Vec<_> =
                cx.ask(Serves).iter().filter(|it| services.contains(&it.service.host)).cloned().collect();
            (!fronts.is_empty() || selects_proxy(cx, Some(label))).then_some(fronts)
        }
    }
}

pub(crate) fn runs(cx: &Cx, id: &ResourceId) -> bool {
    cx.get(gateway, id).is_some_and(|gateway| cx.ask(RoleOf) == Role::Gateway && fronts(cx, &gateway).is_some())
}

/// The proxy's servers, oldest first, each with the port that it listens on. A server names the port of the Service
/// in front of the proxy, if there is one.
fn servers_of_proxy(cx: &Cx) -> Vec<(Server, u16)> {
    let mut servers = Vec::new();
    for gateway in gateways(cx) {
        let Some(fronts) = fronts(cx, &gateway) else { continue };
        let listening =
            |port| fronts.iter().find(|served| served.port.number == port).map_or(port, |served| served.target);
        servers.extend(gateway.servers.iter().map(|server| (server.clone(), listening(server.port))));
    }
    servers
}
