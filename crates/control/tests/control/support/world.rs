//! A mesh with a clock of its own, and what its proxies have been given.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use lateen_api::{Resource, ResourceId};
use lateen_compile::{Change, Claims, Finding, GRACE, Identity, Refusal, Role, Settings};
use lateen_control::{Mesh, Outcome};
use lateen_model::Locality;
use lateen_xds::{ResourceType, StreamId, View};
use serde_json::Value;

use super::notation;

pub(crate) struct World {
    pub(crate) mesh: Mesh,
    pub(crate) now: Instant,
    pub(crate) views: BTreeMap<StreamId, Result<View, Refusal>>,
    pub(crate) findings: BTreeMap<ResourceId, Arc<[Finding]>>,
}

impl World {
    pub(crate) fn of(fixture: &str) -> Self {
        Self::new(notation::resources(fixture))
    }

    pub(crate) fn new(resources: Vec<Resource>) -> Self {
        Self::with(Settings::default(), resources)
    }

    pub(crate) fn with(settings: Settings, resources: Vec<Resource>) -> Self {
        let mesh = Mesh::new(settings, resources);
        let mut world = Self { mesh, now: Instant::now(), views: BTreeMap::new(), findings: BTreeMap::new() };
        world.settle();
        world
    }

    pub(crate) fn connect(&mut self, claims: Claims) -> StreamId {
        let stream = StreamId(self.views.len() as u64);
        self.mesh.connect(stream, claims);
        self.settle();
        stream
    }

    pub(crate) fn view(&self, stream: StreamId) -> View {
        self.views[&stream].clone().unwrap()
    }

    pub(crate) fn view_of(&mut self, claims: Claims) -> View {
        let stream = self.connect(claims);
        self.view(stream)
    }

    pub(crate) fn put(&mut self, fixture: &str) -> Outcome {
        self.apply(notation::resources(fixture).into_iter().map(|it| (it.id(), Some(it))).collect())
    }

    pub(crate) fn remove(&mut self, id: &str) -> Outcome {
        self.apply(vec![(notation::id(id), None)])
    }

    pub(crate) fn apply(&mut self, changes: Vec<Change>) -> Outcome {
        self.mesh.apply(changes, self.now);
        self.settle()
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Outcome {
        self.now += time;
        self.apply(Vec::new())
    }

    pub(crate) fn wait_out_grace(&mut self) {
        self.wait(GRACE);
        assert_eq!(self.mesh.deadline(), None);
    }

    pub(crate) fn settle(&mut self) -> Outcome {
        let outcome = self.mesh.settle();
        self.views.extend(outcome.views.iter().cloned());
        self.findings.extend(outcome.findings.iter().cloned());
        self.findings.retain(|_, found| !found.is_empty());
        outcome
    }
}

/// The pod `proxy`, with the label `app: a` and the proven account `default`.
pub(crate) fn proxy(role: Role, namespace: &str) -> Claims {
    let labels = [("app", "a"), ("gateway.networking.k8s.io/gateway-name", "a")];
    Claims {
        role,
        namespace: namespace.into(),
        name: "proxy".into(),
        addresses: vec!["10.1.0.1".parse().unwrap()],
        labels: labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
        locality: Locality::parse("r1/z1"),
        node: "n1".into(),
        proven: Some(Identity {
            trust_domain: "cluster.local".into(),
            namespace: namespace.into(),
            account: "default".into(),
        }),
        ..Claims::default()
    }
}

pub(crate) fn sidecar(namespace: &str) -> Claims {
    proxy(Role::Sidecar, namespace)
}

pub(crate) fn gateway(namespace: &str) -> Claims {
    proxy(Role::Gateway, namespace)
}

pub(crate) fn dual_stack(mut claims: Claims) -> Claims {
    claims.addresses.push("fd00::1".parse().unwrap());
    claims
}

pub(crate) fn json(resource: &lateen_xds::Resource) -> Value {
    lateen_proto_envoy::dump::to_json(resource.kind().type_url(), &resource.to_bytes()).unwrap()
}

/// A list, or nothing where a field has been left out.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The resources that are not the same in both, as `TYPE NAME`.
pub(crate) fn differences(a: &View, b: &View) -> Vec<String> {
    let differing = |kind: ResourceType| {
        let (a, b) = (a.table(kind), b.table(kind));
        let all = a.iter().chain(b.iter().filter(|it| a.get(it.name()).is_none()));
        all.filter(|it| a.get(it.name()) != b.get(it.name()))
            .map(move |it| format!("{} {}", kind.short_name(), it.name()))
    };
    ResourceType::ALL.into_iter().flat_map(differing).collect()
}
