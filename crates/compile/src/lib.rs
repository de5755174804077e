//! Turns resources into the model and diagnostics. It knows nothing of Envoy, and does no I/O.
//!
//! Everything here but `grace` is a pure function of stored resources, run by [`lateen_reactive`]. A function of the
//! form `fn(&Cx, &Key) -> Value` is a derivation: call it through `cx.get` to have its result remembered and shared.
//!
//! The public derivations give only model types and opaque keys, so a back end never sees a resource. They are about
//! the [`Proxy`] that [`identify`] gives, within `cx.about`:
//!
//! | for | derivations |
//! |---|---|
//! | every proxy | [`scope`], [`service_pages`], [`slots`], [`upstream`], [`endpoints`], [`credential`], [`telemetry`] |
//! | a sidecar | [`outbound`], [`inbound`], [`built_in_upstreams`], [`virtual_host`] |
//! | a gateway | [`gateway_surface`], [`relay_slots`], [`built_in_upstreams`], [`virtual_host`] |
//! | a waypoint | [`waypoint_surface`], [`waypoint_tls`], [`workload_upstreams`], [`virtual_host`] |
//! | a node proxy | [`node_workloads`], [`node_services`], [`node_policy`], [`strict_policy`] |
//! | a native proxy | [`directory`], [`destinations`], [`host_domains`], [`locality`], [`credential_for_proxy`] |
//! | a gRPC library | [`channel`], [`server_requires_mutual_tls`] |

mod access;
mod ambient;
mod compiler;
mod credentials;
pub mod describe;
mod findings;
mod gateway;
mod grace;
pub mod inquiry;
pub mod inspect;
mod names;
mod pages;
mod policy;
mod proxy;
mod proxyless;
mod registry;
mod routing;
mod sidecar;
mod spot;
mod status;
mod store;
mod surface;
mod telemetry;
mod tls;
mod upstream;
mod visibility;

pub use access::{KeyWant, key_wants};
pub use ambient::{
    Loss, NodeEntry, NodePage, losses, node_policy, node_services, node_workloads, shares_node, strict_policy,
    tunnel_upstream, uses_tunnels, waypoint_surface, waypoint_tls, workload_upstreams,
};
pub use compiler::{Change, Compiler};
pub use credentials::{ROOTS_SUFFIX, credential, credential_for_proxy};
pub use findings::{Code, Finding, Topic, findings, has_findings};
pub use gateway::{gateway_surface, relay_slots};
pub use grace::GRACE;
pub use names::{Name, captures_dns, names};
pub use pages::{Page, shared};
pub use policy::MutualTls;
pub use proxy::{
    Account, Capture, Claims, Identity, Meters, Proxy, Refusal, Role, identify, locality, meters, own_workload,
};
pub use proxyless::{Channel, channel, server_access, server_requires_mutual_tls};
pub use routing::{HostPlan, host_domains, host_routes, virtual_host};
pub use sidecar::{
    Directory, Inbound, Scope, built_in_upstreams, directory, inbound, outbound, providers_out_of_scope, scope,
    service_pages,
};
pub use status::status;
pub use store::{Settings, is_stored, trust_domain};
pub use surface::{RouteTable, Surface};
pub use telemetry::telemetry;
pub use upstream::{Destinations, Slot, destinations, endpoints, own_deployment, slots, upstream};

pub type Cx<'g> = lateen_reactive::Context<'g, Proxy>;
pub type Engine = lateen_reactive::Engine<Proxy>;
