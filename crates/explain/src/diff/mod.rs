//! What a change does, found by comparing what the compiler gives each proxy before and after it.
//!
//! One engine compiles both, so whatever the change leaves alone is the same allocation and is passed over unread.

mod access;
mod destinations;
mod front;
mod outlook;
mod portrait;
mod proxies;
mod render;
mod report;
mod routes;

use std::collections::{BTreeMap, HashMap};

use lateen_survey::Survey;
use portrait::{Pair, Portrait};
pub use report::Diff;
use report::{Audience, Finding, Seen};

use crate::{DataPlane, Mesh, world::World};

/// Something as it was, and as it would be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
struct Both<T> {
    before: T,
    after: T,
}

impl<T> Both<T> {
    fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Both<U> {
        Both { before: convert(self.before), after: convert(self.after) }
    }

    fn as_ref(&self) -> Both<&T> {
        Both { before: &self.before, after: &self.after }
    }

    fn into_array(self) -> [T; 2] {
        [self.before, self.after]
    }

    fn differs(&self) -> bool
    where
        T: PartialEq,
    {
        self.before != self.after
    }
}

impl<T> Both<Option<T>> {
    fn transpose(self) -> Option<Both<T>> {
        Some(Both { before: self.before?, after: self.after? })
    }
}

/// Puts the items of two lists that have the same key side by side.
fn align<K: Ord, T>(lists: Both<impl IntoIterator<Item = (K, T)>>) -> BTreeMap<K, Both<Option<T>>> {
    let pairs = lists.before.into_iter().map(|(key, item)| (key, Both { before: Some(item), after: None }));
    let mut aligned: BTreeMap<_, _> = pairs.collect();
    for (key, item) in lists.after {
        aligned.entry(key).or_insert(Both { before: None, after: None }).after = Some(item);
    }
    aligned
}

/// `data_plane` is that of the workloads that name none.
pub fn diff(old: Survey, new: Survey, data_plane: DataPlane) -> Diff {
    let mut mesh = Mesh::new(old, data_plane);
    let before = mesh.read(Portrait::all);
    let old_world = mesh.change_to(new);
    mesh.read(|cx, world| {
        let (after, worlds) = (Portrait::all(cx, world), Both { before: &old_world, after: world });
        let pairs = portrait::pair(Both { before: &before, after: &after });
        let mut diff = Diff { proxies: proxies::count(&pairs), ..Diff::default() };
        access::compare(&mut diff, &pairs, worlds, &lateen_compile::trust_domain(cx));
        for (finding, seen_by) in seen_by_callers(&pairs, worlds) {
            match finding {
                Finding::Route(change) => diff.routes.push(Seen { change, seen_by }),
                Finding::Destination(change) => diff.destinations.push(Seen { change, seen_by }),
                Finding::Security(change) => diff.mutual_tls.callers.push(Seen { change, seen_by }),
            }
        }
        diff
    })
}

/// Proxies with the same outlooks are compared once.
fn seen_by_callers(pairs: &[Pair], worlds: Both<&World>) -> BTreeMap<Finding, Audience> {
    let (mut groups, mut positions) = (Vec::<(_, Audience)>::new(), HashMap::new());
    for pair in pairs.iter().filter_map(|pair| pair.transpose()) {
        let outlooks = pair.map(|it| Some(&it.proxy.as_ref()?.outlook)).transpose();
        if let Some(outlooks) = outlooks.filter(Both::differs) {
            let position = *positions.entry(outlooks).or_insert_with(|| {
                groups.push((outlooks, Audience::default()));
                groups.len() - 1
            });
            groups[position].1.add(&Audience::of(&pair.after.name, pair.before.replicas.min(pair.after.replicas)));
        }
    }
    let mut findings = BTreeMap::<_, Audience>::new();
    for (outlooks, audience) in groups {
        let outlooks = outlooks.map(|it| &**it);
        let mut found = routes::compare(outlooks, worlds);
        found.extend(destinations::compare(outlooks, worlds));
        found.into_iter().for_each(|finding| findings.entry(finding).or_default().add(&audience));
    }
    findings
}
