//! Decides a connection or a request against the model, as Envoy would under the configuration that spells it.

mod arrival;
mod request;
mod rewrite;
mod router;
mod shelves;
#[cfg(test)]
mod tests;
mod texts;

pub use arrival::{Announced, Arrival, Opening};
pub use request::{Claims, Request, query_parameter, without_port};
pub use router::Router;
