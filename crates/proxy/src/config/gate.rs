//! Listeners and virtual hosts, with what is worked out once for each.

use std::sync::{Arc, LazyLock};

use lateen_identity::{KeySet, Secrets};
use lateen_model::{
    Chain, Handler, HttpServer, Listener, Routes, UpstreamId, VirtualHost,
    evaluate::{Arrival, Router},
};

use super::demand::Usage;
use crate::{
    telemetry::{Reporter, Reporters},
    tls,
};

pub(crate) struct Site {
    pub(crate) router: Router,
    pub(super) usage: Usage,
}

impl Site {
    pub(super) fn new(host: Arc<VirtualHost>) -> Arc<Self> {
        Arc::new(Self { router: Router::new(host), usage: Usage::default() })
    }
}

pub(crate) struct Gate {
    pub(crate) listener: Arc<Listener>,
    pub(crate) reporter: Arc<Reporter>,
    /// For each chain.
    prepared: Vec<Prepared>,
    pub(super) usage: Usage,
}

struct Prepared {
    fixed_site: Option<Arc<Site>>,
    /// For each token rule.
    keys: Vec<Option<KeySet>>,
}

impl Gate {
    pub(super) fn new(listener: Arc<Listener>, reporters: &Reporters) -> Arc<Self> {
        let prepare = |chain: &Chain| {
            if let (Some(settings), Some(origin)) = (&chain.tls, &chain.origin) {
                tls::warn_of_unsupported(&settings.parameters, origin);
            }
            let rules = chain.access.iter().flat_map(|access| &access.tokens);
            Prepared {
                fixed_site: match &chain.handler {
                    Handler::Http(HttpServer { routes: Routes::Fixed { host, .. }, .. }) => {
                        Some(Site::new(host.clone()))
                    }
                    _ => None,
                },
                keys: rules.map(|it| KeySet::parse_with(it.keys.as_ref()?, Secrets::Keep, |_| {}).ok()).collect(),
            }
        };
        let prepared = listener.all_chains().map(prepare).collect();
        let reporter = reporters.toward(listener.direction);
        Arc::new(Self { listener, reporter, prepared, usage: Usage::default() })
    }

    pub(crate) fn entry(self: Arc<Self>, arrival: Arrival) -> Entry {
        Entry { position: self.listener.choose(arrival), gate: self }
    }
}

/// The chain that takes a connection. If none does, it stands for one that closes it.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) gate: Arc<Gate>,
    position: Option<usize>,
}

impl Entry {
    pub(crate) fn is_unmatched(&self) -> bool {
        self.position.is_none()
    }

    pub(crate) fn chain(&self) -> &Chain {
        static NONE: LazyLock<Chain> = LazyLock::new(|| Chain::new("", Handler::close()));
        let listener = &self.gate.listener;
        self.position.and_then(|it| listener.chains.get(it).or(listener.fallback.as_ref())).unwrap_or(&NONE)
    }

    pub(crate) fn http(&self) -> Option<&HttpServer> {
        match &self.chain().handler {
            Handler::Http(server) => Some(server),
            Handler::Tcp(_) => None,
        }
    }

    /// For an HTTP connection, whose chain is always one for HTTP. Any other's would have no routes.
    pub(crate) fn http_server(&self) -> &HttpServer {
        static NONE: LazyLock<HttpServer> = LazyLock::new(|| HttpServer::new(Routes::Table("".into()), Arc::default()));
        self.http().unwrap_or_else(|| &NONE)
    }

    pub(crate) fn relays_only_to(&self, upstream: &UpstreamId) -> bool {
        matches!(&self.chain().handler, Handler::Tcp(tcp) if tcp.legs.iter().all(|(to, _)| to == upstream))
    }

    pub(crate) fn closes(&self) -> bool {
        self.relays_only_to(&UpstreamId::BlackHole)
    }

    pub(crate) fn fixed_site(&self) -> Option<&Arc<Site>> {
        self.gate.prepared.get(self.position?)?.fixed_site.as_ref()
    }

    pub(crate) fn keys(&self, rule: usize) -> Option<&KeySet> {
        self.gate.prepared.get(self.position?)?.keys.get(rule)?.as_ref()
    }
}
