//! Spells the model as the configuration of Envoy, gRPC, node proxies and the native proxy. It decides nothing, and never sees a
//! resource.
//!
//! Each cluster, virtual host and filter chain is encoded once, by a derivation keyed on its content. Pages and tables
//! are lists of those, so proxies share the bytes of whatever they have in common.

mod ambient;
mod envoy;
mod grpc;
mod names;
mod native;
mod paging;
mod wire;

pub use envoy::telemetry::meters;
use lateen_compile::{Cx, Role};
use lateen_model::Text;
use lateen_xds::{ResourceType, View};

/// The type whose subscribed names decide what a proxy of this role is sent, if there is one.
pub fn on_demand(role: Role, native: bool) -> Option<ResourceType> {
    match role {
        Role::Grpc => Some(ResourceType::Listener),
        Role::Node => None,
        _ => native.then_some(ResourceType::Model),
    }
}

/// Everything that the proxy which `cx` is about may have. `demanded` are its names of the [`on_demand`] type.
pub fn view(cx: &Cx, role: Role, native: bool, demanded: &[Text]) -> View {
    let view = match role {
        Role::Sidecar | Role::Gateway | Role::Waypoint if native => native::view(cx, role, demanded),
        Role::Waypoint => envoy::waypoint_view(cx),
        Role::Node => return ambient::view(cx),
        Role::Sidecar => envoy::sidecar_view(cx),
        Role::Gateway => envoy::gateway_view(cx),
        Role::Grpc => grpc::view(cx, demanded),
    };
    view.with(ResourceType::NameTable, names::table(cx))
}
