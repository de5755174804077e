//! An admitted connection, and whether the present configuration would still admit it.

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicU64, Ordering},
};

use ::http::HeaderValue;
use lateen_model::{Binding, CertDetails, Direction, KeyPair, Roots, ServerTls};

use super::Caller;
use crate::{
    Shared, access,
    config::{Config, Entry, Found},
    lock,
    telemetry::{Acquaintance, Peer},
    tls::{Handshake, PeerCertificate, Sources, Verifier},
    wire::alpn,
};

pub(crate) struct Secured {
    pub(crate) handshake: Handshake,
    pub(super) settings: Arc<ServerTls>,
    /// The configuration's, from before the handshake.
    pub(super) trust: u64,
    /// The client's certificate as `x-forwarded-client-cert` has it, made at the first request.
    pub(crate) description: OnceLock<(CertDetails, Option<HeaderValue>)>,
}

pub(super) fn is_mesh(settings: &ServerTls) -> bool {
    settings.key_pairs == [KeyPair::Mesh] && settings.client_auth.as_ref().is_some_and(|auth| auth.required)
}

/// It only ever gets worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Current,
    /// Nothing forbids it, but a new connection would be treated differently. It is ended when that costs nothing.
    Outdated,
    Denied,
}

impl Secured {
    /// The mesh's roots change only in a rotation, which must lose no request.
    pub(super) fn standing(&self, sources: Sources, settings: &Arc<ServerTls>) -> Standing {
        let is_same = self.settings == *settings;
        let Some(auth) = settings.client_auth.as_ref().filter(|_| !is_same || self.trust != sources.config.trust)
        else {
            return Standing::Current;
        };
        let (peer, moment) = (self.handshake.peer.as_ref(), self.handshake.moment);
        match Verifier::of_clients(sources, auth).is_ok_and(|verifier| verifier.admits(peer, moment)) {
            true => Standing::Current,
            false if is_same && auth.verification.roots == Roots::Mesh => Standing::Outdated,
            false => Standing::Denied,
        }
    }

    pub(super) fn has_expired(&self) -> bool {
        self.handshake.peer.as_ref().is_some_and(PeerCertificate::has_expired)
    }
}

pub(crate) struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) id: u64,
    pub(crate) caller: Caller,
    pub(crate) secured: Option<Arc<Secured>>,
    pub(crate) is_http: bool,
    /// Its upstream is dialled from the caller's address.
    pub(crate) is_transparent: bool,
    /// Its TLS is a tunnel's, of which the application that calls knows nothing.
    pub(crate) is_at_waypoint: bool,
    acquaintance: Acquaintance,
    state: Mutex<State>,
}

struct State {
    admission: u64,
    /// The last under which the client's certificate was checked.
    checked: Option<(u64, Arc<ServerTls>)>,
    entry: Entry,
    standing: Standing,
}

impl Session {
    /// `admission` is that of the configuration which gave `entry`.
    pub(super) fn new(
        shared: Arc<Shared>,
        caller: Caller,
        secured: Option<Arc<Secured>>,
        entry: Entry,
        admission: u64,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let listener = &entry.gate.listener;
        let standing = if shared.config.borrow().is_draining { Standing::Outdated } else { Standing::Current };
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            is_http: entry.http().is_some(),
            is_transparent: listener.binding == Binding::Capture { transparent: true }
                && listener.direction == Direction::Inbound,
            is_at_waypoint: listener.binding == Binding::Virtual && secured.is_some(),
            state: Mutex::new(State { admission, checked: None, entry, standing }),
            acquaintance: Acquaintance::default(),
            shared,
            caller,
            secured,
        })
    }

    pub(crate) fn peer(&self) -> Option<&PeerCertificate> {
        self.secured.as_ref()?.handshake.peer.as_ref()
    }

    /// Whether the client's certificate has, so that it should make a new handshake.
    pub(crate) fn has_expired(&self) -> bool {
        self.secured.as_deref().is_some_and(Secured::has_expired)
    }

    pub(crate) fn is_from_mesh(&self) -> bool {
        self.secured.as_ref().is_some_and(|secured| is_mesh(&secured.settings))
    }

    /// Who is behind a request with this metadata. A native proxy stops sending it once it has had an answer.
    pub(crate) fn recognize(&self, metadata: Option<&HeaderValue>) -> Option<Arc<Peer>> {
        let is_native = self.secured.as_ref().is_some_and(|it| it.handshake.protocol == Some(alpn::SHARED_HTTP1));
        let said = metadata.and_then(|metadata| self.acquaintance.read_metadata(metadata));
        said.or_else(|| self.acquaintance.known().filter(|_| is_native).cloned())
    }

    pub(crate) fn server_name(&self) -> Option<&str> {
        self.caller.opening.server_name().or_else(|| self.secured.as_ref()?.handshake.server_name.as_deref())
    }

    /// The chain that applies now. An HTTP connection's is always one for HTTP.
    pub(crate) fn review(&self) -> (Entry, Standing) {
        let mut state = lock(&self.state);
        if state.admission != self.shared.admission.load(Ordering::Acquire) {
            let config = self.shared.config();
            let standing = self.reconsider(&config, &mut state);
            let at_best = if config.is_draining { Standing::Outdated } else { Standing::Current };
            (state.admission, state.standing) = (config.admission, standing.max(at_best).max(state.standing));
        }
        (state.entry.clone(), state.standing)
    }

    fn reconsider(&self, config: &Config, state: &mut State) -> Standing {
        let entry = match config.gate(&self.caller.socket, self.caller.destination) {
            Found::Loaded(gate) => gate.entry(self.caller.arrival()),
            Found::Listed(_) => return Standing::Current,
            Found::Absent => return Standing::Denied,
        };
        let of_tls = match (&entry.chain().tls, &self.secured) {
            (Some(_), None) => Standing::Denied,
            (Some(settings), Some(secured)) => {
                let now = Some((config.trust, settings.clone()));
                let is_news = std::mem::replace(&mut state.checked, now.clone()) != now;
                let sources = Sources { shared: &self.shared, config };
                if is_news { secured.standing(sources, settings) } else { Standing::Current }
            }
            (None, _) if state.entry.chain().tls.is_some() => Standing::Outdated,
            (None, _) => Standing::Current,
        };
        let access = entry.chain().access.as_deref();
        let of_handler = match (self.is_http, entry.http().is_some()) {
            _ if entry.closes() => Standing::Denied,
            // Rules about requests cannot be applied to bytes that are only relayed.
            (false, true) if access.is_some() => Standing::Denied,
            (true, false) if access.is_some_and(|access| !access::allows_unasked(self, access)) => Standing::Denied,
            (false, true) | (true, false) => Standing::Outdated,
            (true, true) | (false, false) => {
                state.entry = entry;
                Standing::Current
            }
        };
        of_tls.max(of_handler)
    }

    /// Resolves when the connection is denied, or its access rules are no longer those of `known`.
    pub(crate) async fn next_rules(&self, known: &Entry) -> (Entry, Standing) {
        let is_news = || {
            let (now, standing) = self.review();
            standing == Standing::Denied || now.chain().access != known.chain().access
        };
        self.shared.until(is_news).await;
        self.review()
    }

    /// Resolves when the standing is at least as bad as `limit`.
    pub(crate) async fn falls_to(&self, limit: Standing) {
        self.shared.until(|| self.review().1 >= limit).await;
    }
}
