//! The node's ambient pods.
//!
//! Nothing is stored but each pod's annotation. A running pod has it before its first rule and loses it after its last,
//! and every step can be repeated, so an agent that is killed anywhere leaves work that the next one finishes.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use lateen_node::capture::{Ambient, List, Namespace};
use lateen_node::parse_switch;
use lateen_proto::zds::WorkloadInfo;

use super::networks::{Network, Processes};
use super::proxies::{Proxies, Proxy, Workload};
use super::view::{Resident, View};
use crate::Options;
use crate::membership::Membership;
use crate::message::Sandbox;

const REDIRECTION: &str = "ambient.istio.io/redirection";
/// Callers use HBONE.
const ENABLED: &str = "enabled";
/// The pod may have rules, and callers cannot rely on its proxy.
const PENDING: &str = "pending";

struct Member {
    info: WorkloadInfo,
    network: Network,
    /// Unless the pod was found running.
    sandbox: Option<Sandbox>,
    rules: Option<Ambient>,
}

impl Member {
    fn new(pod: &Pod, network: Network, sandbox: Option<Sandbox>) -> Self {
        let account = pod.spec.as_ref().and_then(|spec| spec.service_account_name.clone());
        let (name, namespace) = (pod.name_any(), pod.namespace().unwrap_or_default());
        let info = WorkloadInfo { name, namespace, service_account: account.unwrap_or("default".into()) };
        Self { info, network, sandbox, rules: None }
    }

    fn workload<'a>(&'a self, uid: &'a str) -> Workload<'a> {
        Workload { uid, info: &self.info, network: &self.network }
    }
}

pub(super) struct Roster {
    view: View,
    options: Options,
    members: BTreeMap<String, Member>,
    /// Enrolled pods whose namespaces have not been found.
    unseen: BTreeSet<String>,
    proxies: Proxies,
    /// What the node's rules hold, if that is known.
    probed: Option<BTreeSet<IpAddr>>,
}

