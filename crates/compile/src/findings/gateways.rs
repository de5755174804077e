//! Findings about gateways.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lateen_api::{Resource, ResourceId};
use lateen_model::{ServerTls, Text};

use super::{Code, Findings, Topic};
use crate::{
    Cx, credential,
    gateway::{Carries, RunsOn, Server, gateway, gateways},
    store,
};

pub(super) fn check(cx: &Cx, id: &ResourceId, resource: &Resource, found: &mut Findings) {
    let Some(own) = cx.get(gateway, id) else {
        // A Gateway without errors that is not ours is another controller's.
        return if resource.problems().iter().any(|problem| problem.is_error()) {
            found.ignored()
        };
    };
    // An Istio Gateway's secrets are in the namespace of the proxy that it selects, usually its own or the root.
    let certain = matches!(own.runs_on, RunsOn::Behind { .. });
    let shadowed = cx.get(shadowed_servers, &());
    for server in &own.servers {
        let field = server.origin.field();
        if let Some(termination) = &server.termination {
            let Some(tls) = termination.settings(cx, &id.namespace) else {
                found.add(
                    Code::Unresolved,
                    field,
                    "connections are closed: the TLS settings have an error, or need a ReferenceGrant",
                );
                continue;
            };
            let is_usable = |tls: &ServerTls| tls.stored().all(|stored| cx.get(credential, stored).is_ok());
            let root = store::mesh(cx).spec.root_namespace.clone();
            let is_in_root = !certain && termination.settings(cx, &root).is_some_and(|tls| is_usable(&tls));
            for reason in tls.stored().filter(|_| !is_in_root).filter_map(|stored| cx.get(credential, stored).err()) {
                let scope = if certain { String::new() } else { format!("on proxies in `{}`, ", id.namespace) };
                found.unresolved(Topic::Credential, field, format!("{scope}connections are closed, because {reason}"));
            }
        }
        if let Some(why) = shadowed.get(&(id.clone(), field.into())) {
            found.add(Code::Shadowed, field, why);
        }
    }
}

/// For each server that conflicts with an older one, by its gateway and field: the oldest such, and why.
fn shadowed_servers(cx: &Cx, (): &()) -> Arc<BTreeMap<(ResourceId, Text), String>> {
    let gateways = gateways(cx);
    let servers = gateways.iter().flat_map(|gateway| gateway.servers.iter().map(move |server| (gateway, server)));
    // For each port, and for each name whose TLS is ended on it, only the servers that conflict with all before them:
    // whatever conflicts with another conflicts with one of these too.
    let mut earlier = HashMap::<_, Vec<(usize, &Server)>>::new();
    let mut shadowed = BTreeMap::new();
    for (position, (gateway, server)) in servers.enumerate() {
        let names = server.termination.iter().flat_map(|_| server.names()).map(Some);
        let mut rivals = Vec::new();
        for name in names.chain([None]) {
            let is_of_port = name.is_none();
            let kept = earlier.entry((&gateway.runs_on, server.port, &server.bind, name)).or_default();
            rivals.extend(kept.iter().filter_map(|(at, older)| Some((*at, &older.origin, conflict(older, server)?))));
            let is_new = match is_of_port {
                true => kept.iter().all(|(_, older)| speaks_otherwise(older, server)),
                false => kept.len() < 2 && kept.iter().all(|(_, older)| conflict(older, server).is_some()),
            };
            kept.extend(is_new.then_some((position, server)));
        }
        if let Some((_, older, why)) = rivals.into_iter().min_by_key(|(at, ..)| *at) {
            shadowed.insert((gateway.age.id(), server.origin.field().into()), format!("{older} {why}"));
        }
    }
    Arc::new(shadowed)
}

fn speaks_otherwise(older: &Server, server: &Server) -> bool {
    let is_http = |server: &Server| matches!(server.carries, Carries::Http { .. });
    older.is_tls() != server.is_tls() || !server.is_tls() && is_http(older) != is_http(server)
}

/// For two servers on one port.
fn conflict(older: &Server, server: &Server) -> Option<String> {
    if speaks_otherwise(older, server) {
        return Some(format!("has port {} for another protocol", server.port));
    }
    let are_twins =
        (&older.termination, older.carries, older.names()) == (&server.termination, server.carries, server.names());
    let shared = server.names().into_iter().find(|name| older.names().contains(name));
    let both_terminate = older.termination.is_some() && server.termination.is_some();
    shared.filter(|_| both_terminate && !are_twins).map(|name| format!("ends TLS for `{name}` on port {}", server.port))
}
