//! One rule, before it is known for which proxy and port.

use ipnet::IpNet;
use lateen_model::{Host, Origin, Route, Text};

use super::{Parent, Site};
use crate::{
    Cx,
    proxy::{Selector, proxy_is_in, selects_proxy},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HttpRule {
    pub(crate) when: When,
    pub(crate) route: Route<Destination>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct StreamRules {
    pub(crate) tls: Vec<StreamRule>,
    pub(crate) tcp: Vec<StreamRule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StreamRule {
    pub(crate) when: When,
    pub(crate) server_names: Vec<Host>,
    pub(crate) subnets: Vec<IpNet>,
    /// With none, the connection is closed.
    pub(crate) legs: Vec<(Destination, u32)>,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Destination {
    /// Absent if the reference is to nothing that could be called.
    pub(crate) host: Option<Host>,
    pub(crate) subset: Text,
    pub(crate) port: Option<u16>,
    /// It is in another namespace, which has not granted it. Only sidecars, which could call it anyway, may use it.
    pub(crate) ungranted: bool,
}

/// The conditions that are decided by where a rule is used, not by the request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct When {
    pub(crate) port: Option<u16>,
    /// Any of these; if empty, every parent.
    pub(crate) parents: Vec<Parent>,
    pub(crate) labels: Option<Selector>,
    pub(crate) namespace: Option<Text>,
}

impl When {
    pub(crate) fn holds(&self, cx: &Cx, site: &Site) -> bool {
        self.holds_at(site)
            && self.namespace.as_ref().is_none_or(|namespace| proxy_is_in(cx, namespace))
            && selects_proxy(cx, self.labels.as_ref())
    }

    /// Whatever the proxy's labels and namespace.
    pub(crate) fn holds_at(&self, site: &Site) -> bool {
        self.port.is_none_or(|port| port == site.port)
            && (self.parents.is_empty() || self.parents.contains(&site.parent))
    }
}
