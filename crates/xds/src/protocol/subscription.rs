use xxhash_rust::xxh3::xxh3_128;

use super::request::Request;
use crate::names::{Bits, NameId, NameSet};

pub(crate) const WILDCARD: &str = "*";

/// The resources of one type that a client wants, and those that it is owed an answer about, changed or not.
#[derive(Default)]
pub(super) struct Subscription {
    pub(super) wildcard: bool,
    pub(super) names: NameSet,
    pub(super) owed: NameSet,
    /// The wildcard is new, so whatever it adds to the names is owed.
    wildcard_owed: bool,
    /// State of the world repeats all names in every acknowledgement. Their digest spares looking them up.
    last_listed: Option<u128>,
    ever_listed: bool,
}

impl Subscription {
    pub(super) fn covers(&self, id: NameId) -> bool {
        self.wildcard || self.names.contains(id)
    }

    pub(super) fn owes(&self, id: NameId) -> bool {
        self.owed.contains(id) || self.wildcard_owed && !self.names.contains(id)
    }

    pub(super) fn owes_anything(&self) -> bool {
        self.wildcard_owed || !self.owed.is_empty()
    }

    pub(super) fn settle(&mut self) {
        self.owed = NameSet::default();
        self.wildcard_owed = false;
    }

    /// Applies a delta request, and says whether it asked for a change.
    pub(super) fn amend(&mut self, request: &Request<'_>, empty_means_all: bool) -> bool {
        let (add_wildcard, added) = split(&request.subscribe);
        let (drop_wildcard, dropped) = split(&request.unsubscribe);
        self.wildcard &= !drop_wildcard;
        if add_wildcard || empty_means_all && request.subscribe.is_empty() {
            (self.wildcard, self.wildcard_owed) = (true, true);
        }
        if !dropped.is_empty() {
            let mut gone = NameSet::default();
            gone.intern(&dropped);
            if self.wildcard {
                // The client cannot know whether the wildcard still covers these.
                self.owed.extend(gone.iter().filter(|id| self.names.contains(*id)));
            } else {
                self.owed.retain(|id| !gone.contains(id));
            }
            self.names.retain(|id| !gone.contains(id));
        }
        // Asking again for a name means that the client may have forgotten the resource.
        self.owed.extend(self.names.intern(&added));
        !request.subscribe.is_empty() || !request.unsubscribe.is_empty()
    }

    /// Applies a state-of-the-world request, and says whether it asked for a change.
    pub(super) fn replace(&mut self, request: &Request<'_>, empty_means_all: bool) -> bool {
        let digest = request.subscribe.iter().map(|name| xxh3_128(name.as_bytes())).fold(0, u128::wrapping_add);
        if self.last_listed.replace(digest) == Some(digest) {
            return false;
        }
        self.ever_listed |= !request.subscribe.is_empty();
        let (explicit, listed) = split(&request.subscribe);
        let wildcard = explicit || empty_means_all && !self.ever_listed;
        self.wildcard_owed |= wildcard && !self.wildcard;
        self.wildcard = wildcard;
        let before = Bits::clone(&self.names);
        let wanted = Bits::from_iter(self.names.intern(&listed));
        self.owed.extend(wanted.iter().filter(|id| !before.contains(*id)));
        self.owed.retain(|id| wildcard || wanted.contains(id));
        self.names.retain(|id| wanted.contains(id));
        true
    }

    /// The names in order, after `*` for a wildcard.
    pub(super) fn list(&self) -> Vec<String> {
        let names = self.names.names(|_| true);
        let all = self.wildcard.then_some(WILDCARD).into_iter().chain(names.iter().map(|name| name.as_str()));
        all.map(String::from).collect()
    }
}

fn split<'a>(names: &[&'a str]) -> (bool, Vec<&'a str>) {
    (names.contains(&WILDCARD), names.iter().copied().filter(|name| *name != WILDCARD).collect())
}
