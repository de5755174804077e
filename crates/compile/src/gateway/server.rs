//! One server of an Istio Gateway, or one listener of a Gateway API Gateway.

use std::sync::Arc;

use lateen_api::istio;
use lateen_model::{Address, Host, Origin, ServerTls, Text};

use crate::{Cx, credentials, proxy::NamespaceOf, routing::Parent, store, tls};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Server {
    pub(crate) parent: Parent,
    pub(crate) port: u16,
    pub(crate) bind: Option<Address>,
    /// Each with the only namespace whose routes may use it, if there is one.
    pub(crate) hosts: Vec<(Option<Text>, Host)>,
    pub(crate) carries: Carries,
    pub(crate) termination: Option<Termination>,
    /// Tells its route table from those of other servers that end TLS on the port.
    pub(crate) table_name: Text,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Carries {
    Http {
        redirect_to_https: bool,
        grpc_web: bool,
    },
    Tcp,
    /// TLS, routed by server name without being opened.
    Passthrough,
    /// The mesh's mutual TLS, whose server name says which upstream is meant.
    Relay,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Termination {
    /// Its secrets are in the namespace of whichever proxy runs it.
    Istio(Arc<istio::ServerTls>),
    Resolved(Arc<ServerTls>),
    /// Its names are kept from other servers, and its connections are closed.
    Broken,
}

impl Server {
    pub(crate) fn is_tls(&self) -> bool {
        self.termination.is_some() || matches!(self.carries, Carries::Passthrough | Carries::Relay)
    }

    pub(crate) fn names(&self) -> Vec<Host> {
        let mut names: Vec<_> = self.hosts.iter().map(|(_, host)| host.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The hosts of a route in `namespace`, narrowed to those that this server has.
    pub(crate) fn admits(&self, namespace: &Text, hosts: &[Host]) -> Vec<Host> {
        let own = self.hosts.iter().filter(|(only, _)| only.as_ref().is_none_or(|only| only == namespace));
        own.flat_map(|(_, own)| hosts.iter().filter_map(|host| host.intersection(own))).cloned().collect()
    }
}

impl Termination {
    /// For a proxy in `namespace`.
    pub(crate) fn settings(&self, cx: &Cx, namespace: &Text) -> Option<Arc<ServerTls>> {
        match self {
            Self::Istio(settings) => Some(Arc::new(tls::terminating(&store::mesh(cx).spec, namespace, settings))),
            Self::Resolved(settings) => Some(settings.clone()),
            Self::Broken => None,
        }
    }

    /// `None` if the proxy cannot have the certificates.
    pub(super) fn for_proxy(&self, cx: &Cx) -> Option<Arc<ServerTls>> {
        self.settings(cx, &cx.ask(NamespaceOf)).filter(|tls| credentials::available(cx, tls.stored()))
    }
}
