//! Traffic to destinations that the mesh does not know.

use std::sync::Arc;

use lateen_api::mesh::OutboundMode;
use lateen_model::{
    Action, Discovery, Forward, Handler, HttpVersion, Route, Target, TcpForward, Upstream, UpstreamId, UpstreamTls,
};
use lateen_reactive::Hashed;

use super::{Scope, imports, resource::Outside};
use crate::{
    Cx,
    policy::{Policy, TlsPolicy},
    proxy::{FamiliesOf, OptionsOf, Role, RoleOf},
    routing::{Site, resolve, targets},
    store, tls,
    upstream::limits,
};

/// How a scope treats them, for HTTP and for everything else.
pub(super) struct Unknown {
    pub(super) route: Route,
    pub(super) handler: Handler,
    /// HTTP is recognised even on ports that no service has.
    pub(super) sniffed: bool,
}

fn policy(cx: &Cx, scope: &Scope) -> Outside {
    scope.outside.clone().unwrap_or_else(|| match store::mesh(cx).spec.outbound_traffic_policy.mode {
        OutboundMode::RegistryOnly => Outside::Blocked,
        OutboundMode::AllowAny => Outside::Allowed,
        OutboundMode::AllowAnyDynamicDns => Outside::Resolved,
    })
}

pub(super) fn unknown(cx: &Cx, scope: &Scope) -> Unknown {
    let policy = policy(cx, scope);
    let (name, http, tcp) = match &policy {
        Outside::Blocked => ("block_all", None, UpstreamId::BlackHole),
        Outside::Allowed => ("allow_any", Some(UpstreamId::Passthrough), UpstreamId::Passthrough),
        Outside::Resolved => ("allow_any_dynamic_dns", Some(UpstreamId::RequestedHost), UpstreamId::Passthrough),
        Outside::Through(destination) => {
            let imports = cx.get(imports, &scope.wanted_on(0));
            let targets = targets(&destination.host, |host| imports.find(cx, host));
            let (upstream, _) = resolve(cx, &targets, destination, &Site::mesh(0));
            ("allow_any", Some(upstream.clone()), upstream)
        }
    };
    Unknown {
        route: Route::new(name, http.map_or(Action::status(502), |upstream| Forward::<Target>::to(upstream).into())),
        handler: Handler::Tcp(TcpForward { idle_timeout: cx.ask(OptionsOf).idle_timeout, ..TcpForward::to(tcp) }),
        sniffed: policy == Outside::Resolved,
    }
}

/// The outbound upstreams that no service stands behind.
pub fn built_in_upstreams(cx: &Cx, scope: &Hashed<Scope>) -> Arc<[Upstream]> {
    let mesh = &store::mesh(cx).spec;
    let plain = |id, discovery| Upstream {
        http: HttpVersion::SameAsCaller,
        pool: limits(&Policy::default(), mesh),
        ..Upstream::new(id, discovery)
    };
    let mut upstreams = vec![plain(UpstreamId::BlackHole, Discovery::Nowhere)];
    if cx.ask(RoleOf) == Role::Sidecar {
        upstreams.push(plain(UpstreamId::Passthrough, Discovery::Dialled { port: None }));
        if policy(cx, scope) == Outside::Resolved {
            let tls = match mesh.outbound_traffic_policy.tls.as_ref().map(TlsPolicy::of) {
                Some(TlsPolicy::Originate(settings)) => {
                    UpstreamTls::Originate(tls::originating(cx, mesh, &settings, &[]))
                }
                Some(TlsPolicy::Mesh(settings)) => {
                    UpstreamTls::Mesh(tls::mesh_client(None, settings.subject_alt_names))
                }
                _ => UpstreamTls::None,
            };
            let usable = crate::credentials::available(cx, tls.client().into_iter().flat_map(|client| client.stored()));
            upstreams.push(match usable {
                true => Upstream {
                    tls,
                    ..plain(UpstreamId::RequestedHost, Discovery::RequestedHost { families: cx.ask(FamiliesOf) })
                },
                false => plain(UpstreamId::RequestedHost, Discovery::Nowhere),
            });
        }
    }
    upstreams.into()
}
