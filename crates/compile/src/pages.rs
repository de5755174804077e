//! Cuts long lists into pages, so that a change to one item leaves most derived work untouched.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, Hash},
};

use lateen_reactive::{Hashed, Key};
use rustc_hash::FxBuildHasher;

use crate::Cx;

/// Equal pages are one allocation, and key the same derived work, whichever scope they are part of.
pub type Page<T> = Hashed<Vec<T>>;

/// Small enough that redoing a page is quick, large enough that a table has few.
const USUAL_LENGTH: usize = 32;

/// Pages by `group`, usually a namespace. A large group is divided by a hash of each item's `name`, so that adding an
/// item does not shift the others.
pub(crate) fn paginate<T: Key, G: Ord, N: Hash>(
    cx: &Cx,
    items: impl IntoIterator<Item = (G, T)>,
    name: impl Fn(&T) -> N,
) -> Vec<Page<T>> {
    let mut groups = BTreeMap::<G, Vec<T>>::new();
    for (group, item) in items {
        groups.entry(group).or_default().push(item);
    }
    let mut pages = Vec::new();
    for items in groups.into_values() {
        let count = (items.len() / USUAL_LENGTH).next_power_of_two();
        let mut parts: Vec<Vec<T>> = (0..count).map(|_| Vec::new()).collect();
        for item in items {
            parts[FxBuildHasher.hash_one(name(&item)) as usize % count].push(item);
        }
        pages.extend(parts.into_iter().filter(|part| !part.is_empty()).map(|part| shared(cx, part)));
    }
    pages
}

/// The one copy of this value.
pub fn shared<T: Eq + Hash + 'static>(cx: &Cx, value: T) -> Hashed<T> {
    fn first_seen<T>(_: &Cx, value: &Hashed<T>) -> Hashed<T> {
        value.clone()
    }
    cx.get(first_seen::<T>, &Hashed::new(value))
}
