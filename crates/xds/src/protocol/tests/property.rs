use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::*;
use crate::ResourceType::{Cluster, Endpoints, Listener, Route, Secret};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

type Key = (ResourceType, &'static str);

#[derive(Clone, Debug)]
enum Action {
    /// Sets a resource's content, or removes it.
    Edit(Key, Option<u8>),
    Subscribe(ResourceType, Vec<&'static str>),
    Receive(usize),
    Reply(bool),
    Pass(u64),
    Reconnect,
}

fn action() -> impl Strategy<Value = Action> {
    let kind = || select(Vec::from_iter(ResourceType::ALL.into_iter().filter(|kind| !kind.is_singleton())));
    let names = subsequence([&NAMES[..], &["*"]].concat(), 0..4);
    prop_oneof![
        10 => ((kind(), select(NAMES.to_vec())), prop::option::weighted(0.7, 0..4u8)).prop_map(|(key, content)| Action::Edit(key, content)),
        3 => (kind(), names).prop_map(|(kind, names)| Action::Subscribe(kind, names)),
        6 => (1..5usize).prop_map(Action::Receive),
        3 => prop::bool::weighted(0.9).prop_map(Action::Reply),
        1 => (1..7u64).prop_map(Action::Pass),
        1 => Just(Action::Reconnect),
    ]
}

fn build((&(kind, name), &content): (&Key, &u8)) -> Resource {
    let target = NAMES[usize::from(content)];
    let needs: &[_] = match kind {
        Cluster => &[(Endpoints, name)],
        Listener => &[(Route, target), (Cluster, name), (Secret, name)],
        Route => &[(Cluster, target)],
        _ => &[],
    };
    resource(kind, name, content, needs)
}

fn contents(link: &Link, kind: ResourceType) -> BTreeMap<String, Bytes> {
    link.client.resources(kind).iter().map(|(name, held)| (name.clone(), held.bytes.clone())).collect()
}

struct Run {
    link: Link,
    stored: BTreeMap<Key, u8>,
    subscriptions: BTreeMap<ResourceType, Vec<&'static str>>,
    /// Types whose next response may repeat what the client has, as the protocol demands.
    excused: BTreeSet<ResourceType>,
}

impl Run {
    fn resources(&self) -> Vec<Resource> {
        self.stored.iter().map(build).collect()
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Edit(key, content) => {
                self.stored.remove(&key);
                self.stored.extend(content.map(|content| (key, content)));
                self.link.publish(&self.resources());
            }
            Action::Subscribe(kind, names) => {
                self.link.subscribe(kind, &names);
                self.subscriptions.insert(kind, names);
                self.excused.insert(kind);
            }
            Action::Receive(count) => (0..count).for_each(|_| self.receive()),
            Action::Reply(accept) => self.link.reply((!accept).then_some("no")),
            Action::Pass(seconds) => self.link.now += Duration::from_secs(seconds),
            Action::Reconnect => {
                // A client notes a version when it takes the response. Only its acknowledgement can be lost.
                for update in std::mem::take(&mut self.link.unanswered) {
                    self.link.client.reply(&update, None);
                }
                self.link.reconnect();
                self.excused.extend(ResourceType::ALL);
            }
        }
    }

    fn receive(&mut self) {
        let before = ResourceType::ALL.map(|kind| contents(&self.link, kind));
        let Some(update) = self.link.next() else {
            return assert!(self.link.session.deadline().is_none_or(|deadline| deadline > self.link.now));
        };
        let (before, after) = (&before[update.kind as usize], contents(&self.link, update.kind));
        if update.kind == Cluster {
            self.excused.insert(Endpoints);
        }
        let is_delta = self.link.session.variant == Variant::Delta;
        // Without removals, the server forgets a resource that leaves the view, and sends it when it returns.
        if self.excused.remove(&update.kind) || !is_delta && !update.kind.is_root() {
            return;
        }
        assert_ne!(*before, after, "{update:?} changed nothing");
        let mut names = update.sent.iter().chain(&update.removed);
        assert!(!is_delta || names.all(|name| before.get(name) != after.get(name)), "{update:?} repeats something");
    }

    fn compare_with_a_fresh_client(mut self) {
        let mut fresh = Link::new(self.link.session.variant);
        fresh.publish(&self.resources());
        self.subscriptions.iter().for_each(|(kind, names)| fresh.subscribe(*kind, names));
        for link in [&mut self.link, &mut fresh] {
            link.settle();
            while link.session.deadline().is_some() {
                link.wait();
                link.settle();
            }
        }
        for (kind, names) in &self.subscriptions {
            let wanted =
                |each: &Resource| each.kind() == *kind && (names.contains(&"*") || names.contains(&each.name()));
            let expected =
                self.resources().into_iter().filter(wanted).map(|each| (each.name().into(), each.to_bytes()));
            let expected: BTreeMap<String, _> = expected.collect();
            let mut held = contents(&self.link, *kind);
            if fresh.session.variant == Variant::StateOfTheWorld && !kind.is_root() {
                held.retain(|name, _| expected.contains_key(name));
            }
            assert_eq!((&held, &contents(&fresh, *kind)), (&expected, &expected), "{kind:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_client_ends_as_a_fresh_one_would(variant in select(VARIANTS.to_vec()), actions in prop::collection::vec(action(), 0..120)) {
        let mut run = Run { link: Link::new(variant), stored: BTreeMap::new(), subscriptions: BTreeMap::new(), excused: BTreeSet::new() };
        run.link.publish(&[]);
        actions.into_iter().for_each(|action| run.act(action));
        run.compare_with_a_fresh_client();
    }
}
