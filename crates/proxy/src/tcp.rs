//! Relaying a connection to an upstream.

use std::sync::Arc;

use lateen_model::{Handler, TcpForward, Text};
use xxhash_rust::xxh64::xxh64;

use crate::{
    access, after, by_weight,
    connection::{Session, Standing},
    idle_limit,
    io::{Pipe, Relay},
    record::{Reason, Record, Trouble},
    upstream::{self, Wish},
};

/// A connection to the upstream that has yet to be joined to the caller's.
pub(crate) struct Opened {
    record: Record,
    stream: upstream::Stream,
}

pub(crate) async fn open(session: Arc<Session>) -> Option<Box<Opened>> {
    let mut record = Record::new(session);
    match connect(&mut record).await {
        Ok(stream) => Some(Box::new(Opened { record, stream })),
        Err(trouble) => {
            record.trouble = Some(trouble);
            None
        }
    }
}

/// Opens the upstream of a caller that has said nothing. Unless the upstream speaks, it leaves no record.
pub(crate) async fn await_greeting(session: Arc<Session>) -> Option<Box<Opened>> {
    let mut record = Record::new(session);
    record.is_logged = false;
    if record.entry.chain().tls.is_some() {
        return None;
    }
    let mut stream = connect(&mut record).await.ok()?;
    record.is_logged = stream.pipe.peek().await.ok()?;
    record.is_logged.then(|| Box::new(Opened { record, stream }))
}

fn settings(record: &Record) -> Result<&TcpForward, Trouble> {
    match &record.entry.chain().handler {
        Handler::Tcp(forward) if !record.entry.is_unmatched() => Ok(forward),
        _ => Err(Reason::NoChain.into()),
    }
}

async fn connect(record: &mut Record) -> Result<upstream::Stream, Trouble> {
    let (session, origin) = (record.session.clone(), record.entry.chain().origin.clone());
    let forward = settings(record)?.clone();
    let leg = by_weight(&forward.legs, |(_, weight)| *weight);
    record.upstream = leg.and_then(|leg| session.shared.config().upstreams.get(&forward.legs[leg].0).cloned());
    if record.entry.closes() {
        return Err(Reason::Closed.by(origin));
    }
    if session.review().1 == Standing::Denied {
        return Err(Reason::Revoked.into());
    }
    access::check_connection(&session, &record.entry).await?;
    let upstream = record.upstream.clone().ok_or_else(|| Reason::NoUpstream.by(origin))?;
    let introduction = record.reporter().introduction.clone();
    let wish = Wish {
        host: session.server_name().map(Text::from),
        port: forward.resolve_server_name.map_or(session.caller.destination.port(), |(_, port)| port),
        hash: forward.hash_source_address.then(|| xxh64(session.caller.remote.ip().to_string().as_bytes(), 0)),
        introduction: Some(&introduction),
        ..Wish::of(&session)
    };
    let lease = upstream.pick(&wish).await?;
    (record.member, record.attempts) = (Some(lease.member.clone()), 1);
    let mut stream = lease.open(&wish, forward.tunnel.as_ref()).await?;
    (record.link, record.callee) = (Some(stream.link.clone()), stream.peer.take());
    Ok(stream)
}

impl Opened {
    /// The upstream that was chosen stays, whatever becomes of the route.
    pub(crate) async fn relay(self: Box<Self>, caller: Pipe) {
        let Self { mut record, stream: upstream::Stream { pipe, hold: _hold, .. } } = *self;
        let (idle_timeout, max_age) = settings(&record).map_or((None, None), |it| (it.idle_timeout, it.max_age));
        let pool = record.upstream.as_ref().map(|upstream| &upstream.spec.pool);
        let idle_timeout = idle_limit(idle_timeout.or(pool.and_then(|pool| pool.tcp_idle_timeout)));
        let counters = record.reporter().meter.as_ref().map(|meter| meter.count_opening(&record)).unwrap_or_default();
        let count =
            |moved| counters.iter().zip(moved).for_each(|(counter, bytes)| counter.iter().for_each(|it| it.add(bytes)));
        record.is_relayed = true;
        let mut relay = Relay::new(caller, pipe);
        let trouble = tokio::select! {
            biased;
            trouble = revocation(&record) => Some(trouble),
            is_finished = relay.run(idle_timeout, count) => (!is_finished).then(|| Reason::Idle.into()),
            () = after(max_age) => Some(Reason::TooOld.into()),
        };
        (record.trouble, (record.received, record.sent)) = (trouble, relay.counts());
    }
}

async fn revocation(Record { session, entry, .. }: &Record) -> Trouble {
    let mut entry = entry.clone();
    loop {
        let standing;
        (entry, standing) = session.next_rules(&entry).await;
        if standing == Standing::Denied {
            return Reason::Revoked.into();
        }
        if let Err(trouble) = Box::pin(access::check_connection(session, &entry)).await {
            return trouble;
        }
    }
}
