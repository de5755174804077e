//! What a result has learned about its subject.

use std::{
    any::{Any, TypeId},
    hash::{BuildHasher, Hasher},
    rc::Rc,
};

use rustc_hash::{FxBuildHasher, FxHasher};

use crate::Key;

/// Something that a derivation may ask about its subject. The fewer answers it has, the more is shared.
pub trait Question<S>: Key {
    type Answer: Key;

    /// For at most one question: what else is asked tends to follow from its answer. Results are then shelved by that
    /// answer, so that finding one does not try the questions of every other shelf.
    const SHELVES: bool = false;

    fn answer(&self, subject: &S) -> Self::Answer;
}

trait Answered<S>: Any {
    fn holds_for(&self, subject: &S) -> bool;
    fn hash_answer_of(&self, subject: &S, hasher: &mut FxHasher);
    fn same_as(&self, other: &dyn Any) -> bool;
    fn shelves(&self) -> bool;
}

impl<S, Q: Question<S, Answer = A>, A: Key> Answered<S> for (Q, A) {
    fn holds_for(&self, subject: &S) -> bool {
        self.0.answer(subject) == self.1
    }

    fn hash_answer_of(&self, subject: &S, hasher: &mut FxHasher) {
        self.0.answer(subject).hash(hasher);
    }

    fn same_as(&self, other: &dyn Any) -> bool {
        other.downcast_ref::<Self>() == Some(self)
    }

    fn shelves(&self) -> bool {
        Q::SHELVES
    }
}

/// A question with its answer.
pub(crate) struct Fact<S> {
    question_hash: u64,
    answered: Rc<dyn Answered<S>>,
}

impl<S: 'static> Fact<S> {
    pub(crate) fn new<Q: Question<S>>(question: Q, answer: Q::Answer) -> Self {
        let question_hash = FxBuildHasher.hash_one((TypeId::of::<Q>(), &question));
        Self { question_hash, answered: Rc::new((question, answer)) }
    }

    /// A hash of how `subject` answers its question.
    pub(crate) fn answer_of(&self, subject: &S) -> u64 {
        let mut hasher = FxHasher::default();
        self.answered.hash_answer_of(subject, &mut hasher);
        hasher.finish()
    }
}

impl<S> Clone for Fact<S> {
    fn clone(&self) -> Self {
        Self { question_hash: self.question_hash, answered: self.answered.clone() }
    }
}

impl<S: 'static> PartialEq for Fact<S> {
    fn eq(&self, other: &Self) -> bool {
        self.question_hash == other.question_hash
            && (Rc::ptr_eq(&self.answered, &other.answered) || self.answered.same_as(&*other.answered))
    }
}

/// Every fact behind one result, in a canonical order. Most results have none, which costs no allocation.
pub(crate) struct Facts<S>(Option<Rc<[Fact<S>]>>);

impl<S: 'static> Facts<S> {
    pub(crate) fn new(mut facts: Vec<Fact<S>>) -> Self {
        facts.sort_by_key(|fact| fact.question_hash);
        facts.dedup();
        Self((!facts.is_empty()).then(|| facts.into()))
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Fact<S>> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn shelving(&self) -> Option<&Fact<S>> {
        self.iter().find(|fact| fact.answered.shelves())
    }

    pub(crate) fn hold_for(&self, subject: &S) -> bool {
        self.iter().all(|fact| fact.answered.holds_for(subject))
    }

    /// A hash of how `subject` answers these questions.
    pub(crate) fn answers_of(&self, subject: &S) -> u64 {
        let mut hasher = FxHasher::default();
        self.iter().for_each(|fact| fact.answered.hash_answer_of(subject, &mut hasher));
        hasher.finish()
    }

    pub(crate) fn same_questions(&self, other: &Self) -> bool {
        self.iter().map(|fact| fact.question_hash).eq(other.iter().map(|fact| fact.question_hash))
    }
}

impl<S> Clone for Facts<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: 'static> PartialEq for Facts<S> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}
