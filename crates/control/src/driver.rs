//! The compiler's thread.
//!
//! There is no debounce: a message is acted on at once, and whatever arrives meanwhile is the next batch.

mod reports;
mod streams;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use lateen_api::{ResourceId, Severity};
use lateen_compile::{Account, Change, Claims, Finding, KeyWant, Refusal, Role};
use lateen_files::{self as files, Batch};
use lateen_kube::Update;
use lateen_model::Text;
use lateen_xds::{Code, Event, Feed, ResourceType, StreamId, Table, View};
pub(crate) use streams::Connection;

use crate::{Mesh, Outcome, claims, keys::Keys, ledger::Ledger, metrics::Metrics, reviews::Reviews};

const FIRST_KEYS_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) enum Message {
    Files(Batch),
    Cluster(Vec<Update>),
    Stream(Box<Event>),
    TrustBundle(Table),
    Keys(KeyWant, Text),
    /// Whether the account may read Secrets.
    Reviewed(Account, bool),
    Question(Box<dyn FnOnce(&mut Driver) + Send>),
    Stop,
}

struct Stream {
    feed: Feed,
    node_id: String,
    claims: Arc<Claims>,
    address: IpAddr,
    /// Why it has rejected an update, since its view last changed.
    rejection: Option<String>,
    /// Why it last rejected each type.
    complaints: BTreeMap<ResourceType, String>,
    /// The release of Istio that it says it stands for.
    version: Text,
    opened: jiff::Timestamp,
    view: Option<View>,
    /// Of its latest demand.
    serial: u64,
}

impl Stream {
    fn answer(&self) {
        if let Some(view) = &self.view {
            self.feed.answer(self.serial, view.clone());
        }
    }
}

/// The thread's further work when the source is a cluster.
pub(crate) struct ClusterWork {
    pub(crate) ledger: Ledger,
    pub(crate) reviews: Reviews,
}

pub(crate) struct Driver {
    mesh: Mesh,
    ca: lateen_ca::Ca,
    keys: Keys,
    metrics: Metrics,
    cluster: Option<ClusterWork>,
    streams: BTreeMap<StreamId, Stream>,
    findings: BTreeMap<ResourceId, Arc<[Finding]>>,
}

/// What one batch of messages amounts to.
#[derive(Default)]
struct Work {
    changes: Vec<Change>,
    /// Each is owed an answer, even if its view stays as it is.
    demands: BTreeSet<StreamId>,
}

impl Driver {
    pub(crate) fn new(
        mesh: Mesh,
        ca: lateen_ca::Ca,
        keys: Keys,
        metrics: Metrics,
        cluster: Option<ClusterWork>,
    ) -> Self {
        Self { mesh, ca, keys, metrics, cluster, streams: BTreeMap::new(), findings: BTreeMap::new() }
    }

    /// Compiles what is stored, and gives token issuers a moment to answer, or a restart would have every token refused.
    pub(crate) fn load(&mut self, messages: &Receiver<Message>) {
        if let Some(cluster) = &mut self.cluster {
            cluster.ledger.enact(cluster.ledger.held(), &mut self.mesh);
        }
        self.finish(Work::default());
        let deadline = Instant::now() + FIRST_KEYS_TIMEOUT;
        while self.keys.is_waiting() && Instant::now() < deadline && self.step(messages, Some(deadline)) {}
    }

    pub(crate) fn run(mut self, messages: &Receiver<Message>) {
        while self.step(messages, self.mesh.deadline()) {}
    }

