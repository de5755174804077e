//! A destination: choosing among its endpoints, and the connections to them.

mod dial;
mod hashing;
mod hbone;
mod health;
mod http1;
mod http2;
mod lane;
mod lease;
mod limits;
mod plan;
mod resolver;

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock, Mutex, atomic::AtomicU32},
    time::{Duration, Instant},
};

pub(crate) use dial::Link;
pub(crate) use hbone::{Far, Passage, Tunnels};
pub(crate) use health::Outcome;
use lateen_model::{
    Address, Discovery, Endpoint, Endpoints, Families, Hbone, Host, Text, UpstreamTls, native::Local,
    telemetry::Workload,
};
pub(crate) use lease::{Lease, Sending, Sent, Stream};
use limits::Limits;
use plan::Plan;
pub(crate) use resolver::Resolver;

use crate::{
    Shared,
    connection::{Caller, Session},
    io::Place,
    lock,
    record::{Reason, Trouble},
    telemetry::Introduction,
    tls,
};

/// The system's resolver does not tell how long an answer is good for.
const LONGEST_REFRESH: Duration = Duration::from_secs(10);

pub(crate) struct Upstream {
    pub(crate) spec: Arc<lateen_model::Upstream>,
    limits: Limits,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With names already resolved.
    endpoints: Option<Arc<Endpoints>>,
    local: Arc<Local>,
    /// By place, and by whether it takes the mesh's TLS.
    members: BTreeMap<(Place, bool), Arc<Member>>,
    /// Worked out at the first call after a change.
    plan: Option<Arc<Plan>>,
    resolved_at: Option<Instant>,
}

/// An endpoint, with what has been learnt about it. It outlives changes to the others.
pub(crate) struct Member {
    pub(crate) place: Place,
    alternates: Vec<Place>,
    mutual_tls: bool,
    hbone: Option<Hbone>,
    pub(crate) workload: Option<Arc<Workload>>,
    since: Instant,
    active: AtomicU32,
    health: Mutex<health::Health>,
    lanes: lane::Lanes,
}

impl Member {
    fn new(place: Place, alternates: Vec<Place>, endpoint: Option<&Endpoint>) -> Arc<Self> {
        let (active, health, lanes) = Default::default();
        let (mutual_tls, hbone, workload) =
            endpoint.map(|it| (it.mutual_tls, it.hbone.clone(), it.workload.clone())).unwrap_or_default();
        Arc::new(Self { place, alternates, mutual_tls, hbone, workload, since: Instant::now(), active, health, lanes })
    }
}

/// What a call brings to the choice of an endpoint.
pub(crate) struct Wish<'a> {
    pub(crate) shared: &'a Arc<Shared>,
    pub(crate) caller: &'a Caller,
    /// The upstream is dialled from the caller's address.
    pub(crate) is_transparent: bool,
    /// For an endpoint that has a proxy.
    pub(crate) introduction: Option<&'a Introduction>,
    /// Whatever the port is declared to speak.
    pub(crate) needs_http2: bool,
    /// The host and port that the caller named.
    pub(crate) host: Option<Text>,
    pub(crate) port: u16,
    pub(crate) hash: Option<u64>,
    pub(crate) avoided: &'a [Arc<Member>],
    /// The priorities that these belong to are passed over.
    pub(crate) exhausted: &'a [Arc<Member>],
}

impl<'a> Wish<'a> {
    pub(crate) fn of(session: &'a Session) -> Self {
        Self { caller: &session.caller, is_transparent: session.is_transparent, ..Self::own(&session.shared) }
    }

    /// For a call that no caller has asked for.
    pub(crate) fn own(shared: &'a Arc<Shared>) -> Self {
        const NOWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
        static NOBODY: LazyLock<Caller> = LazyLock::new(|| Caller::new(Text::default(), NOWHERE, NOWHERE));
        Self {
            shared,
            caller: &NOBODY,
            is_transparent: false,
            introduction: None,
            needs_http2: false,
            host: None,
            port: 0,
            hash: None,
            avoided: &[],
            exhausted: &[],
        }
    }
}

impl Upstream {
    pub(crate) fn new(
        spec: Arc<lateen_model::Upstream>,
        endpoints: Option<Arc<Endpoints>>,
        local: Arc<Local>,
    ) -> Arc<Self> {
        if let UpstreamTls::Originate(settings) = &spec.tls {
            tls::warn_of_unsupported(&settings.parameters, &spec.id);
        }
        let endpoints = endpoints.filter(|_| spec.has_endpoints_apart());
        let state = Mutex::new(State { endpoints, local, ..State::default() });
        Arc::new(Self { limits: Limits::new(&spec), spec, state })
    }

    /// Those that the control plane has sent.
    pub(crate) fn endpoints(&self) -> Option<Arc<Endpoints>> {
        lock(&self.state).endpoints.clone().filter(|_| self.spec.has_endpoints_apart())
    }

    pub(crate) fn set_endpoints(&self, endpoints: Arc<Endpoints>) {
        let mut state = lock(&self.state);
        if state.endpoints.as_ref() != Some(&endpoints) {
            state.endpoints = Some(endpoints);
            // An upstream in use notes at once when a member joins, since warming up starts then.
            state.plan = state.plan.take().map(|_| self.replan(&mut state));
        }
    }

