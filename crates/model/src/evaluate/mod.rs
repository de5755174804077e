//! Decides a connection or a request against the model, as Envoy would under the configuration that spells it.

mod arrival;
mod request;
mod rewrite;
mod router;
mod shares;
mod shelves;
#[cfg(test)]
mod tests;
mod texts;

pub use arrival::{Announced, Arrival, Opening};
pub use request::{Claims, Request, cookie, joined, query_parameter, without_port};
pub use router::Router;
pub use shares::{Callers, Weighted, shares};
