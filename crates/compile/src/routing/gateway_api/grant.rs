//! ReferenceGrant: a namespace's consent to being referred to from another.

use lateen_api::{Kind, ResourceId};
use lateen_model::Text;

use crate::{Cx, spot::Spot, store::object};

pub(in crate::routing) fn grants_by_namespace(_: &Cx, id: &ResourceId) -> Vec<(Text, ResourceId)> {
    vec![(id.namespace.clone(), id.clone())]
}

pub(crate) fn is_granted(cx: &Cx, from: &ResourceId, to: &ResourceId) -> bool {
    let is = |id: &ResourceId, group: &str, kind: &str| id.kind.group() == group && id.kind.name() == kind;
    from.namespace == to.namespace
        || cx.lookup(grants_by_namespace, &to.namespace).iter().any(|id| {
            let Some(grant) = object!(cx, ReferenceGrant, id) else { return false };
            let Some(spot) = Spot::usable(Kind::ReferenceGrant, &grant, &["from", "to"]) else { return false };
            let mut sources = spot.sound_items("from", &grant.spec.from);
            let mut targets = spot.sound_items("to", &grant.spec.to);
            sources.any(|(_, it)| is(from, &it.group, &it.kind) && it.namespace == from.namespace)
                && targets
                    .any(|(_, it)| is(to, &it.group, &it.kind) && it.name.as_ref().is_none_or(|name| *name == to.name))
        })
}
