//! Keeps the pods, the network and the control plane in step with the manifests.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use lateen_api::kube::{ConditionStatus, Pod, PodCondition, PodPhase};
use lateen_api::{Object, Resource};
use lateen_ca::ServiceAccount;
use lateen_files::{Batch, Change};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use crate::console::say;
use crate::control::{Control, Resources};
use crate::network::{Member, Network};
use crate::plan::{Addresses, Blueprint, Manifests, Name, Plan};
use crate::pod::{Event, Instance, Machine, State};
use crate::status::{PodStatus, Status};
use crate::system::Privileges;
use crate::{Options, ProxyKind};

/// For the last pod's address to reach the proxies.
const SETTLING: Duration = Duration::from_millis(300);

pub(crate) struct Supervisor {
    default_proxy: ProxyKind,
    machine: Arc<Machine>,
    manifests: Manifests,
    addresses: Addresses,
    plan: Plan,
    pods: BTreeMap<Name, Slot>,
    control: Control,
    network: Network,
    reporter: mpsc::UnboundedSender<(Name, Event)>,
    events: mpsc::UnboundedReceiver<(Name, Event)>,
    status: watch::Sender<Status>,
    /// Since when every pod has been ready.
    complete_since: Option<Instant>,
    has_been_ready: bool,
}

/// A pod that has been started and has not ended.
struct Slot {
    instance: Arc<Instance>,
    state: State,
    stop: watch::Sender<bool>,
}

impl Slot {
    fn is_serving(&self) -> bool {
        self.state.is_ready() && !*self.stop.borrow()
    }

    fn resource(&self) -> Resource {
        let Instance { blueprint: Blueprint { meta, spec, .. }, address, .. } = &*self.instance;
        let status = if self.is_serving() { ConditionStatus::True } else { ConditionStatus::False };
        let conditions = vec![PodCondition { condition_type: "Ready".into(), status }];
        let spec = Pod { phase: Some(PodPhase::Running), ips: vec![(*address).into()], conditions, ..spec.clone() };
        Object::new(meta.clone(), spec).into()
    }
}

/// Shows a batch's reports and applies it. Gives the changes that were not refused.
pub(crate) fn take_batch<'a>(manifests: &mut Manifests, batch: &'a Batch) -> Vec<&'a Change> {
    batch.reports.iter().for_each(|report| say(format_args!("{report}\n")));
    let is_taken = |change: &&Change| manifests.apply(change).map_err(|it| say(format_args!("error: {it:#}"))).is_ok();
    batch.changes.iter().filter(is_taken).collect()
}

impl Supervisor {
    pub(crate) async fn start(
        options: &Options,
        machine: Machine,
        network: Network,
        manifests: Manifests,
    ) -> Result<Self> {
        let (default_proxy, mut addresses) = (options.proxy, Addresses::default());
        let plan = Plan::new(&manifests, default_proxy, &mut addresses);
        plan.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
        let (reporter, events) = mpsc::unbounded_channel();
        let mut supervisor = Self {
            control: Control::start(resources(&manifests, &plan, &BTreeMap::new()), &options.paths).await?,
            default_proxy,
            machine: Arc::new(machine),
            manifests,
            addresses,
            plan,
            pods: BTreeMap::new(),
            network,
            reporter,
            events,
            status: watch::Sender::default(),
            complete_since: None,
            has_been_ready: false,
        };
        supervisor.reconcile().await?;
        Ok(supervisor)
    }

    pub(crate) fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// Runs until the mesh cannot go on.
    pub(crate) async fn run(&mut self, mut edits: mpsc::UnboundedReceiver<Batch>) -> Result<()> {
        loop {
            let settled_at = self.complete_since.filter(|_| !self.status.borrow().is_ready).map(|it| it + SETTLING);
            tokio::select! {
                Some(batch) = edits.recv() => self.take_edit(&batch),
                Some((name, event)) = self.events.recv() => self.take_event(&name, event)?,
                () = sleep_until(settled_at.unwrap_or_else(Instant::now)), if settled_at.is_some() => {}
                error = self.control.failure() => return Err(error),
            }
            self.reconcile().await?;
        }
    }

    pub(crate) async fn stop(&mut self) {
        for slot in self.pods.values() {
            slot.stop.send_replace(true);
        }
        while !self.pods.is_empty()
            && let Some((name, event)) = self.events.recv().await
        {
            if matches!(event, Event::Ended) {
                self.pods.remove(&name);
            }
        }
    }

