//! Shows what a mesh does. It knows nothing of what a resource means: the control plane says that, in [`report`]s.
//!
//! ```text
//! proxies' metrics ─▶ Meter ─▶ each replica's /inspect ─▶ Mesh ─▶ the web console, `lateen top`
//! ```
//!
//! Nothing here changes anything, and nothing is measured while nobody looks.

pub mod debug;
mod mesh;
pub mod report;
mod server;
pub mod traffic;

pub use mesh::{Direct, Mesh, Replicas};
pub use server::{DEFAULT_ADDRESS, serve};
