//! Keeps the key sets of token issuers fresh.

mod fetch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lateen_identity::KeySet;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub use crate::http::HttpError;
pub(crate) use fetch::read_file;
pub use fetch::{FetchError, fetch};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Anyone can present a token with an unknown key, which must not turn into a flood of fetches.
const EARLY_REFRESH_GAP: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeySource {
    /// The URL of a key set.
    Uri(String),
    /// An issuer, whose OpenID configuration gives that URL.
    Discovery(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Want {
    pub source: KeySource,
    pub timeout: Duration,
}

impl Want {
    /// With Istio's default timeout.
    pub fn new(source: KeySource) -> Self {
        Self { source, timeout: Duration::from_secs(5) }
    }
}

#[derive(Clone, Debug)]
pub struct FetchOptions {
    pub refresh: Duration,
    pub allow_loopback: bool,
    /// Takes the place of the system's roots.
    pub roots_file: Option<PathBuf>,
}

type Deliver = dyn Fn(&Want, KeySet) + Send + Sync;

/// Follows a changing set of wants, until it is dropped.
pub struct KeyFetcher {
    runtime: Handle,
    options: FetchOptions,
    deliver: Arc<Deliver>,
    /// One task each, which ends when its set is dropped.
    followed: BTreeMap<Want, JoinSet<()>>,
}

impl KeyFetcher {
    /// Call it within a runtime. `deliver` runs there, with a want's first keys and with each change to them.
    ///
    /// It must not block. It may run once more for a want that has just been withdrawn.
    pub fn new(options: FetchOptions, deliver: impl Fn(&Want, KeySet) + Send + Sync + 'static) -> Self {
        Self { runtime: Handle::current(), options, deliver: Arc::new(deliver), followed: BTreeMap::new() }
    }

    /// Replaces the wants. Those that stay are not fetched again. It needs no runtime, and does not wait.
    pub fn set_wants(&mut self, wants: impl IntoIterator<Item = Want>) {
        let wants: BTreeSet<_> = wants.into_iter().collect();
        self.followed.retain(|want, _| wants.contains(want));
        for want in wants {
            self.followed.entry(want.clone()).or_insert_with(|| {
                let (origin, deliver, mut task) = (Origin::Web(want.clone()), self.deliver.clone(), JoinSet::new());
                let following = follow(origin, self.options.clone(), Arc::default(), move |keys| deliver(&want, keys));
                task.spawn_on(following, &self.runtime);
                task
            });
        }
    }
}

#[derive(Debug)]
pub(crate) enum Origin {
    Web(Want),
    /// Only an operator names one, never a resource.
    File(PathBuf),
}

/// Delivers each new key set. A failure delivers nothing, so the last good keys stay. `stale` hastens a refresh.
pub(crate) async fn follow(origin: Origin, options: FetchOptions, stale: Arc<Notify>, deliver: impl Fn(KeySet)) {
    let (mut delivered, mut retry, mut last_failure) = (None, FIRST_RETRY, None);
    loop {
        let outcome = match &origin {
            Origin::Web(want) => fetch(want, &options).await,
            Origin::File(path) => read_file(path),
        };
        match outcome {
            Ok(keys) => {
                if delivered.replace(keys.clone()).as_ref() != Some(&keys) {
                    deliver(keys);
                }
                (retry, last_failure) = (FIRST_RETRY, None);
                let pause = jittered(options.refresh);
                sleep(pause.min(EARLY_REFRESH_GAP)).await;
                let _ = timeout(pause.saturating_sub(EARLY_REFRESH_GAP), stale.notified()).await;
            }
            Err(error) => {
                if last_failure.replace(error.to_string()) != last_failure {
                    tracing::warn!(?origin, %error, has_earlier_keys = delivered.is_some(), "cannot fetch a key set");
                }
                sleep(jittered(retry.min(options.refresh))).await;
                retry = LAST_RETRY.min(retry * 2);
            }
        }
    }
}

/// Up to a fifth shorter, so that replicas and wants drift apart.
fn jittered(duration: Duration) -> Duration {
    duration.mul_f64(1.0 - fastrand::f64() / 5.0)
}
