//! The results that are kept up to date, and that keep all others alive.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use crate::{
    Context, Derivation, Engine, Key, Value,
    graph::{Graph, NodeId, Task},
    memo::Memo,
};

type Suspects<K> = Rc<RefCell<BTreeSet<K>>>;

struct Root<F, K, V> {
    memo: Memo<F, K, V>,
    suspects: Suspects<K>,
    unreported: Cell<bool>,
}

impl<S: 'static, K: Key + Ord, V: Value, F: Derivation<S, K, V>> Task<S> for Root<F, K, V> {
    fn name(&self) -> &'static str {
        Task::<S>::name(&self.memo)
    }

    fn run(&self, cx: &Context<'_, S>) -> bool {
        let changed = self.memo.run(cx);
        self.unreported.set(self.unreported.get() || changed);
        changed
    }

    fn invalidated(&self) {
        self.suspects.borrow_mut().insert(self.memo.key.clone());
    }
}

trait Reporting<S, V>: Task<S> {
    fn value(&self) -> V;
    fn take_unreported(&self) -> bool;
}

impl<S: 'static, K: Key + Ord, V: Value, F: Derivation<S, K, V>> Reporting<S, V> for Root<F, K, V> {
    fn value(&self) -> V {
        self.memo.value()
    }

    fn take_unreported(&self) -> bool {
        self.unreported.take()
    }
}

type SharedRoot<S, V> = Rc<dyn Reporting<S, V>>;

/// One derivation's results for a set of keys, reported as they change.
pub struct Watch<S, K, V> {
    new_root: Box<dyn Fn(K) -> SharedRoot<S, V>>,
    roots: BTreeMap<K, (NodeId, SharedRoot<S, V>)>,
    suspects: Suspects<K>,
}

impl<S: 'static, K: Key + Ord, V: Value> Watch<S, K, V> {
    pub fn new<F: Derivation<S, K, V>>(derive: F) -> Self {
        let suspects = Suspects::default();
        let shared = suspects.clone();
        let new_root = move |key| -> SharedRoot<S, V> {
            Rc::new(Root { memo: Memo::new(derive, key), suspects: shared.clone(), unreported: Cell::new(false) })
        };
        Self { new_root: Box::new(new_root), roots: BTreeMap::new(), suspects }
    }

    /// Starts watching `key`; its first result comes with the next [`changes`](Self::changes).
    pub fn add(&mut self, engine: &Engine<S>, key: K) {
        self.pin(&engine.graph, &engine.nobody, key);
    }

    pub fn remove(&mut self, engine: &Engine<S>, key: &K) {
        self.unpin(&engine.graph, key);
    }

    /// The results that differ from those last reported, in key order.
    pub fn changes(&mut self, engine: &mut Engine<S>) -> Vec<(K, V)> {
        engine.settle_indexes();
        let suspects = self.take_suspects();
        suspects.into_iter().filter_map(|key| self.refresh(&engine.graph, &key).map(|value| (key, value))).collect()
    }

    pub(crate) fn pin(&mut self, graph: &Graph<S>, subject: &Rc<S>, key: K) {
        if !self.roots.contains_key(&key) {
            let root = (self.new_root)(key.clone());
            self.roots.insert(key.clone(), (graph.add(root.clone(), subject.clone(), true), root));
            self.suspects.borrow_mut().insert(key);
        }
    }

    pub(crate) fn unpin(&mut self, graph: &Graph<S>, key: &K) {
        if let Some((id, _)) = self.roots.remove(key) {
            graph.unpin(id);
        }
    }

    pub(crate) fn take_suspects(&self) -> BTreeSet<K> {
        self.suspects.take()
    }

    /// The result for `key`, if it is new.
    pub(crate) fn refresh(&self, graph: &Graph<S>, key: &K) -> Option<V> {
        let (id, root) = self.roots.get(key)?;
        graph.refresh(*id);
        root.take_unreported().then(|| root.value())
    }
}
