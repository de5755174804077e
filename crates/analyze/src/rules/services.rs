//! The ports of Services and ServiceEntries.

use std::collections::{BTreeMap, BTreeSet};

use lateen_api::kube::ServiceType;
use lateen_api::{Kind, Resource, ResourceId, Text};
use lateen_compile::inspect;
use lateen_model::Host;

use super::workloads::is_installed;
use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;

pub(super) fn port_names(mesh: &Mesh, out: &mut Messages) {
    for (id, service) in objects!(mesh.survey, Service).filter(|(_, service)| !is_installed(&service.meta)) {
        let is_alias = service.spec.service_type == ServiceType::ExternalName;
        for (index, port) in service.spec.ports.iter().enumerate() {
            let (at, number) = (format_args!("spec.ports[{index}]"), port.port);
            if is_alias && (inspect::is_sniffed(port) || port.name == "tcp") {
                let text =
                    format!("port {number} has no protocol that names its host, so it may take other hosts' traffic");
                out.add(Code::ExternalNamePort, &id, at, text);
            } else if inspect::is_sniffed(port) {
                let text =
                    format!("port {number} does not say what it speaks; set `appProtocol`, or name it like `http-web`");
                out.add(Code::UnnamedProtocol, &id, at, text);
            }
        }
    }
}

pub(super) fn addresses(mesh: &Mesh, out: &mut Messages) {
    let captures_dns = mesh.settings.spec.default_config.proxy_metadata.get("ISTIO_META_DNS_CAPTURE");
    let captures_dns = captures_dns.is_some_and(|switch| switch == "true");
    for (id, entry) in objects!(mesh.survey, ServiceEntry).filter(|(_, entry)| entry.spec.addresses.is_empty()) {
        let was_given = mesh.survey.entry(&id).is_some_and(|it| !it.written.details.status.addresses.is_empty());
        if was_given || captures_dns && mesh.ask(|cx| inspect::gets_addresses(cx, &id)) {
            continue;
        }
        for (index, port) in entry.spec.ports.iter().enumerate() {
            if port.protocol.is_empty() || port.protocol.eq_ignore_ascii_case("tcp") {
                let text = format!("without `addresses`, TCP to any address on port {} comes here", port.number);
                out.add(Code::AddressesNeeded, &id, format_args!("spec.ports[{index}]"), text);
            }
        }
    }
}

/// For each protocol of a port, the entries that give it, and the port's position in each.
type Protocols = BTreeMap<String, Vec<(ResourceId, usize)>>;

pub(super) fn protocols(mesh: &Mesh, out: &mut Messages) {
    let mut ports = BTreeMap::<(Host, u16), BTreeMap<Option<Text>, Protocols>>::new();
    for resource in mesh.survey.of_kind(Kind::ServiceEntry).map(|entry| &entry.resource) {
        let Resource::ServiceEntry(entry) = resource else { continue };
        let exported = mesh.ask(|cx| inspect::exported_to(cx, resource));
        for scope in exported.map_or(vec![None], |namespaces| namespaces.into_iter().map(Some).collect()) {
            for (host, (index, port)) in entry
                .spec
                .hosts
                .iter()
                .flat_map(|host| std::iter::repeat(host).zip(entry.spec.ports.iter().enumerate()))
            {
                let protocols =
                    ports.entry((Host::new(host), port.number)).or_default().entry(scope.clone()).or_default();
                protocols.entry(port.protocol.to_ascii_uppercase()).or_default().push((resource.id(), index));
            }
        }
    }
    let mut reported = BTreeSet::new();
    for ((host, number), scopes) in &ports {
        for (scope, protocols) in scopes {
            let seen_with: Vec<_> = match scope {
                None => scopes.values().flatten().collect(),
                Some(_) => protocols.iter().chain(scopes.get(&None).into_iter().flatten()).collect(),
            };
            for (protocol, entries) in protocols {
                let Some((other, rivals)) = seen_with.iter().find(|(other, _)| *other != protocol) else { continue };
                let other = if other.is_empty() { "no protocol" } else { other };
                for ((id, index), (rival, _)) in entries.iter().zip(rivals.first().into_iter().cycle()) {
                    if reported.insert(id) {
                        let text = format!("{rival} declares {other} for port {number} of `{host}`");
                        out.add(Code::EntriesDisagreeOnProtocol, id, format_args!("spec.ports[{index}]"), text);
                    }
                }
            }
        }
    }
}
