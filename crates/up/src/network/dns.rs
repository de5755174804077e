//! The cluster's DNS, over UDP. Names outside the cluster's domain are looked up on the host.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use anyhow::{Context, Result};
use lateen_api::kube::ServiceType;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::net::{UdpSocket, lookup_host};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::{Member, accept_each};
use crate::plan::{DOMAIN, Plan, ROUTER, selects};

const PORT: u16 = 53;
const MAX_QUERY_BYTES: usize = 1500;
/// With the longest name, these fit in the 512 bytes that every client takes.
const MAX_ANSWERS: usize = 15;
const TTL_SECONDS: u32 = 5;
const MAX_ALIASES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Entry {
    Addresses(Vec<Ipv4Addr>),
    Alias(String),
}

/// By full name, in lower case and without a final dot.
#[derive(Default)]
pub(super) struct Names(BTreeMap<String, Entry>);

#[derive(Debug, PartialEq, Eq)]
enum Lookup {
    Found(Vec<Ipv4Addr>),
    Missing,
    AskTheHost(String),
}

impl Names {
    pub(super) fn new(plan: &Plan, members: &[Member<'_>]) -> Self {
        let control_plane = (format!("istiod.istio-system.svc.{DOMAIN}"), Entry::Addresses(vec![ROUTER]));
        let mut names = BTreeMap::from([control_plane]);
        for service in plan.services.values() {
            let (meta, spec) = (&service.meta, &service.spec);
            let host = format!("{}.{}.svc.{DOMAIN}", meta.name, meta.namespace);
            let is_listed = |member: &&Member<'_>| member.is_ready || spec.publish_not_ready_addresses;
            let listed = members.iter().filter(is_listed).filter(|member| selects(service, &member.pod.meta));
            for Member { pod, address, .. } in listed.clone().filter(|member| member.pod.spec.subdomain == meta.name) {
                names.insert(format!("{}.{host}", pod.spec.hostname), Entry::Addresses(vec![*address]));
            }
            let entry = match spec.service_type {
                ServiceType::ExternalName => Entry::Alias(normalize(&spec.external_name)),
                _ if spec.headless => Entry::Addresses(listed.map(|member| member.address).collect()),
                _ => Entry::Addresses(only_v4(spec.cluster_ips.iter().copied())),
            };
            names.insert(host, entry);
        }
        Self(names)
    }

    fn find(&self, name: &str) -> Lookup {
        let mut name = normalize(name);
        for _ in 0..MAX_ALIASES {
            match self.0.get(&name) {
                Some(Entry::Addresses(addresses)) => return Lookup::Found(addresses.clone()),
                Some(Entry::Alias(other)) => name.clone_from(other),
                // A single word is a Service that is missing, rather than a host outside.
                None if name.ends_with(&format!(".{DOMAIN}")) || !name.contains('.') => break,
                None => return Lookup::AskTheHost(name),
            }
        }
        Lookup::Missing
    }
}

fn normalize(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

fn only_v4(addresses: impl Iterator<Item = IpAddr>) -> Vec<Ipv4Addr> {
    addresses.filter_map(|address| if let IpAddr::V4(address) = address { Some(address) } else { None }).collect()
}

pub(super) async fn serve(address: Ipv4Addr, names: watch::Receiver<Names>, host: Handle) -> Result<()> {
    let socket = Arc::new(UdpSocket::bind((address, PORT)).await.context("cannot serve DNS in the mesh's network")?);
    tokio::spawn(async move {
        let receive = || async {
            let mut query = Vec::with_capacity(MAX_QUERY_BYTES);
            socket.recv_buf_from(&mut query).await.map(|(_, client)| (query, client))
        };
        let reply = |(query, client): (Vec<u8>, _)| {
            let (socket, names, host) = (socket.clone(), names.clone(), host.clone());
            async move {
                let Some(response) = respond(&query, &names, &host).await else { return Ok(()) };
                socket.send_to(&response, client).await.map(drop)
            }
        };
        accept_each(receive, reply).await;
    });
    Ok(())
}

async fn respond(query: &[u8], names: &watch::Receiver<Names>, host: &Handle) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok().filter(|query| !query.has_flags(PacketFlag::RESPONSE))?;
    let question = query.questions.first()?;
    let lookup = names.borrow().find(&question.qname.to_string());
    let addresses = match lookup {
        Lookup::Found(addresses) => Some(addresses),
        Lookup::Missing => None,
        Lookup::AskTheHost(name) => {
            let found = host.spawn(lookup_host((name, 0))).await.ok()?;
            found.ok().map(|found| only_v4(found.map(|address| address.ip())))
        }
    };
    let mut response = Packet::new_reply(query.id());
    response
        .set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    response.questions.push(question.clone());
    match addresses {
        None => *response.rcode_mut() = RCODE::NameError,
        Some(mut addresses) if question.qtype == QTYPE::TYPE(TYPE::A) => {
            fastrand::shuffle(&mut addresses);
            let record =
                |ip: Ipv4Addr| ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECONDS, RData::A(ip.into()));
            response.answers.extend(addresses.into_iter().take(MAX_ANSWERS).map(record));
        }
        Some(_) => {}
    }
    response.build_bytes_vec_compressed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::plan;

    #[test]
    fn services_have_names_as_in_a_cluster() {
        let plan = plan(&[
            "StatefulSet db {replicas: 2, serviceName: db, template: {metadata: {labels: {app: db}}, spec: POD}}",
            "Service db {clusterIP: None, selector: {app: db}, ports: [{port: 1}]}",
            "Service web {clusterIP: 10.96.1.1, ports: [{port: 1}]}",
            "Service near {type: ExternalName, externalName: web.default.svc.cluster.local}",
            "Service far {type: ExternalName, externalName: example.com}",
            "Service loop {type: ExternalName, externalName: loop.default.svc.cluster.local}",
        ]);
        let address = Ipv4Addr::new(10, 244, 0, 11);
        let members = plan.pods.values().zip([true, false]).map(|(pod, is_ready)| Member { pod, address, is_ready });
        let names = Names::new(&plan, &members.collect::<Vec<_>>());
        let web = || Lookup::Found(vec![Ipv4Addr::new(10, 96, 1, 1)]);
        for (name, expected) in [
            ("WEB", web()),
            ("near", web()),
            ("db", Lookup::Found(vec![address])),
            ("db-0.db", Lookup::Found(vec![address])),
            ("db-1.db", Lookup::Missing),
            ("far", Lookup::AskTheHost("example.com".into())),
            ("loop", Lookup::Missing),
        ] {
            assert_eq!(names.find(&format!("{name}.default.svc.cluster.local.")), expected, "{name}");
        }
    }
}
