//! The hosts that a gateway has, filed so that a route's are found without reading them all.

use std::collections::BTreeMap;

use lateen_model::{Host, Text};

/// By shelf. Each with the only namespace whose routes may use it, if there is one.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Offer(BTreeMap<Host, Vec<(Option<Text>, Host)>>);

impl FromIterator<(Option<Text>, Host)> for Offer {
    fn from_iter<I: IntoIterator<Item = (Option<Text>, Host)>>(hosts: I) -> Self {
        let mut offer = Self::default();
        hosts.into_iter().for_each(|offered| offer.0.entry(offered.1.shelf()).or_default().push(offered));
        offer
    }
}

impl Offer {
    /// Whether a route in `namespace` may have any of the names that `host` stands for.
    pub(crate) fn admits(&self, namespace: &Text, host: &Host) -> bool {
        let fits = |(only, offered): &(Option<Text>, Host)| {
            only.as_ref().is_none_or(|only| only == namespace) && host.intersection(offered).is_some()
        };
        host.shelves().filter_map(|shelf| self.0.get(&shelf)).flatten().any(fits)
            || host.is_wildcard() && self.0.values().flatten().any(fits)
    }
}
