//! Whether a call is encrypted, and whom the server must prove to be.

use std::{collections::BTreeSet, sync::Arc};

use lateen_api::{ResourceId, mesh::MeshConfig};
use lateen_model::{Text, UpstreamId, UpstreamTls};
use smol_str::ToSmolStr;

use super::{Resolved, endpoints::accepts_mutual_tls};
use crate::{
    Cx, credentials,
    policy::TlsPolicy,
    proxy::{Role, RoleOf},
    registry::{Resolution, Workload, members},
    store::{self, non_empty},
    tls,
};

/// A TLS handshake cannot carry a longer server name.
const MAX_SERVER_NAME: usize = 255;

/// `None` if the policy asks for TLS that the proxy cannot do, in which case it must not connect at all.
pub(super) fn tls(cx: &Cx, resolved: &Resolved, mesh: &MeshConfig) -> Option<UpstreamTls> {
    let Resolved { slot, service, rule, policy, .. } = resolved;
    // An east-west gateway finds the upstream by this name.
    let relay = UpstreamId::Relay { host: service.key.host.clone(), port: slot.port, subset: slot.subset.clone() };
    let relay =
        Some(relay.to_smolstr()).filter(|name| name.len() <= MAX_SERVER_NAME).unwrap_or(service.key.host.text());
    let identities = || {
        let of_workloads = service.sources.iter().flat_map(|source| cx.get(identities_behind, source).to_vec());
        Vec::from_iter(of_workloads.chain(service.identities.iter().cloned()).collect::<BTreeSet<_>>())
    };
    Some(match &policy.tls {
        // A proxy that could not read the tunnel in its endpoints must not call in plaintext.
        _ if resolved.detour.is_some() => UpstreamTls::Mesh(tls::mesh_client(None, identities())),
        Some(TlsPolicy::Unreadable) => return None,
        Some(TlsPolicy::Disable) => UpstreamTls::None,
        Some(TlsPolicy::Mesh(settings)) => {
            let names =
                if settings.subject_alt_names.is_empty() { identities() } else { settings.subject_alt_names.clone() };
            UpstreamTls::Mesh(tls::mesh_client(non_empty(&settings.sni).or(Some(relay)), names))
        }
        Some(TlsPolicy::Originate(settings)) => {
            let names = if service.is_kubernetes() { &[][..] } else { &service.identities };
            let tls = tls::originating(cx, mesh, settings, names);
            // Otherwise whoever can write a rule could have every sidecar present its own namespace's secrets.
            let selected = rule.as_ref().is_some_and(|rule| rule.selector.is_some());
            let has_secret = tls.stored().any(|stored| stored.place != lateen_model::StoredIn::ConfigMap);
            if has_secret && !selected && cx.ask(RoleOf) != Role::Gateway || !credentials::available(cx, tls.stored()) {
                return None;
            }
            UpstreamTls::Originate(tls)
        }
        None if service.external || !mesh.enable_auto_mtls || service.resolution == Resolution::RequestedHost => {
            UpstreamTls::None
        }
        // There is no telling the endpoints apart, so it takes all of them to agree.
        None if resolved.goes_where_dialled(cx) => {
            let verdicts =
                service.sources.iter().filter_map(|source| cx.get(all_accept_mutual_tls, &(source.clone(), slot.port)));
            match verdicts.reduce(|a, b| a && b) {
                Some(true) => UpstreamTls::Mesh(tls::mesh_client(Some(relay), identities())),
                _ => UpstreamTls::None,
            }
        }
        None => UpstreamTls::Automatic(tls::mesh_client(Some(relay), identities())),
    })
}

/// For calls to one workload's own address.
pub(crate) fn mesh_tls_toward(mesh: &MeshConfig, workload: &Workload) -> UpstreamTls {
    match workload.identity(&mesh.trust_domain).filter(|_| mesh.enable_auto_mtls) {
        Some(identity) => UpstreamTls::Automatic(tls::mesh_client(None, vec![identity])),
        None => UpstreamTls::None,
    }
}

fn identities_behind(cx: &Cx, source: &ResourceId) -> Arc<[Text]> {
    let mesh = &store::mesh(cx).spec;
    let members = cx.get(members, source);
    let domains = || [&mesh.trust_domain].into_iter().chain(&mesh.trust_domain_aliases);
    let names = members.iter().flat_map(|member| domains().filter_map(|domain| member.workload.identity(domain)));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// `None` if there is nobody to ask.
fn all_accept_mutual_tls(cx: &Cx, (source, port): &(ResourceId, u16)) -> Option<bool> {
    let members = cx.get(members, source);
    members
        .iter()
        .filter(|member| member.port == *port)
        .map(|member| accepts_mutual_tls(cx, member))
        .reduce(|a, b| a && b)
}
