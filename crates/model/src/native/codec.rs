//! A piece as JSON, between a control plane and a proxy of different versions.
//!
//! A reader ignores the fields that it does not know, except within `Access` and `ServerTls`. So that versions keep
//! working together, a field that is added to the model must have a default, and within those two be left out when it
//! has that value.

use std::sync::Arc;

use super::{Piece, mend};
use crate::{Credential, Listener, Private, VirtualHost, telemetry::Telemetry};

const REDACTED: &str = "[redacted]";

impl Piece {
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }

    /// What cannot be read fails closed and alone: access denies everything, a chain closes its connections, a route
    /// answers 500, an upstream leads nowhere, and a log or a tracer is off. It is an error only if not even that can be
    /// made of the piece.
    pub fn decode(bytes: &[u8]) -> serde_json::Result<Self> {
        let mended = |error| mend::piece(bytes).and_then(|json| serde_json::from_str(json.get())).map_err(|_| error);
        serde_json::from_slice(bytes).or_else(mended).map(Self::compact)
    }

    /// A list that is read has room for at least four items, and most hold one. A clone has none to spare.
    fn compact(self) -> Self {
        match self {
            Self::Index(index) => Self::Index(Arc::new((*index).clone())),
            Self::Listener(listener) => Self::Listener(Arc::new((*listener).clone())),
            Self::Endpoints(endpoints) => Self::Endpoints(Arc::new((*endpoints).clone())),
            Self::Host(mut host) => {
                // Route by route, since one host may be most of a gateway's memory.
                let VirtualHost { domains, routes, .. } = Arc::make_mut(&mut host);
                routes.iter_mut().for_each(|route| *route = route.clone());
                routes.shrink_to_fit();
                domains.shrink_to_fit();
                Self::Host(host)
            }
            other => other,
        }
    }

    /// The same without private keys, token keys and collectors' headers, for a dump.
    #[must_use]
    pub fn redacted(&self) -> Self {
        let mut piece = self.clone();
        match &mut piece {
            Self::Credential(Credential::KeyPair { key, .. }) => *key = Private(Arc::default()),
            Self::Listener(listener) => {
                let Listener { chains, fallback, .. } = Arc::make_mut(listener);
                let policies = chains.iter_mut().chain(fallback).filter_map(|chain| chain.access.as_mut());
                let rules = policies.flat_map(|access| &mut Arc::make_mut(access).tokens);
                rules.filter_map(|rule| rule.keys.as_mut()).for_each(|keys| *keys = REDACTED.into());
            }
            Self::Local(local) => {
                let Telemetry { client, server } = &mut Arc::make_mut(local).telemetry;
                let tracers = [client, server].into_iter().filter_map(|side| Arc::make_mut(side).tracing.as_mut());
                let headers = tracers.flat_map(|tracing| &mut Arc::make_mut(tracing).collector.headers);
                headers.for_each(|(_, value)| *value = REDACTED.into());
            }
            _ => {}
        }
        piece
    }
}
