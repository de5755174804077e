//! The only way for a derivation to reach data.

use std::{cell::RefCell, rc::Rc};

use crate::{
    Collection, Derivation, Key, Question, Value, collection,
    facts::{Fact, Facts},
    graph::{Graph, NodeId},
    index, memo,
};

/// Records what one run of a derivation reads and asks.
pub struct Context<'g, S> {
    pub(crate) graph: &'g Graph<S>,
    pub(crate) subject: Rc<S>,
    reads: RefCell<Vec<NodeId>>,
    /// Absent where no result depends on them.
    facts: Option<RefCell<Vec<Fact<S>>>>,
}

impl<'g, S: 'static> Context<'g, S> {
    pub(crate) fn new(graph: &'g Graph<S>, subject: Rc<S>) -> Self {
        Self { facts: Some(RefCell::default()), ..Self::detached(graph, subject) }
    }

    /// What it asks is not recorded.
    pub(crate) fn detached(graph: &'g Graph<S>, subject: Rc<S>) -> Self {
        Self { graph, subject, reads: RefCell::default(), facts: None }
    }

    pub(crate) fn finish(self) -> (Vec<NodeId>, Facts<S>) {
        (self.reads.into_inner(), Facts::new(self.facts.map(RefCell::into_inner).unwrap_or_default()))
    }

    /// The remembered result of `derive` for `key`.
    pub fn get<K: Key, V: Value, F: Derivation<S, K, V>>(&self, derive: F, key: &K) -> V {
        let (id, value) = memo::fetch(self.graph, &self.subject, derive, key);
        self.reads.borrow_mut().push(id);
        if let Some(facts) = &self.facts {
            self.graph.with_node(id, |node| facts.borrow_mut().extend(node.facts.iter().cloned()));
        }
        value
    }

    /// One input. Its absence is tracked too.
    pub fn input<C: Collection>(&self, key: &C::Key) -> Option<C::Value> {
        self.get(collection::stored::<S, C>, key)
    }

    /// The distinct entries that an index files under `key`, in their own order.
    ///
    /// # Panics
    /// If `index` was not given to [`Engine::index`](crate::Engine::index).
    pub fn lookup<Source, K, E, F>(&self, _index: F, key: &K) -> Rc<[E]>
    where
        K: Key,
        E: Value + Ord,
        F: Derivation<S, Source, Vec<(K, E)>>,
    {
        self.get(index::bucket::<S, F, K, E>, key)
    }

    /// Asks about the subject. The result is then shared only among subjects that give the same answer.
    pub fn ask<Q: Question<S>>(&self, question: Q) -> Q::Answer {
        let answer = question.answer(&self.subject);
        if let Some(facts) = &self.facts {
            facts.borrow_mut().push(Fact::new(question, answer.clone()));
        }
        answer
    }

    /// Runs `work` for another subject. What it reads counts as read here; what it asks does not.
    pub fn about<T>(&self, subject: Rc<S>, work: impl FnOnce(&Context<'_, S>) -> T) -> T {
        let inner = Context::detached(self.graph, subject);
        let result = work(&inner);
        self.reads.borrow_mut().append(&mut inner.reads.borrow_mut());
        result
    }
}
