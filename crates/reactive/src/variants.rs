//! The results of one call for different subjects.

use rustc_hash::FxHashMap;

use crate::{
    facts::{Fact, Facts},
    graph::{Graph, NodeId},
};

/// A node whose place is taken stays valid but is not found.
pub(crate) struct Variants<S> {
    /// The result that asked nothing.
    pub(crate) universal: Option<NodeId>,
    unshelved: Shelf<S>,
    shelves: Option<Box<Shelves<S>>>,
}

struct Shelves<S> {
    question: Fact<S>,
    /// By a hash of the answer to it.
    by_answer: FxHashMap<u64, Shelf<S>>,
}

/// For each set of questions that a run has asked, the results by a hash of their answers.
struct Shelf<S>(Vec<(Facts<S>, FxHashMap<u64, NodeId>)>);

impl<S: 'static> Variants<S> {
    pub(crate) fn new() -> Self {
        Self { universal: None, unshelved: Shelf(Vec::new()), shelves: None }
    }

    pub(crate) fn find(&self, graph: &Graph<S>, subject: &S) -> Option<NodeId> {
        self.universal.or_else(|| self.unshelved.find(graph, subject)).or_else(|| {
            let Shelves { question, by_answer } = self.shelves.as_deref()?;
            by_answer.get(&question.answer_of(subject))?.find(graph, subject)
        })
    }

    pub(crate) fn insert(&mut self, id: NodeId, facts: &Facts<S>, subject: &S) {
        match facts.shelving() {
            _ if facts.is_empty() => self.universal = self.universal.or(Some(id)),
            None => self.unshelved.insert(id, facts, subject),
            Some(fact) => {
                let new = || Box::new(Shelves { question: fact.clone(), by_answer: FxHashMap::default() });
                let shelf = self.shelves.get_or_insert_with(new).by_answer.entry(fact.answer_of(subject));
                shelf.or_insert_with(|| Shelf(Vec::new())).insert(id, facts, subject);
            }
        }
    }

    /// Says whether nothing is left.
    pub(crate) fn remove(&mut self, id: NodeId, facts: &Facts<S>, subject: &S) -> bool {
        self.universal.take_if(|universal| *universal == id);
        match facts.shelving().zip(self.shelves.as_mut()) {
            None => self.unshelved.remove(id, facts, subject),
            Some((fact, shelves)) => {
                let answer = fact.answer_of(subject);
                if let Some(mut shelf) = shelves.by_answer.remove(&answer) {
                    shelf.remove(id, facts, subject);
                    shelves.by_answer.extend((!shelf.0.is_empty()).then_some((answer, shelf)));
                }
            }
        }
        self.shelves.take_if(|shelves| shelves.by_answer.is_empty());
        self.universal.is_none() && self.unshelved.0.is_empty() && self.shelves.is_none()
    }
}

impl<S: 'static> Shelf<S> {
    fn find(&self, graph: &Graph<S>, subject: &S) -> Option<NodeId> {
        let mut found =
            self.0.iter().filter_map(|(questions, results)| results.get(&questions.answers_of(subject)).copied());
        found.find(|&id| graph.with_node(id, |node| node.facts.hold_for(subject)))
    }

    fn insert(&mut self, id: NodeId, facts: &Facts<S>, subject: &S) {
        let known = self.0.iter().position(|(questions, _)| questions.same_questions(facts));
        let position = known.unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push((facts.clone(), FxHashMap::default()));
            self.0.len() - 1
        });
        self.0[position].1.entry(facts.answers_of(subject)).or_insert(id);
    }

    fn remove(&mut self, id: NodeId, facts: &Facts<S>, subject: &S) {
        self.0.retain_mut(|(questions, results)| {
            if questions.same_questions(facts) {
                let answers = facts.answers_of(subject);
                if results.get(&answers) == Some(&id) {
                    results.remove(&answers);
                }
            }
            !results.is_empty()
        });
    }
}
