//! Resource names as small numbers, so that a set of them is a bitset.
//!
//! A name keeps its number while a [`Name`] or a [`NameSet`] holds it. Then the number is used again.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

pub(crate) type NameId = u32;

#[derive(Default)]
struct Interner {
    ids: HashMap<Arc<str>, NameId>,
    slots: Vec<Slot>,
    /// Lowest first, which keeps bitsets short.
    free: BinaryHeap<Reverse<NameId>>,
}

#[derive(Default)]
struct Slot {
    text: Arc<str>,
    holders: usize,
}

fn interner() -> MutexGuard<'static, Interner> {
    static INTERNER: LazyLock<Mutex<Interner>> = LazyLock::new(Mutex::default);
    INTERNER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Interner {
    /// The caller must hold the result before it lets go of the lock.
    fn intern(&mut self, text: &str) -> NameId {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let id = self.free.pop().map(|Reverse(id)| id).unwrap_or_else(|| {
            self.slots.push(Slot::default());
            (self.slots.len() - 1) as NameId
        });
        let text = Arc::<str>::from(text);
        self.slots[id as usize].text = text.clone();
        self.ids.insert(text, id);
        id
    }

    fn hold(&mut self, id: NameId) {
        self.slots[id as usize].holders += 1;
    }

    fn name(&mut self, id: NameId) -> Name {
        self.hold(id);
        Name { id, text: self.slots[id as usize].text.clone() }
    }

    fn release(&mut self, id: NameId) {
        let slot = &mut self.slots[id as usize];
        slot.holders -= 1;
        if slot.holders == 0 {
            self.ids.remove(&std::mem::take(&mut slot.text));
            self.free.push(Reverse(id));
        }
    }
}

pub(crate) struct Name {
    id: NameId,
    text: Arc<str>,
}

impl Name {
    pub(crate) fn new(text: &str) -> Self {
        let mut interner = interner();
        let id = interner.intern(text);
        interner.name(id)
    }

    pub(crate) fn id(&self) -> NameId {
        self.id
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl Clone for Name {
    fn clone(&self) -> Self {
        interner().name(self.id)
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        interner().release(self.id);
    }
}

/// A set of numbers that does not keep their names alive.
#[derive(Clone, Default)]
pub(crate) struct Bits {
    words: Vec<u64>,
    len: usize,
}

impl Bits {
    pub(crate) fn contains(&self, id: NameId) -> bool {
        self.words.get(id as usize / 64).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    pub(crate) fn insert(&mut self, id: NameId) -> bool {
        let added = !self.contains(id);
        if added {
            let index = id as usize / 64;
            self.words.resize(self.words.len().max(index + 1), 0);
            self.words[index] |= 1 << (id % 64);
            self.len += 1;
        }
        added
    }

    pub(crate) fn remove(&mut self, id: NameId) -> bool {
        let removed = self.contains(id);
        if removed {
            self.words[id as usize / 64] &= !(1 << (id % 64));
            self.len -= 1;
        }
        removed
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = NameId> {
        self.words.iter().zip((0..).step_by(64)).flat_map(|(&word, base)| {
            let without_lowest = |rest: &u64| Some(rest & rest.wrapping_sub(1));
            let rests = std::iter::successors(Some(word), without_lowest).take_while(|rest| *rest != 0);
            rests.map(move |rest| base + rest.trailing_zeros())
        })
    }
}

impl FromIterator<NameId> for Bits {
    fn from_iter<I: IntoIterator<Item = NameId>>(ids: I) -> Self {
        let mut bits = Self::default();
        for id in ids {
            bits.insert(id);
        }
        bits
    }
}

/// A set of names at one bit each. Its methods take many names at once, as each call takes a lock.
#[derive(Default)]
pub(crate) struct NameSet(Bits);

impl NameSet {
    /// Adds the names, and returns their numbers in the same order.
    pub(crate) fn intern(&mut self, texts: &[&str]) -> Vec<NameId> {
        let mut ids = Vec::with_capacity(texts.len());
        // A huge request must not keep the lock from everyone else.
        for batch in texts.chunks(256) {
            let mut interner = interner();
            for text in batch {
                let id = interner.intern(text);
                if self.0.insert(id) {
                    interner.hold(id);
                }
                ids.push(id);
            }
        }
        ids
    }

    /// Something else must hold the names during the call.
    pub(crate) fn extend(&mut self, ids: impl IntoIterator<Item = NameId>) {
        let mut lock = None;
        for id in ids {
            if self.0.insert(id) {
                lock.get_or_insert_with(interner).hold(id);
            }
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(NameId) -> bool) {
        let unwanted: Vec<_> = self.0.iter().filter(|id| !keep(*id)).collect();
        let mut lock = None;
        for id in unwanted {
            self.0.remove(id);
            lock.get_or_insert_with(interner).release(id);
        }
    }

    /// The members that pass the test, in alphabetical order.
    pub(crate) fn names(&self, test: impl Fn(NameId) -> bool) -> Vec<Name> {
        let mut names: Vec<_> = self.0.iter().filter(|id| test(*id)).map(|id| interner().name(id)).collect();
        names.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        names
    }
}

impl std::ops::Deref for NameSet {
    type Target = Bits;

    fn deref(&self) -> &Bits {
        &self.0
    }
}

impl Drop for NameSet {
    fn drop(&mut self) {
        self.retain(|_| false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_used_again_once_its_last_holder_goes() {
        let mut interner = Interner::default();
        let first = interner.intern("first");
        interner.hold(first);
        interner.hold(first);
        interner.release(first);
        assert_eq!(interner.intern("first"), first);
        interner.release(first);
        assert_eq!(interner.intern("second"), first);
        assert_eq!(interner.ids.len(), 1);
    }

    #[test]
    fn a_set_keeps_its_names_alive_and_no_longer() {
        let name = Name::new("held by a set");
        let mut set = NameSet::default();
        set.extend([name.id()]);
        drop(name);
        assert_eq!(set.names(|_| true)[0].as_str(), "held by a set");
        drop(set);
        assert!(!interner().ids.contains_key("held by a set"));
    }

    #[test]
    fn bits_list_their_members_in_order() {
        let mut bits = Bits::from_iter([700, 0, 63, 64, 63]);
        assert!(bits.remove(0) && !bits.remove(9000));
        assert_eq!((bits.iter().collect::<Vec<_>>(), bits.len()), (vec![63, 64, 700], 3));
    }
}