impl Roster {
    pub(super) fn new(view: View, options: Options) -> Self {
        let (members, unseen, proxies) = Default::default();
        Self { view, options, members, unseen, proxies, probed: None }
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn admit(&mut self, proxy: Proxy) -> Result<()> {
        self.proxies.admit(proxy, self.members.iter().map(|(uid, member)| member.workload(uid)), self.unseen.iter())
    }

    /// Protects a pod that has not started. If that fails, the runtime discards its network.
    pub(super) fn add(&mut self, resident: &Resident, sandbox: Sandbox, network: Network) -> Result<()> {
        self.proxies.newest()?;
        self.forget(&resident.uid);
        self.members.insert(resident.uid.clone(), Member::new(&resident.pod, network, Some(sandbox)));
        let outcome = self.admit_probes(&self.view.residents()).and_then(|()| self.protect(resident));
        outcome.inspect_err(|_| self.forget(&resident.uid))
    }

    pub(super) fn check(&mut self, resident: &Resident) -> Result<()> {
        ensure!(self.members.contains_key(&resident.uid), "it is not enrolled");
        self.protect(resident)
    }

    /// The pod may have a newer sandbox already.
    pub(super) fn delete(&mut self, sandbox: &Sandbox, network: Option<&Network>) {
        let is_meant = |member: &Member| {
            member.sandbox.as_ref().is_some_and(|it| it.id == sandbox.id)
                || network.is_some_and(|it| it.inode == member.network.inode)
        };
        if let Some(uid) = self.members.iter().find(|(_, member)| is_meant(member)).map(|(uid, _)| uid.clone()) {
            self.forget(&uid);
        }
    }

    /// Has the next pass write the node's rules again, in case another program has flushed them.
    pub(super) fn doubt_node(&mut self) {
        self.probed = None;
    }

    /// Brings every pod in line with its labels. Returns what has gone wrong.
    pub(super) fn pass(&mut self) -> Vec<String> {
        let (residents, proc_dir) = (self.view.residents(), self.options.proc_dir.clone());
        let processes = LazyCell::new(|| Processes::list(&proc_dir));
        let known = self.members.keys().chain(&self.unseen);
        let gone: Vec<_> = known.filter(|uid| residents.iter().all(|it| it.uid != **uid)).cloned().collect();
        gone.iter().for_each(|uid| self.forget(uid));

        let (wanted, others): (Vec<_>, Vec<_>) =
            residents.iter().partition(|it| self.view.membership(it) == Membership::Ambient);
        for Resident { pod, uid, .. } in &wanted {
            if self.members.contains_key(uid) {
                self.unseen.remove(uid);
            } else if let Some(network) = processes.network_of(uid) {
                self.unseen.remove(uid);
                self.members.insert(uid.clone(), Member::new(pod, network, None));
            } else if redirection(pod).is_some() {
                self.unseen.insert(uid.clone());
            }
        }
        let mut faults = Vec::new();
        let mut note = |outcome: Result<()>| faults.extend(outcome.err().map(|error| format!("{error:#}")));
        note(self.admit_probes(&residents));
        for resident in wanted {
            note(self.protect(resident).with_context(|| format!("cannot enrol {}", resident.name())));
        }
        for resident in others {
            if self.members.contains_key(&resident.uid) || redirection(&resident.pod).is_some() {
                let find = || processes.network_of(&resident.uid);
                note(self.release(resident, find).with_context(|| format!("cannot release {}", resident.name())));
            }
        }
        note(self.admit_probes(&residents));
        faults
    }

    fn protect(&mut self, resident: &Resident) -> Result<()> {
        let Resident { pod, uid, .. } = resident;
        let Some(member) = self.members.get_mut(uid) else { return Ok(()) };
        if member.rules.is_none() && member.sandbox.is_none() && redirection(pod).is_none() {
            self.view.mark(pod, "annotations", REDIRECTION, Some(PENDING))?;
        }
        // The proxy comes first, so that a running pod loses no call. The rules come even without it: no plaintext leaves.
        let served = self.proxies.add(member.workload(uid));
        let rules = rules_of(resident, self.options.dns_capture, member.rules.is_none());
        if member.rules.as_ref() != Some(&rules) {
            member.network.rules().enrol(&rules)?;
            member.rules = Some(rules);
            tracing::info!("captured the traffic of {}", resident.name());
        }
        // `enabled` is never taken back for want of a proxy, since callers would turn to plaintext.
        served?;
        if redirection(pod) != Some(ENABLED) {
            self.view.mark(pod, "annotations", REDIRECTION, Some(ENABLED))?;
        }
        Ok(())
    }

    fn release(&mut self, resident: &Resident, find: impl FnOnce() -> Option<Network>) -> Result<()> {
        let Resident { pod, uid, .. } = resident;
        if redirection(pod) == Some(ENABLED) {
            self.view.mark(pod, "annotations", REDIRECTION, Some(PENDING))?;
        }
        if let Some(member) = self.members.get_mut(uid) {
            member.rules = None;
            member.network.rules().release()?;
            tracing::info!("released {}", resident.name());
        } else if let Some(network) = find() {
            network.rules().release()?;
        }
        self.forget(uid);
        self.view.mark(pod, "annotations", REDIRECTION, None)
    }

    fn forget(&mut self, uid: &str) {
        if self.members.remove(uid).is_some() | self.unseen.remove(uid) {
            self.proxies.delete(uid);
        }
    }

    fn admit_probes(&mut self, residents: &[Resident]) -> Result<()> {
        let mut addresses = BTreeSet::new();
        for Resident { pod, uid, .. } in residents {
            match self.members.get(uid).map(|member| &member.sandbox) {
                Some(Some(sandbox)) if !sandbox.addresses.is_empty() => addresses.extend(&sandbox.addresses),
                None if !self.unseen.contains(uid) => {}
                _ => {
                    let reported = pod.status.iter().flat_map(|status| status.pod_ips.iter().flatten());
                    addresses.extend(reported.filter_map(|it| it.ip.parse::<IpAddr>().ok()));
                }
            }
        }
        if self.probed.as_ref() != Some(&addresses) {
            Namespace::default().admit_probes(&addresses).context("cannot let the kubelet's probes through")?;
            self.probed = Some(addresses);
        }
        Ok(())
    }
}

fn redirection(pod: &Pod) -> Option<&str> {
    pod.annotations().get(REDIRECTION).map(String::as_str)
}

/// An annotation that cannot be read counts as absent, so that the pod is still protected.
fn rules_of(resident: &Resident, dns: bool, should_warn: bool) -> Ambient {
    fn read<T>(resident: &Resident, key: &str, should_warn: bool, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = resident.pod.annotations().get(key)?;
        let value = parse(text);
        if value.is_none() && should_warn {
            tracing::warn!("{}: {key} is {text:?}, which has no effect", resident.name());
        }
        value
    }
    let switch = |key| read(resident, key, should_warn, parse_switch);
    let guests = read(resident, "istio.io/reroute-virtual-interfaces", should_warn, |text| text.parse().ok());
    Ambient {
        inbound: switch("ambient.istio.io/bypass-inbound-capture") != Some(true),
        dns: switch("ambient.istio.io/dns-capture").unwrap_or(dns),
        virtual_interfaces: guests.map(|List(names)| names).unwrap_or_default(),
    }
}
