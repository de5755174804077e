//! Finds the remembered result that is valid for a function, a key and a subject.

use std::{
    any::{Any, type_name},
    cell::RefCell,
    marker::PhantomData,
    rc::Rc,
};

use rustc_hash::FxHashMap;

use crate::{
    Context, Derivation, Key, Value,
    facts::Facts,
    graph::{Graph, NodeId, Task},
    variants::Variants,
};

/// One call and its latest result.
pub(crate) struct Memo<F, K, V> {
    derive: F,
    pub(crate) key: K,
    value: RefCell<Option<V>>,
}

impl<F, K, V: Value> Memo<F, K, V> {
    pub(crate) fn new(derive: F, key: K) -> Self {
        const { assert!(size_of::<F>() == 0, "a derivation must be a function item, not a pointer or a closure") };
        Self { derive, key, value: RefCell::new(None) }
    }

    pub(crate) fn value(&self) -> V {
        self.value.borrow().clone().expect("a node runs before it is read")
    }
}

impl<S: 'static, K: Key, V: Value, F: Derivation<S, K, V>> Task<S> for Memo<F, K, V> {
    fn name(&self) -> &'static str {
        type_name::<F>()
    }

    fn run(&self, cx: &Context<'_, S>) -> bool {
        let new = Some((self.derive)(cx, &self.key));
        let changed = *self.value.borrow() != new;
        if changed {
            self.value.replace(new);
        }
        changed
    }

    fn list(&self, graph: &Graph<S>, id: NodeId, facts: &Facts<S>, subject: &S) {
        graph.with_table(|table: &mut Table<S, F, K>| {
            table.calls.entry(self.key.clone()).or_insert_with(Variants::new).insert(id, facts, subject);
        });
    }

    fn unlist(&self, graph: &Graph<S>, id: NodeId, facts: &Facts<S>, subject: &S) {
        graph.with_table(|table: &mut Table<S, F, K>| {
            let emptied = table.calls.get_mut(&self.key).is_some_and(|variants| variants.remove(id, facts, subject));
            if emptied {
                table.calls.remove(&self.key);
            }
        });
    }
}

struct Table<S, F, K> {
    calls: FxHashMap<K, Variants<S>>,
    function: PhantomData<F>,
}

impl<S, F, K> Default for Table<S, F, K> {
    fn default() -> Self {
        Self { calls: FxHashMap::default(), function: PhantomData }
    }
}

/// The node that holds the up-to-date result for `subject`, and that result.
pub(crate) fn fetch<S: 'static, K: Key, V: Value, F: Derivation<S, K, V>>(
    graph: &Graph<S>,
    subject: &Rc<S>,
    derive: F,
    key: &K,
) -> (NodeId, V) {
    let find = || graph.with_table(|table: &mut Table<S, F, K>| table.calls.get(key)?.find(graph, subject));
    let id = loop {
        match find() {
            Some(id) if graph.is_fresh(id) => break id,
            // A rerun may ask other questions, so the search starts again.
            Some(id) => graph.refresh(id),
            None => {
                let id = graph.add(Rc::new(Memo::new(derive, key.clone())), subject.clone(), false);
                graph.run(id, true);
                break id;
            }
        }
    };
    let value = graph.with_node(id, |node| (&*node.task as &dyn Any).downcast_ref().map(Memo::<F, K, V>::value));
    (id, value.expect("a table holds one function's results"))
}

/// Marks the result of a derivation that reads stored data and asks nothing as out of date.
pub(crate) fn invalidate<S: 'static, K: Key, V: Value, F: Derivation<S, K, V>>(graph: &Graph<S>, _: F, key: &K) {
    if let Some(id) = graph.with_table(|table: &mut Table<S, F, K>| table.calls.get(key)?.universal) {
        graph.invalidate(id);
    }
}
