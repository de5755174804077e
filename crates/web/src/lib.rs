//! Small HTTP/1.1 servers and calls, for ports that carry no mesh traffic.

mod client;
mod server;

pub use client::{Refusal, call, fetch, open};
pub use server::{JSON, Response, TEXT, accept, converse, names_this_machine, response};
