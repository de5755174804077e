//! The dependency graph, without the types of what it holds.
//!
//! A write marks its readers at once (push); a result is brought up to date only when it is wanted (pull).

use std::{
    any::{Any, TypeId},
    cell::{Cell, RefCell},
    collections::BTreeSet,
    mem,
    rc::Rc,
};

use rustc_hash::FxHashMap;

use crate::{Context, facts::Facts};

pub(crate) type NodeId = u32;

/// The typed part of a node.
pub(crate) trait Task<S>: Any {
    fn name(&self) -> &'static str;
    /// Computes and keeps the value, and says whether it differs from the one before.
    fn run(&self, cx: &Context<'_, S>) -> bool;
    /// Makes the node findable by subjects for which `facts` hold.
    fn list(&self, _graph: &Graph<S>, _id: NodeId, _facts: &Facts<S>, _subject: &S) {}
    fn unlist(&self, _graph: &Graph<S>, _id: NodeId, _facts: &Facts<S>, _subject: &S) {}
    /// The value may have changed.
    fn invalidated(&self) {}
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Fresh,
    /// Something that it reads may have changed.
    Suspect,
    /// Something that it reads has changed.
    Stale,
    Running,
}

pub(crate) struct Node<S> {
    pub(crate) task: Rc<dyn Task<S>>,
    pub(crate) facts: Facts<S>,
    /// Any subject for which the facts hold: the node is rerun for this one.
    subject: Rc<S>,
    /// In the order read, since an early read can decide whether a later one still makes sense.
    reads: Box<[NodeId]>,
    readers: BTreeSet<NodeId>,
    state: State,
    pinned: bool,
    /// Scratch mark for comparing lists of reads.
    stamp: u64,
}

pub(crate) struct Graph<S> {
    nodes: RefCell<Nodes<S>>,
    tables: RefCell<FxHashMap<TypeId, Box<dyn Any>>>,
    /// Nodes that had no reader when last seen.
    unread: RefCell<Vec<NodeId>>,
    stamps: Cell<u64>,
    pub(crate) runs: RefCell<FxHashMap<&'static str, u64>>,
}

struct Nodes<S> {
    slots: Vec<Option<Node<S>>>,
    free: Vec<NodeId>,
}

impl<S> Nodes<S> {
    fn at(&mut self, id: NodeId) -> &mut Node<S> {
        self.slots[id as usize].as_mut().expect("a node outlives its readers")
    }
}

impl<S: 'static> Graph<S> {
    pub(crate) fn new() -> Self {
        Self {
            nodes: RefCell::new(Nodes { slots: Vec::new(), free: Vec::new() }),
            tables: RefCell::default(),
            unread: RefCell::default(),
            stamps: Cell::new(0),
            runs: RefCell::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        let nodes = self.nodes.borrow();
        nodes.slots.len() - nodes.free.len()
    }

    pub(crate) fn with_node<T>(&self, id: NodeId, work: impl FnOnce(&Node<S>) -> T) -> T {
        work(self.nodes.borrow_mut().at(id))
    }

    pub(crate) fn is_fresh(&self, id: NodeId) -> bool {
        self.with_node(id, |node| node.state == State::Fresh)
    }

    /// The one value of type `T` that the graph keeps.
    pub(crate) fn with_table<T: Default + 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let mut tables = self.tables.borrow_mut();
        let table = tables.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        work(table.downcast_mut().expect("tables are keyed by their type"))
    }

    /// Adds a node that has not run yet. A pinned node stays without readers.
    pub(crate) fn add(&self, task: Rc<dyn Task<S>>, subject: Rc<S>, pinned: bool) -> NodeId {
        let (facts, reads, readers) = (Facts::new(Vec::new()), Box::default(), BTreeSet::new());
        let node = Node { task, facts, subject, reads, readers, state: State::Stale, pinned, stamp: 0 };
        let mut nodes = self.nodes.borrow_mut();
        let id = nodes.free.pop().unwrap_or_else(|| {
            nodes.slots.push(None);
            NodeId::try_from(nodes.slots.len() - 1).expect("memory ends before node ids do")
        });
        nodes.slots[id as usize] = Some(node);
        self.unread.borrow_mut().push(id);
        id
    }

