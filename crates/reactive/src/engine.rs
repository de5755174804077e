//! Owns the inputs, the indexes and every result.

use std::{any::TypeId, collections::BTreeMap, rc::Rc};

use crate::{
    Collection, Context, Derivation, Key, Value,
    collection::{Stored, stored},
    graph::Graph,
    index::{Index, Maintained},
    memo,
};

/// Incremental state for derivations about subjects of type `S`. It belongs to one thread.
///
/// Writes are cheap and run nothing. Whatever is read afterwards sees all of them, so a batch is atomic.
pub struct Engine<S> {
    pub(crate) graph: Graph<S>,
    /// The subject of watches and indexes, until [`Context::about`] names a real one.
    pub(crate) nobody: Rc<S>,
    indexes: Vec<(TypeId, Box<dyn Maintained<S>>)>,
}

impl<S: Default + 'static> Default for Engine<S> {
    fn default() -> Self {
        Self { graph: Graph::new(), nobody: Rc::default(), indexes: Vec::new() }
    }
}

impl<S: 'static> Engine<S> {
    /// Files the `entries` of every input of `C` that `covers` selects, for [`Context::lookup`].
    ///
    /// Indexes are registered before any input is written. One may read those registered before it.
    pub fn index<C: Collection, K: Key, E: Value + Ord>(
        &mut self,
        entries: impl Derivation<S, C::Key, Vec<(K, E)>>,
        covers: fn(&C::Key) -> bool,
    ) {
        self.indexes.push((TypeId::of::<C>(), Box::new(Index::new(&self.graph, entries, covers))));
    }

    /// Writes an input, or removes it. Writing an equal value does nothing.
    pub fn set<C: Collection>(&mut self, key: &C::Key, value: Option<C::Value>) {
        let present = value.is_some();
        let changed = self.graph.with_table(|stored: &mut Stored<C>| match value {
            Some(value) if stored.0.get(key) == Some(&value) => false,
            Some(value) => {
                stored.0.insert(key.clone(), value);
                true
            }
            None => stored.0.remove(key).is_some(),
        });
        if changed {
            memo::invalidate(&self.graph, stored::<S, C>, key);
            for (_, index) in self.indexes.iter_mut().filter(|(collection, _)| *collection == TypeId::of::<C>()) {
                index.written(&self.graph, &self.nobody, key, present);
            }
        }
    }

    /// Reads once. What it computes stays until the next [`sweep`](Self::sweep).
    pub fn read<T>(&mut self, work: impl FnOnce(&Context<'_, S>) -> T) -> T {
        self.settle_indexes();
        work(&Context::detached(&self.graph, self.nobody.clone()))
    }

    /// Frees the results that no watch or index needs any more.
    pub fn sweep(&mut self) {
        self.graph.sweep();
    }

    /// How many results are remembered.
    pub fn size(&self) -> usize {
        self.graph.len()
    }

    /// How often each derivation has run since the last call, by the path of its function.
    pub fn take_runs(&mut self) -> BTreeMap<&'static str, u64> {
        self.graph.runs.take().into_iter().collect()
    }

    pub(crate) fn settle_indexes(&mut self) {
        let graph = &self.graph;
        while self.indexes.iter_mut().any(|(_, index)| index.settle(graph)) {}
    }
}
