//! The workload's certificate and the roots that it trusts: getting them, and knowing who has them.

mod certificate;
mod export;
mod keeper;
mod request;
mod store;

pub(super) use certificate::{CHAIN_FILE, Certificate, KEY_FILE, ROOTS_FILE, Roots, provider};
pub(super) use export::export;
pub(super) use keeper::{keep, time_in_use};
pub(super) use request::{Application, KeyKind};
pub(super) use store::{Holder, Identity, Store};
