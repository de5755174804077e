//! Turns one kind's events into changes. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use kube::runtime::watcher::Event;
use lateen_api::{Kind, Resource, ResourceId};

use crate::{
    Revision, Update,
    object::{Object, SETTINGS, Type},
    watch::News,
};

/// The namespace and the name.
type Key = (String, String);

pub(crate) struct Collection {
    revision: Revision,
    known: BTreeMap<Key, Known>,
    /// The names that a list under way has had so far.
    listed: BTreeSet<Key>,
    /// Those of a list are held back until it is whole.
    changes: Vec<Update>,
}

#[derive(Default)]
struct Known {
    version: Option<String>,
    /// The uid and the generation, of a kind that has a status.
    edit: Option<(String, i64)>,
    /// Absent if nothing has been made of the object.
    id: Option<ResourceId>,
}

impl Known {
    fn removal(self) -> Option<Update> {
        Some(Update { id: self.id?, resource: None, record: None, is_edit: true })
    }
}

fn key(object: &Object) -> Key {
    (object.meta.namespace.clone().unwrap_or_default(), object.meta.name.clone().unwrap_or_default())
}

impl Collection {
    pub(crate) fn new(revision: Revision) -> Self {
        Self { revision, known: BTreeMap::new(), listed: BTreeSet::new(), changes: Vec::new() }
    }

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
                self.changes.extend(gone.filter_map(|(_, known)| known.removal()));
            }
            Event::Apply(object) => self.put(of, object, tell),
            Event::Delete(object) => self.changes.extend(self.known.remove(&key(&object)).and_then(Known::removal)),
        }
        self.flush(tell);
    }

    pub(crate) fn clear(&mut self, tell: &mut impl FnMut(News)) {
        self.changes.extend(std::mem::take(&mut self.known).into_values().filter_map(Known::removal));
        self.flush(tell);
    }

    fn flush(&mut self, tell: &mut impl FnMut(News)) {
        if !self.changes.is_empty() {
            tell(News::Changes(std::mem::take(&mut self.changes)));
        }
    }

    /// An object that cannot be read keeps its previous content, as a file does.
    fn put(&mut self, of: Type, mut object: Object, tell: &mut impl FnMut(News)) {
        let (namespace, name) = key(&object);
        let known = self.known.entry(key(&object)).or_default();
        if known.version.is_some() && known.version == object.meta.resource_version {
            return;
        }
        known.version.clone_from(&object.meta.resource_version);
        let is_map =
            |of_namespace: &str, named: &str| of.kind == Kind::ConfigMap && namespace == of_namespace && name == named;
        let is_settings = is_map(&self.revision.namespace, &self.revision.name_of(SETTINGS.1));
        if is_settings {
            object.mark_as_settings();
        }
        let is_anothers = !is_settings && is_map(SETTINGS.0, SETTINGS.1)
            || of.kind.is_istios() && !self.revision.reads(object.revision.as_deref());
        let record = of.kind.has_status().then(|| Box::new(object.record(of)));
        match if is_anothers { Ok(None) } else { object.read(of) } {
            Ok(resource) => {
                let record = record.filter(|_| resource.is_some());
                let edit = record.as_ref().map(|record| (record.uid.clone(), record.generation));
                let is_edit = std::mem::replace(&mut known.edit, edit) != known.edit || record.is_none();
                for problem in resource.iter().filter(|_| is_edit).flat_map(Resource::problems) {
                    tracing::warn!("{} {namespace}/{name}, {problem}", of.kind);
                }
                let earlier = std::mem::replace(&mut known.id, resource.as_ref().map(Resource::id));
                self.changes.extend(known.id.clone().or(earlier).map(|id| Update { id, resource, record, is_edit }));
            }
            // Anyone may write the other kinds in a namespace of their own, and must not be able to keep the control
            // plane from starting.
            Err(reason) if is_settings => {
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

    fn collection(revision: &str) -> Collection {
        Collection::new(Revision { name: revision.into(), namespace: "istio-system".into() })
    }

    /// Each batch as `+name` and `-name`, or `!` for what is unusable.
    fn told(collection: &mut Collection, kind: Kind, events: impl IntoIterator<Item = Event<Object>>) -> Vec<String> {
        let mut told = Vec::new();
        let mut tell = |news| {
            let sign = |it: &Update| format!("{}{}", if it.resource.is_some() { '+' } else { '-' }, it.id.name);
            told.push(if let News::Changes(batch) = news { batch.iter().map(sign).collect() } else { "!".into() });
        };
        events.into_iter().for_each(|event| collection.take(Type { kind, version: "v1" }, event, &mut tell));
        told
    }

    #[test]
    fn a_list_gives_only_what_differs_and_only_once_it_is_whole() {
        let mut collection = collection("default");
        let item = |name, version| Event::InitApply(object(name, version, r#""spec": {}"#));
        let mut take = |events: Vec<_>| told(&mut collection, Kind::AuthorizationPolicy, events);
        assert_eq!(take(vec![Event::Init, item("a", 1), item("b", 1), item("c", 1), Event::InitDone]), ["+a+b+c"]);
        assert_eq!(take(vec![Event::Init, item("a", 2)]), [""; 0]);
        assert_eq!(take(vec![Event::Init, item("a", 2), item("b", 1), Event::InitDone]), ["+a-c"]);
    }

    #[test]
    fn a_spec_that_cannot_be_read_is_one_with_an_error() {
        let deep = format!(r#""spec": {{"rules": {}{}}}"#, "[".repeat(5000), "]".repeat(5000));
        let items = [object("deep", 1, &deep), object("plain", 1, r#""spec": {}"#)].map(Event::InitApply);
        let events = [Event::Init].into_iter().chain(items).chain([Event::InitDone]);
        assert_eq!(told(&mut collection("default"), Kind::AuthorizationPolicy, events), ["+deep+plain"]);
        let deep = object("deep", 1, &deep).read(Type { kind: Kind::AuthorizationPolicy, version: "v1" });
        assert_eq!(deep.unwrap().unwrap().problems()[0].path.to_string(), "spec");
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
            told(&mut collection("default"), Kind::ConfigMap, events),
            ["+roots", "-roots", "+istio", "!", "-istio"]
        );
    }

    #[test]
    fn a_revision_reads_its_own_settings_and_the_resources_that_name_no_other() {
        let settings = |name| Event::Apply(object(name, 1, r#""data": {"mesh": "trustDomain: a"}"#));
        let events = [settings("istio"), settings("istio-other"), settings("istio-canary")];
        assert_eq!(told(&mut collection("canary"), Kind::ConfigMap, events), ["+istio"]);

        let labelled = |version, revision: Option<&str>| {
            let mut object = object("a", version, r#""spec": {}"#);
            object.revision = revision.map(Into::into);
            Event::Apply(object)
        };
        let events =
            [labelled(1, Some("other")), labelled(2, None), labelled(3, Some("canary")), labelled(4, Some("other"))];
        assert_eq!(told(&mut collection("canary"), Kind::Sidecar, events), ["+a", "+a", "-a"]);
    }
}
