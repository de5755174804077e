//! Indexes: each input's entries are derived, and filed under their keys before anything else is read.

use std::{
    any::{Any, type_name},
    collections::BTreeMap,
    marker::PhantomData,
    rc::Rc,
};

use rustc_hash::FxHashMap;

use crate::{Context, Derivation, Key, Value, Watch, graph::Graph, memo};

/// How many inputs give each entry.
struct Buckets<F, K, E> {
    registered: bool,
    counts: FxHashMap<K, BTreeMap<E, usize>>,
    function: PhantomData<F>,
}

impl<F, K, E> Default for Buckets<F, K, E> {
    fn default() -> Self {
        Self { registered: false, counts: FxHashMap::default(), function: PhantomData }
    }
}

/// The derivation that stands for one bucket. Filing an entry invalidates it.
pub(crate) fn bucket<S: 'static, F: 'static, K: Key, E: Value + Ord>(cx: &Context<'_, S>, key: &K) -> Rc<[E]> {
    cx.graph.with_table(|buckets: &mut Buckets<F, K, E>| {
        assert!(buckets.registered, "{} is not a registered index", type_name::<F>());
        buckets.counts.get(key).into_iter().flat_map(BTreeMap::keys).cloned().collect()
    })
}

pub(crate) trait Maintained<S> {
    /// An input was written. `key` is of the indexed collection's key type.
    fn written(&mut self, graph: &Graph<S>, subject: &Rc<S>, key: &dyn Any, present: bool);
    /// Files what has changed, and says whether there was anything to look at.
    fn settle(&mut self, graph: &Graph<S>) -> bool;
}

pub(crate) struct Index<S, F, Source, K, E> {
    covers: fn(&Source) -> bool,
    entries: Watch<S, Source, Rc<[(K, E)]>>,
    filed: FxHashMap<Source, Rc<[(K, E)]>>,
    function: PhantomData<F>,
}

impl<S: 'static, Source: Key + Ord, K: Key, E: Value + Ord, F> Index<S, F, Source, K, E>
where
    F: Derivation<S, Source, Vec<(K, E)>>,
{
    pub(crate) fn new(graph: &Graph<S>, entries: F, covers: fn(&Source) -> bool) -> Self {
        graph.with_table(|buckets: &mut Buckets<F, K, E>| buckets.registered = true);
        let entries = Watch::new(move |cx: &Context<'_, S>, source: &Source| Rc::from(entries(cx, source)));
        Self { covers, entries, filed: FxHashMap::default(), function: PhantomData }
    }

    fn refile(&mut self, graph: &Graph<S>, source: &Source, new: Option<Rc<[(K, E)]>>) {
        let old = match &new {
            Some(new) if !new.is_empty() => self.filed.insert(source.clone(), new.clone()),
            _ => self.filed.remove(source),
        };
        let mut touched = Vec::new();
        graph.with_table(|buckets: &mut Buckets<F, K, E>| {
            // Adding first keeps an entry that stays from ever leaving its bucket.
            for (key, entry) in new.as_deref().unwrap_or_default() {
                let count = buckets.counts.entry(key.clone()).or_default().entry(entry.clone()).or_default();
                *count += 1;
                touched.extend((*count == 1).then_some(key));
            }
            for (key, entry) in old.as_deref().unwrap_or_default() {
                let Some(bucket) = buckets.counts.get_mut(key) else { continue };
                match bucket.get_mut(entry) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => {
                        bucket.remove(entry);
                        touched.push(key);
                    }
                }
                if bucket.is_empty() {
                    buckets.counts.remove(key);
                }
            }
        });
        touched.into_iter().for_each(|key| memo::invalidate(graph, bucket::<S, F, K, E>, key));
    }
}

impl<S: 'static, Source: Key + Ord, K: Key, E: Value + Ord, F> Maintained<S> for Index<S, F, Source, K, E>
where
    F: Derivation<S, Source, Vec<(K, E)>>,
{
    fn written(&mut self, graph: &Graph<S>, subject: &Rc<S>, key: &dyn Any, present: bool) {
        let Some(source) = key.downcast_ref::<Source>().filter(|source| (self.covers)(source)) else { return };
        if present {
            self.entries.pin(graph, subject, source.clone());
        } else {
            self.entries.unpin(graph, source);
            self.refile(graph, source, None);
        }
    }

    fn settle(&mut self, graph: &Graph<S>) -> bool {
        let suspects = self.entries.take_suspects();
        for source in &suspects {
            if let Some(entries) = self.entries.refresh(graph, source) {
                self.refile(graph, source, Some(entries));
            }
        }
        !suspects.is_empty()
    }
}
