//! Writes resources' status: the compiler's conditions, and `Reconciled`, which counts the proxies of all replicas.
//!
//! A write is made only where the stored status differs from the wanted one, so its own echo causes no other.

mod board;
mod replicas;
mod stored;

use std::{collections::BTreeSet, time::Duration};

pub use board::Progress;
use board::{Board, Write};
use futures_util::future::join_all;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
pub(super) use replicas::Replicas;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, MissedTickBehavior},
};

use super::rewrites::Rewrites;
use crate::{
    calls::{Failure, promptly},
    object::Object,
};

const TICK: Duration = Duration::from_millis(250);
/// So there are at most 100 writes a second.
const WRITES_PER_TICK: usize = 25;

pub(super) async fn run(
    client: Client,
    mut replicas: Replicas,
    mut progress: mpsc::UnboundedReceiver<Progress>,
    leads_all: watch::Receiver<bool>,
    leads_revision: watch::Receiver<bool>,
) {
    let (mut board, mut rewrites, mut unwritable) = (Board::default(), Rewrites::new(), BTreeSet::new());
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let now = Instant::now();
        std::iter::from_fn(|| progress.try_recv().ok()).for_each(|progress| board.take(progress, now));
        replicas.publish(board.report(), now).await;
        board.lead(*leads_all.borrow(), *leads_revision.borrow());
        let Some(others) = replicas.others() else { continue };
        rewrites.forget_old(now);
        let mut writes = board.due(&others, WRITES_PER_TICK, now);
        writes.retain(|write| !unwritable.contains(&write.id.kind) && rewrites.allows(&write.id, &write.content));
        let outcomes = join_all(writes.iter().map(|write| send(&client, write))).await;
        for (Write { id, content, of, .. }, outcome) in writes.into_iter().zip(outcomes) {
            match outcome {
                // The resource is gone, or its CRD has no status.
                Err(Failure::Refused { code: 404, .. }) => {}
                Err(Failure::Refused { code: 403, .. }) => {
                    if unwritable.insert(id.kind) {
                        let name = of.full_name();
                        tracing::error!(
                            "no status is written to {name}: the control plane needs `patch` on its `status`"
                        );
                    }
                }
                outcome => {
                    if rewrites.conclude(id.clone(), content, outcome) {
                        board.retry(id);
                    }
                }
            }
        }
    }
}

async fn send(client: &Client, Write { id, of, patch, .. }: &Write) -> Result<(), Failure> {
    let api = match id.kind.is_namespaced() {
        true => Api::<Object>::namespaced_with(client.clone(), &id.namespace, of),
        false => Api::all_with(client.clone(), of),
    };
    let manager = PatchParams { field_manager: Some("lateen".into()), ..PatchParams::default() };
    promptly(api.patch_status(&id.name, &manager, &Patch::Merge(patch))).await.map(drop)
}
