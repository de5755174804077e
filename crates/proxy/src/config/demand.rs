//! Asking for a piece when traffic needs it, and giving it up when none has for a while.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use lateen_model::Text;
use tokio::sync::watch;

use super::{Config, Found};
use crate::{
    Shared, lock,
    record::{Reason, Trouble},
};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Demand {
    wanted: watch::Sender<BTreeSet<Text>>,
    /// When the present period of looking for use began. There is none without a control plane.
    period_start: Mutex<Option<Instant>>,
}

/// Whether a piece has been used in the present period.
#[derive(Default)]
pub(super) struct Usage(AtomicBool);

impl Usage {
    pub(super) fn note(&self) {
        if !self.0.load(Ordering::Relaxed) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    /// A piece that something beside the configuration holds is in use too.
    fn take<T>(&self, holder: &Arc<T>) -> bool {
        self.0.swap(false, Ordering::Relaxed) || Arc::strong_count(holder) > 1
    }
}

impl Demand {
    pub(crate) fn wanted(&self) -> watch::Receiver<BTreeSet<Text>> {
        self.wanted.subscribe()
    }

    pub(crate) fn set_connected(&self, is_connected: bool) {
        *lock(&self.period_start) = is_connected.then(Instant::now);
    }

    pub(crate) fn give_up_unused(&self, config: &Config, period: Duration) {
        let mut start = lock(&self.period_start);
        let Some(start) = start.as_mut().filter(|start| start.elapsed() >= period) else { return };
        *start = Instant::now();
        let is_used = |name: &Text| {
            config.gates.get(name).is_some_and(|gate| gate.usage.take(gate))
                || config.sites.get(name).is_some_and(|site| site.usage.take(site))
        };
        self.wanted.send_if_modified(|wanted| wanted.extract_if(.., |name| !is_used(name)).count() > 0);
    }
}

/// Also gives the snapshot that the piece was found in, which has everything that the piece needs.
pub(crate) async fn load<T>(
    shared: &Shared,
    find: impl Fn(&Config) -> Found<T>,
) -> Result<(Option<T>, Arc<Config>), Trouble> {
    let look = |config: Arc<Config>| match find(&config) {
        Found::Loaded(piece) => Some((Some(piece), config)),
        Found::Absent => Some((None, config)),
        Found::Listed(name) => {
            shared.demand.wanted.send_if_modified(|wanted| wanted.insert(name));
            None
        }
    };
    if let Some(found) = look(shared.config()) {
        return Ok(found);
    }
    let wait = async {
        let mut configs = shared.config.subscribe();
        loop {
            let config = configs.borrow_and_update().clone();
            if let Some(found) = look(config) {
                return found;
            }
            // A piece that was wanted and is slow to come may have been given up meanwhile, so look again in any case.
            let _ = tokio::time::timeout(PATIENCE / 10, configs.changed()).await;
        }
    };
    Box::pin(tokio::time::timeout(PATIENCE, wait)).await.map_err(|_| Reason::NotLoaded.into())
}
