//! Findings about gateways.

use lateen_api::{Resource, ResourceId};
use lateen_model::ServerTls;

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
    let gateways = gateways(cx);
    let same_proxies = gateways.iter().filter(|other| other.runs_on == own.runs_on).flat_map(|other| &other.servers);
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
        let mut older = same_proxies.clone().take_while(|other| other.origin != server.origin);
        if let Some((other, why)) = older.find_map(|other| Some((other, conflict(other, server)?))) {
            found.add(Code::Shadowed, field, format!("{} {why}", other.origin));
        }
    }
}

fn conflict(older: &Server, server: &Server) -> Option<String> {
    let is_http = |server: &Server| matches!(server.carries, Carries::Http { .. });
    if (older.port, &older.bind) != (server.port, &server.bind) {
        return None;
    }
    if older.is_tls() != server.is_tls() || !server.is_tls() && is_http(older) != is_http(server) {
        return Some(format!("has port {} for another protocol", server.port));
    }
    let are_twins =
        (&older.termination, older.carries, older.names()) == (&server.termination, server.carries, server.names());
    let shared = server.names().into_iter().find(|name| older.names().contains(name));
    let both_terminate = older.termination.is_some() && server.termination.is_some();
    shared.filter(|_| both_terminate && !are_twins).map(|name| format!("ends TLS for `{name}` on port {}", server.port))
}
