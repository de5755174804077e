//! The CA, the key fetcher and rotation, against servers in this process.
#![allow(clippy::unwrap_used)]

mod agent;
mod control;
mod fetching;
mod issuer;
mod issuing;
mod rotating;
mod web;

use std::time::Duration;

/// Reads flags as the command line would.
fn parse<T: clap::Args>(flags: &[&str]) -> T {
    let command = T::augment_args(clap::Command::new("lateen").no_binary_name(true));
    T::from_arg_matches(&command.try_get_matches_from(flags).unwrap()).unwrap()
}

async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    assert!(tokio::time::timeout(Duration::from_secs(60), waiting).await.is_ok(), "never: {what}");
}
