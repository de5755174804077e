//! Istio's Gateway.

use std::sync::Arc;

use lateen_api::{
    Kind, ResourceId,
    istio::{self, ServerTlsMode},
};
use lateen_model::{Address, Host, Text};
use smol_str::format_smolstr;

use super::{Carries, Gateway, RunsOn, Server, server::Termination};
use crate::{
    Cx,
    proxy::selector,
    registry::Protocol,
    routing::Parent,
    spot::Spot,
    store::{Age, non_empty, object},
};

pub(super) fn gateway(cx: &Cx, id: &ResourceId) -> Option<Gateway> {
    let object = object!(cx, Gateway, id)?;
    let spot = Spot::usable(Kind::Gateway, &object, &["servers"])?;
    Some(Gateway {
        age: Age::of(id.kind, &object.meta),
        runs_on: RunsOn::Selected(selector(Some(&object.spec.selector))),
        servers: spot.items("servers", &object.spec.servers).filter_map(|(spot, it)| server(id, &spot, it)).collect(),
    })
}

fn server<'a>(id: &ResourceId, spot: &Spot<'a>, server: &'a istio::Server) -> Option<Server> {
    let protocol = Protocol::named(&server.port.protocol).filter(|_| spot.is_sound_except(&["hosts", "tls"]))?;
    let opened = match server.port.protocol.eq_ignore_ascii_case("https") {
        true => Carries::Http { redirect_to_https: false, grpc_web: false },
        false => Carries::Tcp,
    };
    let (carries, termination) = match &server.tls {
        _ if !spot.field("tls").is_sound() && protocol != Protocol::Tls => return None,
        _ if !spot.field("tls").is_sound() => (opened, Some(Termination::Broken)),
        Some(tls) if protocol == Protocol::Tls => match tls.mode {
            ServerTlsMode::Passthrough => (Carries::Passthrough, None),
            ServerTlsMode::AutoPassthrough => (Carries::Relay, None),
            _ => (opened, Some(Termination::Istio(Arc::new(tls.clone())))),
        },
        tls if protocol.is_http() => {
            let redirect_to_https = tls.as_ref().is_some_and(|tls| tls.https_redirect);
            (Carries::Http { redirect_to_https, grpc_web: protocol == Protocol::GrpcWeb }, None)
        }
        _ => (Carries::Tcp, None),
    };
    let hosts: Vec<_> = spot.sound_items("hosts", &server.hosts).map(|(_, text)| host(&id.namespace, text)).collect();
    (!hosts.is_empty()).then(|| Server {
        parent: Parent::Gateway(id.clone()),
        port: server.port.number,
        bind: non_empty(&server.bind).map(|bind| Address::parse(&bind)),
        hosts,
        carries,
        termination,
        table_name: format_smolstr!("{}.{}.{}", server.port.name, id.name, id.namespace),
        origin: spot.origin(),
    })
}

pub(crate) fn host(own_namespace: &Text, text: &str) -> (Option<Text>, Host) {
    match text.split_once('/') {
        None => (None, Host::new(text)),
        Some(("*", host)) => (None, Host::new(host)),
        Some((".", host)) => (Some(own_namespace.clone()), Host::new(host)),
        Some((namespace, host)) => (Some(namespace.into()), Host::new(host)),
    }
}
