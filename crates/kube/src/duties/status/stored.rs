//! A `status` as the API server has it, and laying ours over it. What others wrote there stays.

use k8s_openapi::jiff::Timestamp;
use lateen_api::{
    Kind,
    gateway_api::{GROUP, ParentRef},
    status::{CONTROLLER, Condition, ListenerStatus, Status},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

pub(super) const RECONCILED: &str = "Reconciled";
/// One of these is removed when it is no longer said.
const OURS: [&str; 7] =
    ["Accepted", "Conflicted", "PartiallyInvalid", "Programmed", RECONCILED, "ResolvedRefs", "Shadowed"];

/// It is written as a merge patch, which leaves the fields that are not here.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredStatus {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<StoredCondition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    listeners: Option<Vec<Item>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parents: Option<Vec<Item>>,
}

/// The status of a listener, or of a route under one parent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Item {
    conditions: Vec<StoredCondition>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredCondition {
    #[serde(rename = "type")]
    name: String,
    status: String,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

impl StoredStatus {
    pub(super) fn read(status: Option<&RawValue>) -> Self {
        status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default()
    }

    pub(super) fn is_reconciled(&self, generation: i64) -> bool {
        let under_parents = self.parents.iter().flatten().flat_map(|parent| &parent.conditions);
        let mut said = self.conditions.iter().chain(under_parents).filter(|it| it.name == RECONCILED).peekable();
        said.peek().is_some()
            && said.all(|it| it.status == "True" && it.fields.get("observedGeneration") == Some(&generation.into()))
    }

    /// With no `reconciled`, the stored one stays.
    pub(super) fn updated(&self, status: &Status, reconciled: Option<&Condition>, generation: i64) -> Self {
        let merge = |stored: &[StoredCondition], wanted: &[Condition]| merged(stored, wanted, reconciled, generation);
        match status {
            Status::Plain(conditions) => Self { conditions: merge(&self.conditions, conditions), ..self.clone() },
            Status::Gateway { conditions, listeners } => {
                let listeners = listeners.iter().map(|listener| self.listener(listener, generation)).collect();
                Self { conditions: merge(&self.conditions, conditions), listeners: Some(listeners), parents: None }
            }
            Status::Route(parents) => {
                let is_ours = |item: &&Item| item.fields.get("controllerName").is_some_and(|name| name == CONTROLLER);
                let (stored, others): (Vec<_>, Vec<_>) = self.parents.iter().flatten().partition(is_ours);
                let ours = parents.iter().map(|(parent, conditions)| {
                    let fields = object(json!({"controllerName": CONTROLLER, "parentRef": parent_ref(parent)}));
                    let before = stored.iter().find(|item| item.fields == fields);
                    Item { conditions: merge(before.map_or(&[], |item| &item.conditions), conditions), fields }
                });
                let all: Vec<_> = others.into_iter().cloned().chain(ours).collect();
                // Controllers that each put their own entries last would reorder them without end.
                let before = self.parents.as_deref().unwrap_or_default();
                let is_same = all.len() == before.len() && all.iter().all(|item| before.contains(item));
                if is_same { self.clone() } else { Self { parents: Some(all), ..Self::default() } }
            }
        }
    }

    fn listener(&self, listener: &ListenerStatus, generation: i64) -> Item {
        let name = json!(listener.name);
        let before = self.listeners.iter().flatten().find(|item| item.fields.get("name") == Some(&name));
        let kind = |kind: &Kind| json!({"group": GROUP, "kind": kind.name()});
        let kinds: Vec<_> = listener.supported_kinds.iter().map(kind).collect();
        Item {
            conditions: merged(before.map_or(&[], |item| &item.conditions), &listener.conditions, None, generation),
            fields: object(json!({"name": name, "supportedKinds": kinds, "attachedRoutes": listener.attached_routes})),
        }
    }
}

/// Conditions keep their places, and new ones come last.
fn merged(
    stored: &[StoredCondition],
    wanted: &[Condition],
    reconciled: Option<&Condition>,
    generation: i64,
) -> Vec<StoredCondition> {
    let wanted = || wanted.iter().chain(reconciled);
    let stays = |name: &str| name == RECONCILED || !OURS.contains(&name) || wanted().any(|it| it.name == name);
    let mut all: Vec<_> = stored.iter().filter(|it| stays(&it.name)).cloned().collect();
    for Condition { name, holds, why } in wanted() {
        let (status, place) = (if *holds { "True" } else { "False" }, all.iter().position(|it| it.name == *name));
        let unchanged = place.map(|place| &all[place]).filter(|before| before.status == status);
        let since = unchanged.and_then(|before| before.fields.get("lastTransitionTime").cloned());
        let fields = object(json!({
            "reason": why.reason,
            "message": why.message,
            "observedGeneration": generation,
            "lastTransitionTime": since.unwrap_or_else(|| format!("{:.0}", Timestamp::now()).into()),
        }));
        let condition = StoredCondition { name: (*name).into(), status: status.into(), fields };
        match place {
            Some(place) => all[place] = condition,
            None => all.push(condition),
        }
    }
    all
}

fn parent_ref(ParentRef { group, kind, namespace, name, section_name, port }: &ParentRef) -> Map<String, Value> {
    object(
        json!({"group": group, "kind": kind, "namespace": namespace, "name": name, "sectionName": section_name, "port": port}),
    )
}

/// Without the nulls.
fn object(value: Value) -> Map<String, Value> {
    let Value::Object(fields) = value else { return Map::new() };
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

#[cfg(test)]
mod tests {
    use lateen_api::status::Why;

    use super::*;

    fn stored(status: &Value) -> StoredStatus {
        serde_json::from_value(status.clone()).unwrap()
    }

    #[test]
    fn others_conditions_stay_and_a_time_changes_only_with_the_truth() {
        let then = "2020-01-01T00:00:00Z";
        let before = stored(&json!({"conditions": [
            {"type": "Healthy", "status": "True", "lastProbeTime": then},
            {"type": "Accepted", "status": "True", "lastTransitionTime": then},
            {"type": "ResolvedRefs", "status": "True", "lastTransitionTime": then},
            {"type": "Shadowed", "status": "True"},
        ]}));
        let dangling = Condition::unless("ResolvedRefs", Some(Why::new("Unresolved", "no such host")));
        let status = Status::Plain(vec![Condition::unless("Accepted", None), dangling]);
        let after = before.updated(&status, None, 2);
        let conditions = &json!(after)["conditions"];
        assert_eq!(conditions[0], json!({"type": "Healthy", "status": "True", "lastProbeTime": then}));
        assert_eq!(
            (&conditions[1]["lastTransitionTime"], &conditions[1]["observedGeneration"]),
            (&json!(then), &json!(2))
        );
        assert_ne!(conditions[2]["lastTransitionTime"], then);
        assert_eq!(after.conditions.len(), 3);
        assert!(after.updated(&status, None, 2) == after);
    }

    #[test]
    fn a_route_keeps_other_controllers_parents_in_any_order_and_drops_our_old_ones() {
        let theirs = json!({"controllerName": "example.net/other", "parentRef": {"name": "a"}, "conditions": []});
        let old = json!({"controllerName": CONTROLLER, "parentRef": {"name": "gone"}, "conditions": []});
        let parent = ParentRef { name: "b".into(), ..ParentRef::default() };
        let status = Status::Route(vec![(parent, vec![Condition::unless("Accepted", None)])]);
        let mut after = stored(&json!({"parents": [old, theirs]})).updated(&status, None, 1);
        let names: Vec<_> = after.parents.iter().flatten().map(|it| it.fields["parentRef"]["name"].clone()).collect();
        assert_eq!(names, ["a", "b"]);
        after.parents.as_mut().unwrap().reverse();
        assert!(after.updated(&status, None, 1) == after);
    }
}