    pub(crate) fn set_local(&self, local: Arc<Local>) {
        let mut state = lock(&self.state);
        state.local = local;
        state.plan = state.plan.take().map(|_| self.replan(&mut state));
    }

    fn replan(&self, state: &mut State) -> Arc<Plan> {
        let before = std::mem::take(&mut state.members);
        let member = |endpoint: &Endpoint| {
            let key = (Place::new(&endpoint.address, endpoint.port)?, endpoint.mutual_tls);
            let alternates: Vec<_> =
                endpoint.alternates.iter().filter_map(|it| Place::new(it, endpoint.port)).collect();
            let known = before
                .get(&key)
                .filter(|known| {
                    known.alternates == alternates
                        && known.workload == endpoint.workload
                        && known.hbone == endpoint.hbone
                })
                .cloned();
            let member = known.unwrap_or_else(|| Member::new(key.0.clone(), alternates, Some(endpoint)));
            Some(state.members.entry(key).or_insert(member).clone())
        };
        Arc::new(Plan::new(&self.spec, &state.endpoints.clone().unwrap_or_default(), &state.local, member))
    }

    pub(crate) async fn pick(self: Arc<Self>, wish: &Wish<'_>) -> Result<Lease, Trouble> {
        let direct = |place: Place| {
            let mut state = lock(&self.state);
            state.members.entry((place.clone(), false)).or_insert_with(|| Member::new(place, Vec::new(), None)).clone()
        };
        let member = match &self.spec.discovery {
            Discovery::Registry => self.balance(wish),
            Discovery::Dns { .. } => {
                Box::pin(self.keep_resolved(wish.shared)).await;
                self.balance(wish)
            }
            Discovery::Dialled { port } => {
                let dialled = wish.caller.destination;
                Some(direct(Place::Ip(SocketAddr::new(dialled.ip(), port.unwrap_or(dialled.port())))))
            }
            Discovery::RequestedHost { families } => {
                let host = Host::new(wish.host.as_deref().unwrap_or_default().trim_matches(['[', ']']));
                let found = Box::pin(wish.shared.resolver.resolve(&host, *families, LONGEST_REFRESH)).await;
                let ip = found.first().ok_or_else(|| Reason::NoAddress.by(self.spec.origin.clone()))?;
                Some(direct(Place::Ip(SocketAddr::new(*ip, wish.port))))
            }
            Discovery::Fixed { address, port } => Place::new(address, *port).map(direct),
            Discovery::Nowhere => None,
        };
        let member = member.ok_or_else(|| Reason::NoEndpoint.by(self.spec.origin.clone()))?;
        Ok(Lease::new(self, member))
    }

    fn balance(&self, wish: &Wish) -> Option<Arc<Member>> {
        let mut state = lock(&self.state);
        let plan = state.plan.take().filter(|plan| !plan.has_lapsed()).unwrap_or_else(|| self.replan(&mut state));
        state.plan = Some(plan.clone());
        drop(state);
        plan.choose(&self.spec, wish)
    }

    /// Only a call that has no endpoints to use waits for the answers.
    async fn keep_resolved(self: &Arc<Self>, shared: &Arc<Shared>) {
        let Discovery::Dns { endpoints, one_at_a_time, refresh, families } = &self.spec.discovery else { return };
        let refresh = (*refresh).min(LONGEST_REFRESH);
        let must_wait = {
            let mut state = lock(&self.state);
            let must_wait = state.endpoints.as_ref().is_none_or(|known| known.groups.is_empty());
            if !must_wait && state.resolved_at.is_some_and(|moment| moment.elapsed() < refresh) {
                return;
            }
            state.resolved_at = Some(Instant::now());
            must_wait
        };
        let (this, shared, named) = (self.clone(), shared.clone(), endpoints.clone());
        let (one_at_a_time, families) = (*one_at_a_time, *families);
        let update = tokio::spawn(async move {
            let resolved = resolve_all(&shared.resolver, &named, one_at_a_time, families, refresh).await;
            this.set_endpoints(Arc::new(resolved));
        });
        if must_wait {
            let _ = update.await;
        }
    }

    /// Closes the connections that are of no more use, and forgets addresses that were only dialled.
    pub(crate) fn sweep(&self, trust: u64) {
        let mut state = lock(&self.state);
        state.members.retain(|_, member| member.lanes.sweep(&self.spec.pool, trust) || Arc::strong_count(member) > 1);
    }
}

async fn resolve_all(
    resolver: &Resolver,
    named: &Endpoints,
    one_at_a_time: bool,
    families: Families,
    age: Duration,
) -> Endpoints {
    let mut resolved = named.clone();
    for group in &mut resolved.groups {
        for endpoint in std::mem::take(&mut group.endpoints) {
            let Address::Name(host) = &endpoint.address else {
                group.endpoints.push(endpoint);
                continue;
            };
            let ips = resolver.resolve(host, families, age).await;
            let at = |ip: &IpAddr, others: &[IpAddr]| Endpoint {
                address: Address::Ip(*ip),
                alternates: others.iter().copied().map(Address::Ip).collect(),
                ..endpoint.clone()
            };
            match ips.split_first() {
                Some((first, others)) if one_at_a_time => group.endpoints.push(at(first, others)),
                _ => group.endpoints.extend(ips.iter().map(|ip| at(ip, &[]))),
            }
        }
    }
    resolved.groups.retain(|group| !group.endpoints.is_empty());
    resolved
}
