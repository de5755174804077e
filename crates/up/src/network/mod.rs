//! The router: a network of its own, to which each pod has a link. It has the Services' addresses and DNS, and
//! relays TCP from and to the host.

mod dns;
mod entrances;
mod relay;
mod rules;

use std::net::Ipv4Addr;

use anyhow::Result;
use rustix::thread::UnshareFlags;
use tokio::runtime::Handle;
use tokio::sync::watch;

pub(crate) use entrances::listen_on_host;
pub(crate) use relay::accept_each;

use crate::plan::{Blueprint, CLUSTER_DNS, POD_RANGE, Plan, ROUTER};
use crate::system::{self, Sandbox, Tools};
use entrances::Entrances;

/// A pod, as the network knows it.
pub(crate) struct Member<'a> {
    pub(crate) pod: &'a Blueprint,
    pub(crate) address: Ipv4Addr,
    pub(crate) is_ready: bool,
}

pub(crate) struct Network {
    names: watch::Sender<dns::Names>,
    entrances: Entrances,
    /// As last installed.
    rules: String,
}

/// Moves the calling thread to the router's new namespaces.
pub(crate) fn become_router(tools: &Tools) -> Result<()> {
    system::isolate(UnshareFlags::empty())?;
    system::use_resolver(ROUTER, "istio-system")?;
    system::set_kernel_option("ipv4/ip_forward", "1")?;
    // The default route leads nowhere, but without one no connection of the router's own would get to the rules.
    tools.ip(&format!(
        "link set lo up\naddress add {ROUTER}/32 dev lo\naddress add {CLUSTER_DNS}/32 dev lo\n\
         route add unreachable {POD_RANGE}\nroute add default dev lo src {ROUTER}\n"
    ))
}

/// Links a pod to the router. The link goes when the pod does.
pub(crate) fn connect(tools: &Tools, sandbox: &Sandbox, address: Ipv4Addr) -> Result<()> {
    let pid = sandbox.pid();
    tools.ip(&format!(
        "link add pod{pid} type veth peer name eth0 netns {pid}\naddress add {ROUTER}/32 dev pod{pid}\n\
         link set pod{pid} up\nroute replace {address}/32 dev pod{pid}\n"
    ))?;
    sandbox.within(|| {
        system::set_kernel_option("ipv4/ip_unprivileged_port_start", "0")?;
        tools.ip(&format!(
            "link set lo up\naddress add {address}/32 dev eth0\nlink set eth0 up\n\
             route add {ROUTER} dev eth0\nroute add default via {ROUTER}\n"
        ))
    })
}

impl Network {
    /// `host` runs tasks in the host's network.
    pub(crate) async fn start(host: Handle) -> Result<Self> {
        let names = watch::Sender::default();
        for address in [ROUTER, CLUSTER_DNS] {
            dns::serve(address, names.subscribe(), host.clone()).await?;
        }
        relay::serve_outbound(host.clone()).await?;
        Ok(Self { names, entrances: Entrances::new(host), rules: String::new() })
    }

    pub(crate) async fn update(&mut self, tools: &Tools, plan: &Plan, members: &[Member<'_>]) -> Result<()> {
        let rules = rules::ruleset(plan, members);
        if rules != self.rules {
            tools.nft(&rules)?;
            self.rules = rules;
        }
        self.names.send_replace(dns::Names::new(plan, members));
        self.entrances.update(&plan.entrances, members).await
    }

    pub(crate) fn gateway_urls(&self) -> Vec<String> {
        self.entrances.urls()
    }
}
