//! Small random meshes, from the grammar in `grammar/`.
//!
//! A rule is `name = a | b`, and goes on over indented lines. `name ! c | d` adds odd values: invalid, extreme or
//! merely unusual. Within a rule, `$name` is one expansion and `$name+` a list of one to three, `<a | b>` is either,
//! and `<a>` is mostly left out. To add a kind, write the rule `Kind`, which gives an entry in the form that
//! [`notation`] describes, and list it under `mesh`.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use fastrand::Rng;
use lateen_api::{Resource, ResourceId};
use lateen_compile::Change;

use super::notation;

const SOURCES: [&str; 9] = [
    include_str!("../grammar/ambient.txt"),
    include_str!("../grammar/access.txt"),
    include_str!("../grammar/common.txt"),
    include_str!("../grammar/kubernetes.txt"),
    include_str!("../grammar/routing.txt"),
    include_str!("../grammar/policy.txt"),
    include_str!("../grammar/telemetry.txt"),
    include_str!("../grammar/topology.txt"),
    include_str!("../grammar/gateway_api.txt"),
];

/// Keyed by name and by whether the values are odd.
static RULES: LazyLock<BTreeMap<(String, bool), String>> = LazyLock::new(|| {
    let text = SOURCES.concat().replace("\n  ", " ");
    let rules = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (name, rest) = line.split_once(' ').unwrap();
        ((name.into(), rest.starts_with('!')), rest[1..].into())
    });
    rules.collect()
});

fn kinds(rule: &str) -> Vec<&'static str> {
    RULES[&(rule.into(), false)].split_whitespace().collect()
}

pub(crate) fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("LATEEN_TEST_SEEDS") else { return usual };
    let (first, end) = text.split_once("..").expect("LATEEN_TEST_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

pub(crate) struct Generator {
    pub(crate) rng: Rng,
    /// What the mesh is made of.
    kinds: Vec<&'static str>,
    /// The chance of an odd value, wherever there can be one.
    oddness: f32,
    /// It looks for the odd values that validation lets through, which are the ones that reach a proxy.
    avoids_errors: bool,
    /// What the edits so far amount to, each with its entry.
    pub(crate) stored: BTreeMap<ResourceId, (Resource, String)>,
}

impl Generator {
    pub(crate) fn new(seed: u64) -> Self {
        let (oddness, avoids_errors) = [(0.0, false), (0.15, true), (0.08, false), (0.4, true)][seed as usize % 4];
        Self { kinds: kinds("mesh"), rng: Rng::with_seed(seed), oddness, avoids_errors, stored: BTreeMap::new() }
    }

    pub(crate) fn ambient(seed: u64) -> Self {
        Self { kinds: [kinds("mesh"), kinds("ambient")].concat(), ..Self::new(seed) }
    }

    /// Adds a whole mesh.
    pub(crate) fn mesh(&mut self) -> Vec<Change> {
        self.kinds.clone().into_iter().flat_map(|kind| self.put(kind)).collect()
    }

    /// Adds, replaces or removes a few resources.
    pub(crate) fn edit(&mut self) -> Vec<Change> {
        let kinds = self.kinds.clone();
        let mut changes = BTreeMap::new();
        for _ in 0..self.rng.usize(1..5) {
            let kind = self.rng.choice(&kinds).unwrap();
            match self.rng.choice(self.stored.keys()).cloned() {
                Some(id) if self.rng.u8(..4) == 0 => {
                    self.stored.remove(&id);
                    changes.insert(id, None);
                }
                _ => changes.extend(self.put(kind)),
            }
        }
        changes.into_iter().collect()
    }

    pub(crate) fn resources(&self) -> Vec<Resource> {
        self.stored.values().map(|(resource, _)| resource.clone()).collect()
    }

    pub(crate) fn entries(&self) -> String {
        self.stored.values().map(|(_, entry)| format!("{entry}\n")).collect()
    }

    /// Nothing, if the entry would spoil its whole file, as mesh settings with an error do.
    fn put(&mut self, kind: &str) -> Option<Change> {
        let avoids_errors = self.avoids_errors;
        let (resource, entry) = (0..if avoids_errors { 20 } else { 1 }).find_map(|_| {
            let entry = self.rule(kind);
            let resource = notation::parse(&notation::yaml(&entry))?.pop()?;
            (!avoids_errors || !notation::has_error(&resource)).then_some((resource, entry))
        })?;
        self.stored.insert(resource.id(), (resource.clone(), entry));
        Some((resource.id(), Some(resource)))
    }

    fn rule(&mut self, name: &str) -> String {
        let odd = RULES.get(&(name.into(), true)).filter(|_| self.rng.f32() < self.oddness);
        let rule = odd.or(RULES.get(&(name.into(), false))).unwrap_or_else(|| panic!("there is no rule `{name}`"));
        let choice = self.rng.choice(alternatives(rule).0).unwrap();
        self.expand(choice)
    }

    fn expand(&mut self, mut template: &str) -> String {
        let mut text = String::new();
        while let Some(start) = template.find(['$', '<']) {
            text += &template[..start];
            let rest = &template[start + 1..];
            if template[start..].starts_with('<') {
                let (choices, after) = alternatives(rest);
                if choices.len() > 1 || self.rng.u8(..10) < 3 {
                    let choice = self.rng.choice(choices).unwrap();
                    text += &self.expand(choice);
                }
                template = after;
            } else {
                let (name, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
                let count = if after.starts_with('+') { self.rng.choice([1, 1, 2, 2, 3]).unwrap() } else { 1 };
                let mut items: Vec<_> = (0..count).map(|_| self.rule(name)).collect();
                // Most lists may not repeat an item, and it takes only a few that do to try that.
                if self.rng.f32() >= self.oddness {
                    let mut seen = std::collections::BTreeSet::new();
                    items.retain(|item| seen.insert(item.split(',').next().unwrap().to_owned()));
                }
                text += &items.join(", ");
                template = after.strip_prefix('+').unwrap_or(after);
            }
        }
        text + template
    }
}

/// The alternatives up to the `>` that closes them, and what follows that.
fn alternatives(text: &str) -> (Vec<&str>, &str) {
    let (mut choices, mut start, mut depth) = (Vec::new(), 0, 0);
    let mut end = text.len();
    for (position, character) in text.char_indices() {
        match character {
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '>' => {
                end = position;
                break;
            }
            '|' if depth == 0 && text[..position].ends_with(' ') => {
                choices.push(text[start..position].trim());
                start = position + 1;
            }
            _ => {}
        }
    }
    choices.push(text[start..end].trim());
    (choices, text.get(end + 1..).unwrap_or_default())
}
