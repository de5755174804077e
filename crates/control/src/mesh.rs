//! The compiler with its proxies: changes and connections in, views and findings out. No I/O and no clock.

use std::{collections::BTreeMap, rc::Rc, sync::Arc, time::Instant};

use lateen_api::{Resource, ResourceId, status::Status};
use lateen_compile::{
    Account, Change, Claims, Compiler, Cx, Finding, KeyWant, Proxy, Refusal, Settings, findings, has_findings,
    identify, key_wants, status,
};
use lateen_model::Text;
use lateen_reactive::{Collection, Watch};
use lateen_xds::{ResourceType, StreamId, Table, View};

struct Streams;

impl Collection for Streams {
    type Key = StreamId;
    type Value = Arc<Claims>;
}

/// The names that a stream has asked for, of the type that it gets on demand.
struct Demands;

impl Collection for Demands {
    type Key = StreamId;
    type Value = Arc<[Text]>;
}

struct TrustBundle;

impl Collection for TrustBundle {
    type Key = ();
    type Value = Table;
}

fn proxy(cx: &Cx, stream: &StreamId) -> Result<Rc<Proxy>, Refusal> {
    identify(cx, &cx.input::<Streams>(stream).unwrap_or_default()).map(Rc::new)
}

fn view(cx: &Cx, stream: &StreamId) -> Result<View, Refusal> {
    let proxy = cx.get(proxy, stream)?;
    let (role, native) = (proxy.role(), proxy.is_native());
    let demanded = cx.input::<Demands>(stream).unwrap_or_default();
    let view = cx.about(proxy, |cx| lateen_backend::view(cx, role, native, &demanded));
    Ok(view.with(ResourceType::TrustBundle, cx.input::<TrustBundle>(&()).unwrap_or_default()))
}

pub struct Mesh {
    compiler: Compiler,
    views: Watch<Proxy, StreamId, Result<View, Refusal>>,
    findings: Watch<Proxy, ResourceId, Option<Arc<[Finding]>>>,
    statuses: Watch<Proxy, ResourceId, Option<Arc<Status>>>,
    key_wants: Watch<Proxy, (), Arc<[KeyWant]>>,
    wanted: Arc<[KeyWant]>,
    /// The resources that have errors or warnings by themselves.
    flawed: BTreeMap<ResourceId, Resource>,
}

/// What differs from all earlier outcomes.
#[derive(Debug, Default)]
pub struct Outcome {
    pub views: Vec<(StreamId, Result<View, Refusal>)>,
    /// All that each of these resources now has; none if it is gone or mended.
    pub findings: Vec<(ResourceId, Arc<[Finding]>)>,
    /// Of the resources that [`Mesh::follow_status`] has named.
    pub statuses: Vec<(ResourceId, Option<Arc<Status>>)>,
    /// All the keys that are now to be fetched, if that has changed.
    pub key_wants: Option<Arc<[KeyWant]>>,
    /// How often each derivation ran.
    pub runs: BTreeMap<&'static str, u64>,
}

impl Mesh {
    pub fn new(settings: Settings, resources: Vec<Resource>) -> Self {
        let ids: Vec<_> = resources.iter().map(Resource::id).filter(|id| has_findings(id.kind)).collect();
        let flawed = resources.iter().filter(|it| !it.problems().is_empty()).map(|it| (it.id(), it.clone())).collect();
        let mut mesh = Self {
            flawed,
            compiler: Compiler::new(settings, resources),
            views: Watch::new(view),
            findings: Watch::new(findings),
            statuses: Watch::new(status),
            key_wants: Watch::new(key_wants),
            wanted: Arc::default(),
        };
        mesh.key_wants.add(mesh.compiler.engine(), ());
        ids.into_iter().for_each(|id| mesh.findings.add(mesh.compiler.engine(), id));
        mesh
    }

