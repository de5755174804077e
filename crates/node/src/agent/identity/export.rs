//! The identity as files, for gRPC applications and for the agent's own next start.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::{CHAIN_FILE, Holder, Identity, KEY_FILE, ROOTS_FILE};
use crate::agent::files::{self, PRIVATE, PUBLIC};
use crate::agent::{Agent, proxyless};

const RETRY: Duration = Duration::from_secs(1);
/// A reader's interval starts anew only after it has read the files.
const READING_TIME: Duration = Duration::from_millis(250);

pub(crate) async fn export(agent: Arc<Agent>, folder: PathBuf, holder: Holder) {
    let settings = &agent.settings;
    let has_reader = settings.proxyless_bootstrap.is_some();
    let until_read = if has_reader { proxyless::refresh_interval(settings) + READING_TIME } else { Duration::ZERO };
    let key_mode = if settings.certificates.shares_key { PUBLIC } else { PRIVATE };
    let mut changes = agent.store.changes();
    changes.mark_changed();
    let mut unread = JoinSet::new();
    loop {
        tokio::select! {
            Some(Ok(generation)) = unread.join_next() => holder.uses(generation),
            Ok(()) = changes.changed() => {
                let Some(identity) = changes.borrow_and_update().clone() else { continue };
                let (generation, roots) = (identity.generation, identity.roots_pem(settings));
                if let Err(error) = write(folder.clone(), identity, roots, key_mode).await {
                    tracing::error!(%error, "cannot write the certificates to {}", folder.display());
                    tokio::time::sleep(RETRY).await;
                    changes.mark_changed();
                    continue;
                }
                agent.store.mark_exported();
                unread.spawn(async move {
                    tokio::time::sleep(until_read).await;
                    generation
                });
            }
        }
    }
}

async fn write(folder: PathBuf, identity: Arc<Identity>, roots: String, key_mode: u32) -> io::Result<()> {
    let write = move || {
        let (chain, key) = (&identity.certificate.chain_pem, &identity.certificate.key_pem);
        let contents = [(KEY_FILE, &key[..], key_mode), (CHAIN_FILE, chain, PUBLIC), (ROOTS_FILE, &roots, PUBLIC)];
        files::replace_together(&folder, &contents)
    };
    tokio::task::spawn_blocking(write).await?
}