    fn take_edit(&mut self, batch: &Batch) {
        let taken = take_batch(&mut self.manifests, batch);
        let plan = Plan::new(&self.manifests, self.default_proxy, &mut self.addresses);
        plan.warnings.difference(&self.plan.warnings).for_each(|warning| say(format_args!("warning: {warning}")));
        self.plan = plan;
        for change in taken {
            match change {
                Change::Put(resource) => say(format_args!("{} has changed", resource.id())),
                Change::Remove(id) => say(format_args!("{id} is removed")),
            }
        }
    }

    fn take_event(&mut self, name: &Name, event: Event) -> Result<()> {
        match event {
            Event::Became(state) => self.pods.get_mut(name).into_iter().for_each(|slot| slot.state = state),
            // At the start, it is likely to be something that the machine lacks.
            Event::Failed(error) if !self.has_been_ready => return Err(error.context(format!("cannot start {name}"))),
            Event::Failed(error) => say(format_args!("error: cannot start {name}: {error:#}")),
            Event::Ended => {
                self.pods.remove(name).inspect(|slot| self.control.tokens.revoke(&slot.instance.token));
                say(format_args!("{name} has stopped"));
            }
        }
        Ok(())
    }

    async fn reconcile(&mut self) -> Result<()> {
        for (name, slot) in &self.pods {
            if self.plan.pods.get(name) != Some(&slot.instance.blueprint) {
                slot.stop.send_replace(true);
            }
        }
        let missing = self.plan.pods.iter().filter(|(name, _)| !self.pods.contains_key(name));
        for blueprint in missing.map(|(_, blueprint)| blueprint.clone()).collect::<Vec<_>>() {
            self.start_pod(blueprint)?;
        }
        self.control.publish(resources(&self.manifests, &self.plan, &self.pods));
        let members = self.pods.values().map(|slot| Member {
            pod: &slot.instance.blueprint,
            address: slot.instance.address,
            is_ready: slot.is_serving(),
        });
        self.network.update(&self.machine.tools, &self.plan, &members.collect::<Vec<_>>()).await?;
        self.report();
        Ok(())
    }

    fn start_pod(&mut self, blueprint: Blueprint) -> Result<()> {
        let is_taken = |address: Ipv4Addr| self.pods.values().any(|slot| slot.instance.address == address);
        let (name, account) = (Name::of(&blueprint.meta), &blueprint.spec.service_account);
        let account = ServiceAccount { namespace: name.namespace.to_string(), name: account.to_string(), pod: None };
        let instance = Arc::new(Instance {
            name: name.clone(),
            blueprint,
            address: self.addresses.for_pod(is_taken).context("there is no address left for a pod")?,
            token: self.control.tokens.issue(account)?,
            roots_pem: self.control.roots_pem.clone(),
            machine: self.machine.clone(),
            reporter: self.reporter.clone(),
        });
        let (stop, stopping) = watch::channel(false);
        tokio::spawn(instance.clone().run(stopping));
        self.pods.insert(name, Slot { instance, state: State::Starting, stop });
        Ok(())
    }

    fn report(&mut self) {
        let is_complete = self.pods.values().all(Slot::is_serving);
        self.complete_since = is_complete.then(|| self.complete_since.unwrap_or_else(Instant::now));
        let is_ready = self.complete_since.is_some_and(|since| since.elapsed() >= SETTLING);
        let pods = self.pods.iter().map(|(name, slot)| PodStatus {
            name: name.clone(),
            workload: slot.instance.blueprint.workload.clone(),
            has_proxy: slot.instance.blueprint.proxy.is_some(),
            state: if *slot.stop.borrow() { State::Starting } else { slot.state },
        });
        if is_ready && !self.status.borrow().is_ready {
            let count = self.pods.len();
            say(format_args!("The mesh is ready, with {count} pod{}.", if count == 1 { "" } else { "s" }));
            self.has_been_ready = true;
        }
        self.status.send_replace(Status {
            dashboard: None,
            manifests: Vec::new(),
            is_ready,
            has_user_namespace: self.machine.privileges == Privileges::Namespaced,
            pods: pods.collect(),
            gateways: self.network.gateway_urls(),
        });
    }
}

/// What a cluster's API server would hold.
fn resources(manifests: &Manifests, plan: &Plan, pods: &BTreeMap<Name, Slot>) -> Resources {
    let written = manifests.resources().filter(|it| !matches!(it, Resource::Service(_) | Resource::ProxyDefaults(_)));
    let services = plan.services.values().cloned().map(Resource::from);
    let all = written.cloned().chain(services).chain(pods.values().map(Slot::resource));
    all.map(|resource| (resource.id(), resource)).collect()
}