    /// Waits for one batch and acts on it. Says whether to go on.
    fn step(&mut self, messages: &Receiver<Message>, deadline: Option<Instant>) -> bool {
        let first = match deadline {
            Some(deadline) => messages.recv_timeout(deadline.saturating_duration_since(Instant::now())),
            None => messages.recv().map_err(RecvTimeoutError::from),
        };
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return false;
        }
        let (mut work, mut questions) = (Work::default(), Vec::new());
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Message::Files(batch) => self.take_files(batch, &mut work),
                Message::Cluster(updates) => self.take_updates(updates, &mut work),
                Message::Stream(event) => self.take_event(*event, &mut work),
                Message::TrustBundle(bundle) => self.mesh.set_trust_bundle(bundle),
                Message::Keys(want, keys) => {
                    self.keys.arrived(&want);
                    self.mesh.set_keys(&want, keys);
                }
                Message::Reviewed(account, is_allowed) => {
                    if self.cluster.as_ref().is_some_and(|cluster| cluster.reviews.is_running(&account)) {
                        self.mesh.set_secret_reader(&account, Some(is_allowed));
                    }
                }
                Message::Question(question) => questions.push(question),
                Message::Stop => return false,
            }
        }
        self.finish(work);
        questions.into_iter().for_each(|question| question(self));
        true
    }

    fn take_files(&mut self, batch: Batch, work: &mut Work) {
        log_reports(&batch);
        self.metrics.broken_files.set(batch.broken_files as i64);
        work.changes.extend(batch.changes.into_iter().map(|change| match change {
            files::Change::Put(resource) => (resource.id(), Some(resource)),
            files::Change::Remove(id) => (id, None),
        }));
    }

    fn take_updates(&mut self, updates: Vec<Update>, work: &mut Work) {
        for mut update in updates {
            self.cluster.iter_mut().for_each(|cluster| cluster.ledger.arrive(&mut update));
            work.changes.push((update.id, update.resource));
        }
    }

    fn take_event(&mut self, event: Event, work: &mut Work) {
        match event {
            Event::Opened { stream, node, peer, feed } => match claims(&node, &peer) {
                // The workload API shows every namespace's workloads and policies.
                Ok(Claims { role: Role::Node, .. })
                    if self.cluster.is_some()
                        && peer.identity.as_ref().is_some_and(|it| !self.ca.is_node_account(it)) =>
                {
                    self.refuse(
                        &feed,
                        &node.id,
                        Code::PermissionDenied,
                        "its account is not one of CA_TRUSTED_NODE_ACCOUNTS",
                    );
                }
                Ok(claims) => {
                    tracing::debug!(node = ?node.id, address = %peer.address, "a proxy has connected");
                    feed.on_demand(lateen_backend::on_demand(claims.role, claims.native).as_slice());
                    // ztunnel takes the first response for the whole mesh.
                    if claims.role == Role::Node && claims.native {
                        feed.in_parts();
                    }
                    let account = claims.proven.as_ref().map(Account::from);
                    if let Some((cluster, account)) = self.cluster.as_mut().zip(account) {
                        cluster.reviews.connect(account);
                    }
                    let (claims, address) = (Arc::new(claims), peer.address.ip().to_canonical());
                    self.mesh.connect(stream, claims.clone());
                    let opened = Stream {
                        feed,
                        version: crate::node::version(&node),
                        node_id: node.id,
                        claims,
                        address,
                        rejection: None,
                        complaints: BTreeMap::new(),
                        opened: jiff::Timestamp::now(),
                        view: None,
                        serial: 0,
                    };
                    self.streams.insert(stream, opened);
                }
                Err(reason) => self.refuse(&feed, &node.id, Code::InvalidArgument, &reason),
            },
            Event::Demand { stream, names, serial, .. } => {
                if let Some(known) = self.streams.get_mut(&stream) {
                    known.serial = serial;
                    self.mesh.demand(stream, names);
                    work.demands.insert(stream);
                }
            }
            Event::Rejected { stream, kind, message } => {
                let Some(stream) = self.streams.get_mut(&stream) else { return };
                tracing::warn!(node = ?stream.node_id, ?message, "a proxy has rejected its {}", kind.short_name());
                stream.rejection = Some(format!("{}: {message}", kind.short_name()));
                stream.complaints.insert(kind, message);
            }
            Event::Closed { stream } => drop(self.disconnect(stream)),
        }
    }

    fn disconnect(&mut self, id: StreamId) -> Option<Stream> {
        self.mesh.disconnect(id);
        let stream = self.streams.remove(&id)?;
        if let Some((cluster, account)) = self.cluster.as_mut().zip(stream.claims.proven.as_ref().map(Account::from))
            && cluster.reviews.disconnect(&account)
        {
            self.mesh.set_secret_reader(&account, None);
        }
        Some(stream)
    }

    fn finish(&mut self, Work { changes, demands }: Work) {
        let started = Instant::now();
        self.metrics.changes.inc_by(changes.len() as u64);
        let has_changes = !changes.is_empty();
        changes.iter().for_each(|(id, resource)| self.metrics.census.count(id, resource.as_ref(), self.mesh.has(id)));
        let written = self.mesh.apply(changes, started);
        if let Some(cluster) = &mut self.cluster {
            cluster.ledger.enact(written, &mut self.mesh);
        }
        self.ca.set_trust_domain(&self.mesh.trust_domain());
        let Outcome { views, findings, statuses, key_wants, runs } = self.mesh.settle();
        if let Some(wants) = key_wants {
            self.keys.want(&wants);
        }
        let changed: Vec<_> = views.iter().map(|(stream, _)| *stream).collect();
        self.metrics.changed_views.inc_by(changed.len() as u64);
        for (stream, view) in views {
            if let Some(known) = self.streams.get(&stream).filter(|it| has_changes && it.view.is_some() && view.is_ok())
            {
                known.feed.changed_at(started);
            }
            self.publish(stream, view);
        }
        demands.iter().filter_map(|id| self.streams.get(id)).for_each(Stream::answer);
        if let Some(cluster) = &mut self.cluster {
            let receipts = changed.iter().filter_map(|id| Some(self.streams.get(id)?.feed.receipt()));
            cluster.ledger.close(statuses, receipts, self.streams.len());
        }
        findings.into_iter().for_each(|(id, found)| self.report(id, found));
        self.metrics.batch_time.observe(started.elapsed().as_secs_f64());
        self.metrics.derivations.inc_by(runs.values().sum());
        for (derivation, count) in runs {
            self.metrics.runs.get_or_create(&[("derivation", derivation)]).inc_by(count);
        }
        self.metrics.results.set(self.mesh.size() as i64);
    }

    fn publish(&mut self, id: StreamId, view: Result<View, Refusal>) {
        match (self.streams.get_mut(&id), view) {
            (Some(stream), Ok(view)) => {
                (stream.view, stream.rejection) = (Some(view), None);
                stream.answer();
            }
            (Some(_), Err(Refusal::Unreviewed(account))) => {
                self.cluster.iter_mut().for_each(|cluster| cluster.reviews.start(&account));
            }
            // A proxy whose Pod is deleted still drains, with the view that it has.
            (Some(stream), Err(reason)) if reason.is_temporary() => {
                tracing::info!(node = ?stream.node_id, reason = ?reason.to_string(), "a proxy waits for its workload");
            }
            (Some(_), Err(refusal)) => {
                if let Some(Stream { feed, node_id, .. }) = self.disconnect(id) {
                    self.refuse(&feed, &node_id, Code::PermissionDenied, &refusal.to_string());
                }
            }
            (None, _) => {}
        }
    }

    fn refuse(&self, feed: &Feed, node: &str, code: Code, reason: &str) {
        tracing::warn!(?node, ?reason, "refusing a proxy");
        self.metrics.refused.inc();
        feed.refuse(code, reason);
    }

    /// Logs each finding once, when it first holds.
    fn report(&mut self, id: ResourceId, found: Arc<[Finding]>) {
        let known = self.findings.remove(&id).unwrap_or_default();
        for finding in found.iter().filter(|finding| !known.contains(finding)) {
            tracing::warn!("{id}, {finding}");
        }
        self.metrics.findings.inc_by(found.len() as i64 - known.len() as i64);
        if !found.is_empty() {
            self.findings.insert(id, found);
        }
    }
}

pub(crate) fn log_reports(batch: &Batch) {
    for report in &batch.reports {
        match report.severity {
            Severity::Error => tracing::error!("\n{}", report.text),
            Severity::Warning => tracing::warn!("\n{}", report.text),
        }
    }
}
