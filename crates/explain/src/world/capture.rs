//! Which of a pod's connections reach its sidecar.

use std::{net::SocketAddr, str::FromStr};

use lateen_api::Labels;
use lateen_handoff::capture::{PortRange, Range, Selection};

/// A pod's annotations. One that cannot be read would have kept the pod from starting, and counts as absent.
pub(crate) struct Capture<'a>(pub(crate) &'a Labels);

impl Capture<'_> {
    fn lists<T: FromStr>(&self, name: &str, by_default: bool, has: impl Fn(&T) -> bool) -> bool {
        match self.0.get(format!("traffic.sidecar.istio.io/{name}").as_str()).and_then(|text| text.parse().ok()) {
            None => by_default,
            Some(Selection::All) => true,
            Some(Selection::Only(items)) => items.iter().any(has),
        }
    }

    pub(crate) fn takes_inbound(&self, port: u16) -> bool {
        let has = |range: &PortRange| range.contains(port);
        self.lists("includeInboundPorts", true, has) && !self.lists("excludeInboundPorts", false, has)
    }

    pub(crate) fn takes_outbound(&self, to: SocketAddr) -> bool {
        let has_port = |range: &PortRange| range.contains(to.port());
        let has_address = |range: &Range| range.0.contains(&to.ip());
        let is_excluded = self.lists("excludeOutboundPorts", false, has_port)
            || self.lists("excludeOutboundIPRanges", false, has_address);
        let is_included = self.lists("includeOutboundPorts", false, has_port)
            || self.lists("includeOutboundIPRanges", true, has_address);
        is_included && !is_excluded
    }
}