    /// Takes changes to resources. Call it with none when [`deadline`](Self::deadline) comes.
    ///
    /// Returns those that are now in force, which are not those that are being held back.
    pub fn apply(&mut self, changes: Vec<Change>, now: Instant) -> Vec<ResourceId> {
        for (id, resource) in &changes {
            match resource.as_ref().filter(|it| !it.problems().is_empty()) {
                Some(resource) => self.flawed.insert(id.clone(), resource.clone()),
                None => self.flawed.remove(id),
            };
        }
        let written = self.compiler.apply(changes, now);
        for id in written.iter().filter(|id| has_findings(id.kind)) {
            self.findings.add(self.compiler.engine(), id.clone());
        }
        written
    }

    /// Starts or stops reporting a resource's status.
    pub fn follow_status(&mut self, id: &ResourceId, follow: bool) {
        match follow {
            true => self.statuses.add(self.compiler.engine(), id.clone()),
            false => self.statuses.remove(self.compiler.engine(), id),
        }
    }

    pub fn set_secret_reader(&mut self, account: &Account, is_allowed: Option<bool>) {
        self.compiler.set_secret_reader(account, is_allowed);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.compiler.deadline()
    }

    pub fn connect(&mut self, stream: StreamId, claims: impl Into<Arc<Claims>>) {
        self.compiler.engine().set::<Streams>(&stream, Some(claims.into()));
        self.views.add(self.compiler.engine(), stream);
    }

    pub fn demand(&mut self, stream: StreamId, names: impl IntoIterator<Item = impl Into<Text>>) {
        self.compiler.engine().set::<Demands>(&stream, Some(names.into_iter().map(Into::into).collect()));
    }

    pub fn disconnect(&mut self, stream: StreamId) {
        let engine = self.compiler.engine();
        self.views.remove(engine, &stream);
        engine.set::<Streams>(&stream, None);
        engine.set::<Demands>(&stream, None);
    }

    pub fn set_trust_bundle(&mut self, bundle: Table) {
        self.compiler.engine().set::<TrustBundle>(&(), Some(bundle));
    }

    /// Takes a key set, as JSON, unless it is no longer wanted.
    pub fn set_keys(&mut self, want: &KeyWant, keys: Text) {
        if self.wanted.binary_search(want).is_ok() {
            self.compiler.set_keys(want, Some(keys));
        }
    }

    pub fn trust_domain(&mut self) -> Text {
        self.compiler.engine().read(lateen_compile::trust_domain)
    }

    pub fn flawed(&self) -> impl Iterator<Item = (&ResourceId, &Resource)> {
        self.flawed.iter()
    }

    /// What only `work` has derived is not kept.
    pub fn read<T>(&mut self, work: impl FnOnce(&Cx) -> T) -> T {
        let outcome = self.compiler.engine().read(work);
        self.compiler.engine().sweep();
        outcome
    }

    pub fn has(&mut self, id: &ResourceId) -> bool {
        self.compiler.engine().read(|cx| lateen_compile::is_stored(cx, id))
    }

    /// How many results are remembered.
    pub fn size(&mut self) -> usize {
        self.compiler.engine().size()
    }

    /// Works out what the writes so far have changed.
    pub fn settle(&mut self) -> Outcome {
        let key_wants = self.key_wants.changes(self.compiler.engine()).pop().map(|((), wants)| wants);
        if let Some(wants) = &key_wants {
            for gone in std::mem::replace(&mut self.wanted, wants.clone())
                .iter()
                .filter(|want| wants.binary_search(want).is_err())
            {
                self.compiler.set_keys(gone, None);
            }
        }
        let engine = self.compiler.engine();
        let views = self.views.changes(engine);
        let mut findings = Vec::new();
        for (id, found) in self.findings.changes(engine) {
            if found.is_none() {
                self.findings.remove(engine, &id);
            }
            findings.push((id, found.unwrap_or_default()));
        }
        let statuses = self.statuses.changes(engine);
        engine.sweep();
        Outcome { views, findings, statuses, key_wants, runs: engine.take_runs() }
    }
}
