//! What a sidecar sees of the mesh, and how it takes its application's traffic in and out.

mod directory;
mod hosts;
mod imports;
mod inbound;
mod outbound;
mod outside;
mod resource;
mod streams;

pub use directory::{Directory, directory};
pub(crate) use hosts::service_plan;
pub(crate) use imports::{Imports, imports};
pub use imports::{providers_out_of_scope, service_pages};
pub use inbound::{Inbound, inbound};
use lateen_api::Kind;
pub use outbound::outbound;
pub(crate) use outbound::settle_fallback;
pub use outside::built_in_upstreams;
pub use resource::{Scope, scope};
pub(crate) use resource::{Wanted, chosen, sidecar, sidecars_in};
pub(crate) use streams::Streams;

use crate::{Engine, store::Resources};

pub(crate) fn add_indexes(engine: &mut Engine) {
    engine.index::<Resources, _, _>(resource::by_namespace, |id| id.kind == Kind::Sidecar);
}
