//! Turns one kind's events into changes. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use kube::runtime::watcher::Event;
use lateen_api::{Kind, ResourceId};

use crate::{
    Change,
    object::{Object, Type},
    watch::News,
};

/// The namespace and the name.
type Key = (String, String);

#[derive(Default)]
pub(crate) struct Collection {
    known: BTreeMap<Key, Known>,
    /// The names that a list under way has had so far.
    listed: BTreeSet<Key>,
    /// Those of a list are held back until it is whole.
    changes: Vec<Change>,
}

#[derive(Default)]
struct Known {
    version: Option<String>,
    /// Absent if nothing has been made of the object.
    id: Option<ResourceId>,
}

fn key(object: &Object) -> Key {
    (object.meta.namespace.clone().unwrap_or_default(), object.meta.name.clone().unwrap_or_default())
}

impl Collection {
    pub(crate) fn take(&mut self, of: Type, event: Event<Object>, tell: &mut impl FnMut(News)) {
        match event {
            Event::Init => return self.listed.clear(),
            Event::InitApply(object) => {
                self.listed.insert(key(&object));
                return self.put(of, object, tell);
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut self.listed);
                let gone = self.known.extract_if(.., |key, _| !listed.contains(key));
                self.changes.extend(gone.filter_map(|(_, known)| Some((known.id?, None))));
            }
            Event::Apply(object) => self.put(of, object, tell),
            Event::Delete(object) => {
                self.changes.extend(self.known.remove(&key(&object)).and_then(|known| Some((known.id?, None))))
            }
        }
        if !self.changes.is_empty() {
            tell(News::Changes(std::mem::take(&mut self.changes)));
        }
    }

    /// An object that cannot be read keeps its previous content, as a file does.
    fn put(&mut self, of: Type, object: Object, tell: &mut impl FnMut(News)) {
        let (namespace, name) = key(&object);
        let known = self.known.entry(key(&object)).or_default();
        if known.version.is_some() && known.version == object.meta.resource_version {
            return;
        }
        known.version.clone_from(&object.meta.resource_version);
        match object.read(of) {
            Ok(resource) => {
                for (resource, problem) in
                    resource.iter().flat_map(|it| it.problems().iter().map(move |problem| (it, problem)))
                {
                    tracing::warn!("{}, {}: {}", resource.id(), problem.path, problem.message);
                }
                let earlier = std::mem::replace(&mut known.id, resource.as_ref().map(|resource| resource.id()));
                self.changes.extend(known.id.clone().or(earlier).map(|id| (id, resource)));
            }
            // Only the mesh's settings can be at fault in a ConfigMap. Anyone may write the other kinds in a namespace of
            // their own, and must not be able to keep the control plane from starting.
            Err(reason) if of.kind == Kind::ConfigMap && namespace == "istio-system" => {
                tell(News::Unusable(anyhow!("cannot use ConfigMap {namespace}/{name}: {reason}")));
            }
            Err(reason) => tracing::error!("cannot read {} {namespace}/{name}: {reason}", of.kind),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(name: &str, version: u32, rest: &str) -> Object {
        let metadata = format!(r#"{{"namespace": "istio-system", "name": "{name}", "resourceVersion": "{version}"}}"#);
        serde_json::from_str(&format!(r#"{{"metadata": {metadata}, {rest}}}"#)).unwrap()
    }

    /// Each batch as `+name` and `-name`, or `!` for what is unusable.
    fn told(collection: &mut Collection, kind: Kind, events: impl IntoIterator<Item = Event<Object>>) -> Vec<String> {
        let mut told = Vec::new();
        let mut tell = |news| {
            let sign = |(id, resource): &Change| format!("{}{}", if resource.is_some() { '+' } else { '-' }, id.name);
            told.push(if let News::Changes(batch) = news { batch.iter().map(sign).collect() } else { "!".into() });
        };
        events.into_iter().for_each(|event| collection.take(Type { kind, version: "v1" }, event, &mut tell));
        told
    }

    #[test]
    fn a_list_gives_only_what_differs_and_only_once_it_is_whole() {
        let mut collection = Collection::default();
        let item = |name, version| Event::InitApply(object(name, version, r#""spec": {}"#));
        let mut take = |events: Vec<_>| told(&mut collection, Kind::AuthorizationPolicy, events);
        assert_eq!(take(vec![Event::Init, item("a", 1), item("b", 1), item("c", 1), Event::InitDone]), ["+a+b+c"]);
        assert_eq!(take(vec![Event::Init, item("a", 2)]), [""; 0]);
        assert_eq!(take(vec![Event::Init, item("a", 2), item("b", 1), Event::InitDone]), ["+a-c"]);
    }

    #[test]
    fn an_object_that_cannot_be_read_hurts_only_itself() {
        let deep = format!(r#""spec": {{"rules": {}{}}}"#, "[".repeat(5000), "]".repeat(5000));
        let items = [object("deep", 1, &deep), object("plain", 1, r#""spec": {}"#)].map(Event::InitApply);
        let events = [Event::Init].into_iter().chain(items).chain([Event::InitDone]);
        assert_eq!(told(&mut Collection::default(), Kind::AuthorizationPolicy, events), ["+plain"]);
    }

    #[test]
    fn a_config_map_counts_while_it_holds_roots_and_broken_settings_keep_the_last() {
        let apply = |name, version, data| Event::Apply(object(name, version, &format!(r#""data": {{{data}}}"#)));
        let events = [
            apply("roots", 1, r#""other": "a""#),
            apply("roots", 2, r#""ca.crt": "a""#),
            apply("roots", 3, r#""other": "a""#),
            apply("istio", 1, r#""mesh": "trustDomain: a""#),
            apply("istio", 2, r#""mesh": "trustDomain: [""#),
            Event::Delete(object("istio", 3, r#""data": {}"#)),
        ];
        assert_eq!(
            told(&mut Collection::default(), Kind::ConfigMap, events),
            ["+roots", "-roots", "+istio", "!", "-istio"]
        );
    }
}
