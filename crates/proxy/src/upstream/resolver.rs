//! Looks up names with the system's resolver, one query for however many callers.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use lateen_model::{Families, Host};

use crate::lock;

/// Callers can choose the names, so those not in use are forgotten beyond this many.
const MAX_NAMES: usize = 1024;
const FAILURE_PAUSE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Resolver(Mutex<BTreeMap<Host, Arc<tokio::sync::Mutex<Answer>>>>);

#[derive(Default)]
struct Answer {
    addresses: Vec<IpAddr>,
    asked_at: Option<Instant>,
}

impl Resolver {
    /// While the name cannot be resolved, its last addresses stay.
    pub(crate) async fn resolve(&self, host: &Host, families: Families, max_age: Duration) -> Vec<IpAddr> {
        let answer = {
            let mut answers = lock(&self.0);
            if answers.len() >= MAX_NAMES {
                answers.retain(|_, answer| Arc::strong_count(answer) > 1);
            }
            answers.entry(host.clone()).or_default().clone()
        };
        let mut answer = answer.lock().await;
        let max_age = if answer.addresses.is_empty() { FAILURE_PAUSE } else { max_age };
        if answer.asked_at.is_none_or(|moment| moment.elapsed() >= max_age) {
            let found = tokio::time::timeout(TIMEOUT, tokio::net::lookup_host((host.as_str(), 0))).await;
            match found.unwrap_or_else(|late| Err(late.into())) {
                Ok(found) => answer.addresses = found.map(|address| address.ip()).collect(),
                Err(error) => tracing::debug!(%error, "cannot resolve {host}"),
            }
            answer.asked_at = Some(Instant::now());
        }
        answer.addresses.iter().copied().filter(|ip| families.reach(*ip)).collect()
    }
}
