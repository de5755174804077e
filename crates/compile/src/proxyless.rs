//! What a gRPC library is told about the one target or port that it asks for.

use std::{collections::BTreeSet, sync::Arc};

use lateen_model::{Host, Text, UpstreamId, VirtualHost, access::Access};

use crate::{
    Cx, Slot,
    access::{Sight, access},
    policy::{MutualTls, modes_of_proxy},
    proxy::{LabelOf, NamespaceOf, OptionsOf},
    registry::concrete,
    routing::virtual_host,
    sidecar::{imports, scope, service_plan},
    store,
};

#[derive(Debug, PartialEq, Eq)]
pub struct Channel {
    /// The target's service and port, which names the route table.
    pub id: UpstreamId,
    pub host: VirtualHost,
    /// Every upstream that the routes name, with its slot if there is such a service.
    pub upstreams: Vec<(UpstreamId, Option<Slot>)>,
}

/// `target` is a host as DNS would find it from the client's pod, and a port unless the service has only one.
pub fn channel(cx: &Cx, target: &Text) -> Option<Arc<Channel>> {
    let (name, port) = match target.rsplit_once(':') {
        Some((name, port)) => (name, Some(port.parse().ok()?)),
        None => (target.as_str(), None),
    };
    let imports = cx.get(imports, &cx.get(scope, &()).wanted_on(port.unwrap_or(0)));
    let domain = store::settings(cx).domain;
    let searched = [
        name.into(),
        format!("{name}.{}.svc.{domain}", cx.ask(NamespaceOf)),
        format!("{name}.svc.{domain}"),
        format!("{name}.{domain}"),
    ];
    let host = searched.iter().map(|name| Host::new(name)).find(|host| imports.services.contains_key(host))?;
    let service = concrete(&host, |host| imports.find(cx, host))?;
    let port = service.port(port.or(service.only_port())?)?.number;

    let plan = service_plan(&imports, &service, port, vec![Text::new_static("*")], &cx.ask(OptionsOf));
    let host = virtual_host(cx, &plan)?;
    let named: BTreeSet<_> =
        host.routes.iter().flat_map(|route| route.targets()).map(|it| it.upstream.clone()).collect();
    let upstreams = named.into_iter().map(|id| {
        let slot = match &id {
            UpstreamId::Outbound { host, port, subset } => imports.find(cx, host).map(|service| Slot {
                service: service.key.clone(),
                port: *port,
                subset: subset.clone(),
                relay: false,
            }),
            _ => None,
        };
        (id, slot)
    });
    let id = UpstreamId::Outbound { host: service.key.host.clone(), port, subset: Text::default() };
    Some(Arc::new(Channel { id, upstreams: upstreams.collect(), host }))
}

pub fn server_access(cx: &Cx) -> Option<Arc<Access>> {
    cx.get(access, &Sight::Grpc)
}

/// A gRPC server cannot take both mutual TLS and plaintext on one port. Where both are allowed it takes what its
/// callers will send, and they go by its label.
pub fn server_requires_mutual_tls(cx: &Cx, port: u16) -> bool {
    match cx.get(modes_of_proxy, &()).on_port(port) {
        MutualTls::Strict => true,
        MutualTls::Disabled => false,
        MutualTls::Permissive => {
            cx.ask(LabelOf("security.istio.io/tlsMode".into())).is_some_and(|mode| mode == "istio")
        }
    }
}
