//! Carries a call from its caller, through each proxy, to its end.
//!
//! Each stage writes its steps to a [`Log`] and hands the [`Call`] to the next, whose [`End`] it returns.

mod access;
mod ambient;
mod call;
mod handshake;
mod listener;
mod network;
mod proxyless;
mod route;
mod start;
mod tokens;
mod upstream;

use std::{
    cell::{Cell, OnceCell},
    collections::BTreeMap,
    net::IpAddr,
    time::SystemTime,
};

use call::{Call, Hello, Layer, Request};
use lateen_api::Text;
use lateen_compile::Role;
use lateen_model::{
    Origin,
    ambient::{Service, Workload},
};
pub(crate) use start::explain;

use crate::{
    citation::Citation,
    explanation::{Branch, Doubt, End, Fate, Step, Topic, Trail},
    world::{Running, World},
};

/// A real call passes a sidecar or gateway five times at most; more is a loop.
const MAX_HOPS: usize = 12;
/// In all branches together.
const MAX_VISITS: usize = 20_000;

struct Journey<'w> {
    world: &'w World,
    /// Of names outside the cluster.
    addresses: &'w BTreeMap<String, IpAddr>,
    now: SystemTime,
    visits: Cell<usize>,
    known_to_nodes: OnceCell<(Vec<Workload>, Vec<Service>)>,
}

/// Where a call is.
struct Station<'w> {
    running: Running<'w>,
    /// With the pods that it stands for.
    pods: Vec<Text>,
}

impl Station<'_> {
    fn name(&self) -> Text {
        let owner = self.running.workload.owner_name();
        match self.running.role {
            Some(Role::Sidecar) => format!("the sidecar of {owner}").into(),
            Some(Role::Gateway) => format!("the gateway {owner}").into(),
            Some(Role::Waypoint) => format!("the waypoint {owner}").into(),
            None if self.running.workload.is_ambient => format!("the node proxy of {owner}").into(),
            Some(Role::Grpc | Role::Node) | None => owner,
        }
    }

    fn answers(&self, status: u16) -> End {
        End::Fate(Fate::Answered { status, by: self.name(), is_denied: false })
    }
}

struct Log<'w> {
    world: &'w World,
    steps: Vec<Step>,
}

impl<'w> Log<'w> {
    fn new(world: &'w World) -> Self {
        Self { world, steps: Vec::new() }
    }

    fn note(&mut self, topic: Topic, text: impl Into<String>) {
        self.cite(topic, text, None);
    }

    fn cite(&mut self, topic: Topic, text: impl Into<String>, origin: Option<&Origin>) {
        let source = origin.map(|origin| Citation::new(&self.world.survey, origin));
        self.steps.push(Step { topic, text: text.into(), source, doubt: None });
    }

    fn doubt(&mut self, doubt: Doubt, text: impl Into<String>, origin: Option<&Origin>) {
        self.cite(Topic::Uncertain, text, origin);
        self.steps.last_mut().into_iter().for_each(|step| step.doubt = Some(doubt));
    }

    /// Follows each of the weighted ways that has a share. There must be one.
    fn fork<T>(&mut self, mut ways: Vec<(f64, T)>, mut follow: impl FnMut(&mut Self, T) -> End) -> End {
        ways.retain(|(weight, _)| *weight > 0.0);
        let total: f64 = ways.iter().map(|(weight, _)| weight).sum();
        if let Some((_, only)) = (ways.len() == 1).then(|| ways.pop()).flatten() {
            return follow(self, only);
        }
        let branch = |(weight, way): (f64, T)| {
            let mut log = Self::new(self.world);
            let end = follow(&mut log, way);
            Branch { share: weight / total, trail: Trail { steps: log.steps, end } }
        };
        End::Branches(ways.into_iter().map(branch).collect())
    }
}