    pub(crate) fn unpin(&self, id: NodeId) {
        self.nodes.borrow_mut().at(id).pinned = false;
        self.unread.borrow_mut().push(id);
    }

    /// Marks a node as out of date, and everything that depends on it as suspect.
    pub(crate) fn invalidate(&self, id: NodeId) {
        let mut nodes = self.nodes.borrow_mut();
        let mut pending = vec![id];
        while let Some(next) = pending.pop() {
            let node = nodes.at(next);
            if node.state == State::Fresh {
                node.state = State::Suspect;
                node.task.invalidated();
                pending.extend(&node.readers);
            }
        }
        nodes.at(id).state = State::Stale;
    }

    /// Brings a node up to date, rerunning it only if something that it read has really changed.
    pub(crate) fn refresh(&self, id: NodeId) {
        let mut position = 0;
        loop {
            let mut nodes = self.nodes.borrow_mut();
            let node = nodes.at(id);
            match (node.state, node.reads.get(position).copied()) {
                (State::Fresh, _) => return,
                (State::Suspect, None) => node.state = State::Fresh,
                (State::Suspect, Some(read)) => {
                    drop(nodes);
                    self.refresh(read);
                    position += 1;
                }
                (State::Stale, _) => {
                    drop(nodes);
                    return self.run(id, false);
                }
                (State::Running, _) => panic!("{} depends on itself", node.task.name()),
            }
        }
    }

    pub(crate) fn run(&self, id: NodeId, first: bool) {
        let (task, subject, old_facts) = {
            let mut nodes = self.nodes.borrow_mut();
            let node = nodes.at(id);
            node.state = State::Running;
            (node.task.clone(), node.subject.clone(), node.facts.clone())
        };
        *self.runs.borrow_mut().entry(task.name()).or_default() += 1;
        let cx = Context::new(self, subject.clone());
        let value_changed = task.run(&cx);
        let (reads, facts) = cx.finish();

        // With other facts the node stands for other subjects, so its readers must find theirs again.
        let facts_changed = facts != old_facts;
        if facts_changed && !first {
            task.unlist(self, id, &old_facts, &subject);
        }
        if facts_changed || first {
            task.list(self, id, &facts, &subject);
        }
        self.link(id, reads);

        let mut nodes = self.nodes.borrow_mut();
        let node = nodes.at(id);
        node.state = State::Fresh;
        if facts_changed {
            node.facts = facts;
        }
        if value_changed || facts_changed {
            let readers = mem::take(&mut node.readers);
            for &reader in &readers {
                let reader = nodes.at(reader);
                if reader.state == State::Suspect {
                    reader.state = State::Stale;
                }
            }
            nodes.at(id).readers = readers;
        }
    }

    /// Replaces the edges from `id` to what it reads.
    fn link(&self, id: NodeId, mut reads: Vec<NodeId>) {
        let mut nodes = self.nodes.borrow_mut();
        let stamp = self.stamps.get() + 1;
        self.stamps.set(stamp);
        reads.retain(|&read| mem::replace(&mut nodes.at(read).stamp, stamp) != stamp);
        if *nodes.at(id).reads == *reads {
            return;
        }
        for old in mem::take(&mut nodes.at(id).reads) {
            let node = nodes.at(old);
            if node.stamp != stamp && node.readers.remove(&id) && node.readers.is_empty() {
                self.unread.borrow_mut().push(old);
            }
        }
        for &read in &reads {
            nodes.at(read).readers.insert(id);
        }
        nodes.at(id).reads = reads.into();
    }

    /// Frees every node that nothing reads.
    pub(crate) fn sweep(&self) {
        let mut unread = self.unread.take();
        while let Some(id) = unread.pop() {
            let mut nodes = self.nodes.borrow_mut();
            let Some(node) = nodes.slots[id as usize].take_if(|node| !node.pinned && node.readers.is_empty()) else {
                continue;
            };
            nodes.free.push(id);
            for &read in &node.reads {
                let readers = &mut nodes.at(read).readers;
                if readers.remove(&id) && readers.is_empty() {
                    unread.push(read);
                }
            }
            node.task.unlist(self, id, &node.facts, &node.subject);
        }
    }
}
