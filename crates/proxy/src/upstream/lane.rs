//! The pool of connections to one member.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use lateen_model::Pool;

use super::{
    Link,
    dial::{Dial, Manner, Purpose},
    http1::Http1,
    http2::{Http2, MESH_PINGS, Seat},
};
use crate::{
    idle_limit,
    io::Pipe,
    lock,
    record::{Reason, Trouble},
    wire::alpn,
};

/// Callers can choose what makes a lane, such as the host. The oldest gives way.
const MAX_LANES: usize = 256;
const MAX_IDLE: usize = 1024;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An application may close an idle connection just as a request is put on it, and not every request may be sent
/// again. Those that may not are put only on a connection that has been idle for less than any application waits.
const SURELY_OPEN: Duration = Duration::from_millis(100);
/// Some close after every response without saying so. One that has not after this long keeps its connections.
const SURELY_KEPT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Lanes(Mutex<Vec<Arc<Lane>>>);

/// Connections that are interchangeable.
pub(super) struct Lane {
    manner: Manner,
    state: Mutex<State>,
    /// Held while dialling a connection that the next caller may be able to share.
    dialling: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The last has been idle the shortest.
    #[expect(clippy::vec_box, reason = "they are large, and move in and out with every request")]
    idle: Vec<Box<Http1>>,
    shared: Vec<Arc<Http2>>,
    /// The peer's last handshake was for a connection that cannot be shared.
    is_exclusive: bool,
    /// The longest that the peer has been seen to leave an idle connection open.
    patience: Duration,
}

pub(super) enum Connection {
    Shared(Seat),
    Reused(Box<Http1>),
    Fresh(Pipe, Arc<Link>),
}

impl Lanes {
    pub(super) fn get(&self, manner: &Manner) -> Arc<Lane> {
        let mut lanes = lock(&self.0);
        lanes.iter().find(|lane| lane.manner == *manner).cloned().unwrap_or_else(|| {
            if lanes.len() == MAX_LANES {
                lanes.remove(0);
            }
            let (state, dialling) = Default::default();
            let lane = Arc::new(Lane { manner: manner.clone(), state, dialling });
            lanes.push(lane.clone());
            lane
        })
    }

    /// Says whether anything remains.
    pub(super) fn sweep(&self, pool: &Pool, trust: u64) -> bool {
        let limit = idle_limit(pool.http_idle_timeout).unwrap_or(Duration::MAX);
        let mut lanes = lock(&self.0);
        lanes.retain(|lane| {
            let mut state = lock(&lane.state);
            state.idle.retain_mut(|it| it.is_usable(pool, trust) && it.idle_time() < limit);
            state.shared.retain(|it| it.is_usable(pool, trust) && it.idle_time() < limit);
            !state.idle.is_empty() || !state.shared.is_empty() || Arc::strong_count(lane) > 1
        });
        !lanes.is_empty()
    }
}

impl Lane {
    pub(super) async fn connection(&self, dial: &Dial<'_>, is_repeatable: bool) -> Result<Connection, Trouble> {
        if let Some(pooled) = self.take(dial, is_repeatable) {
            return Ok(pooled);
        }
        let limit = dial.spec.pool.connect_timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT);
        let outcome = Box::pin(tokio::time::timeout(limit, self.dial(dial, is_repeatable))).await;
        let outcome = outcome.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        outcome.map_err(|error| Reason::ConnectFailed.by(dial.spec.origin.clone()).because(error))
    }

    fn take(&self, dial: &Dial, is_repeatable: bool) -> Option<Connection> {
        let (pool, trust) = (&dial.spec.pool, dial.shared.config.borrow().trust);
        let limit = idle_limit(pool.http_idle_timeout).unwrap_or(Duration::MAX);
        let mut state = lock(&self.state);
        state.shared.retain(|connection| connection.is_usable(pool, trust));
        if let Some(seat) = state.shared.iter().find_map(|connection| connection.seat(pool)) {
            return Some(Connection::Shared(seat));
        }
        let is_risky = !is_repeatable && !dial.is_in_mesh();
        if is_risky && state.patience < SURELY_KEPT {
            state.idle.retain_mut(|connection| connection.is_usable(pool, trust));
            state.patience = state.idle.first().map(|it| it.idle_time()).filter(|time| *time >= SURELY_KEPT)?;
        }
        while let Some(mut connection) = state.idle.pop() {
            let idle_time = connection.idle_time();
            if connection.is_usable(pool, trust) && idle_time < limit {
                let is_safe = !is_risky || idle_time < SURELY_OPEN.max(state.patience / 2);
                state.patience = state.patience.max(idle_time);
                if is_safe {
                    return Some(Connection::Reused(connection));
                }
            }
        }
        None
    }

    async fn dial(&self, dial: &Dial<'_>, is_repeatable: bool) -> io::Result<Connection> {
        let may_share = || dial.may_share() && !lock(&self.state).is_exclusive;
        let turn = if may_share() { Some(self.dialling.lock().await) } else { None };
        if let Some(pooled) = turn.as_ref().and_then(|_| self.take(dial, is_repeatable)) {
            return Ok(pooled);
        }
        let _turn = turn.filter(|_| may_share());
        let (pipe, link) = dial.connect().await?;
        let is_shared =
            self.manner.purpose == Purpose::Http2 || matches!(link.protocol(), Some(alpn::SHARED_HTTP1 | alpn::TUNNEL));
        lock(&self.state).is_exclusive = !is_shared;
        if !is_shared {
            return Ok(Connection::Fresh(pipe, Arc::new(link)));
        }
        let (connection, seat) =
            Http2::start(pipe, link, dial.spec.pool.pings.or(dial.is_in_mesh().then_some(MESH_PINGS))).await?;
        lock(&self.state).shared.push(connection);
        Ok(Connection::Shared(seat))
    }

    pub(super) fn put_back(&self, connection: Box<Http1>) {
        let mut state = lock(&self.state);
        if state.idle.len() < MAX_IDLE {
            state.idle.push(connection);
        }
    }

    /// The peer closed a connection that it was trusted to keep.
    pub(super) fn distrust_idle(&self) {
        let mut state = lock(&self.state);
        state.patience = Duration::ZERO;
        state.idle.clear();
    }
}
