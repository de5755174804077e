//! All that is compared about one pod, kept while the mesh changes under it.

use lateen_api::Text;
use lateen_compile::{Cx, Role, scope, telemetry};
use lateen_model::telemetry::Telemetry;
use lateen_reactive::Hashed;
use lateen_xds::{ResourceType, Version};

use super::{
    Both, align,
    front::Front,
    outlook::{Outlook, outlook},
};
use crate::{
    DataPlane,
    world::{Running, World},
};

pub(super) struct Portrait {
    pod: Text,
    /// Of its controller, as `NAMESPACE/NAME`.
    pub(super) name: Text,
    pub(super) replicas: usize,
    /// What it proves to those that it calls.
    pub(super) identity: Option<Text>,
    pub(super) front: Front,
    pub(super) proxy: Option<Configuration>,
}

pub(super) struct Configuration {
    pub(super) role: Role,
    pub(super) data_plane: DataPlane,
    pub(super) outlook: Hashed<Outlook>,
    pub(super) telemetry: Hashed<Telemetry>,
    /// Of all that a native proxy in its place is sent without asking.
    pub(super) unasked: [Version; 2],
}

/// A pod may be on one side only.
pub(super) type Pair<'p> = Both<Option<&'p Portrait>>;

pub(super) fn pair(all: Both<&[Portrait]>) -> Vec<Pair<'_>> {
    align(all.map(|side| side.iter().map(|it| ((&it.name, &it.pod), it)))).into_values().collect()
}

impl Portrait {
    pub(super) fn all(cx: &Cx, world: &World) -> Vec<Self> {
        world.workloads.iter().map(|workload| Self::of(cx, world, workload.running(cx))).collect()
    }

    fn of(cx: &Cx, world: &World, running: Running) -> Self {
        let Running { workload, role, proxy, identity } = &running;
        cx.about(proxy.clone(), |cx| {
            let proxy = role.map(|role| {
                let view = lateen_backend::view(cx, role, true, &[]);
                Configuration {
                    role,
                    data_plane: workload.data_plane,
                    outlook: cx.get(outlook, &(cx.get(scope, &()), role)),
                    telemetry: cx.get(telemetry, &()),
                    unasked: [ResourceType::Model, ResourceType::NameTable].map(|kind| view.table(kind).version()),
                }
            });
            let (name, identity) =
                (workload.owner_name(), identity.clone().filter(|_| role.is_some() || workload.is_ambient));
            Self {
                pod: workload.id.name.clone(),
                name,
                replicas: workload.replicas(world),
                identity,
                front: Front::of(cx, &running),
                proxy,
            }
        })
    }
}
