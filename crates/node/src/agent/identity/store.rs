//! The current identity, and how far it has got to those who use it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

use super::{Certificate, Roots};
use crate::agent::Settings;

pub(crate) struct Identity {
    /// Counts from 1.
    pub(crate) generation: u64,
    pub(crate) certificate: Arc<Certificate>,
    pub(crate) roots: Roots,
}

impl Identity {
    /// The mesh's roots, and those that the ProxyConfig adds.
    pub(crate) fn roots_pem(&self, settings: &Settings) -> String {
        settings.extra_roots.as_ref().map_or_else(|| self.roots.to_pem(), |extra| self.roots.union(extra).to_pem())
    }
}

#[derive(Default)]
pub(crate) struct Store {
    current: watch::Sender<Option<Arc<Identity>>>,
    pub(super) bundle: watch::Sender<Option<Roots>>,
    first_roots: OnceLock<Roots>,
    /// The generation that each holder has in use.
    held: watch::Sender<BTreeMap<u64, u64>>,
    next_holder: AtomicU64,
    is_exported: AtomicBool,
}

impl Store {
    pub(crate) fn current(&self) -> Option<Arc<Identity>> {
        self.current.borrow().clone()
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Option<Arc<Identity>>> {
        self.current.subscribe()
    }

    /// Roots that are known to have been the mesh's own.
    pub(crate) fn first_roots(&self) -> Option<&Roots> {
        self.first_roots.get()
    }

    pub(super) fn publish(&self, certificate: Arc<Certificate>, roots: Roots) {
        self.first_roots.get_or_init(|| roots.clone());
        self.current.send_if_modified(|current| {
            let is_news = current.as_ref().is_none_or(|old| old.certificate != certificate || old.roots != roots);
            if is_news {
                let generation = current.as_ref().map_or(1, |old| old.generation + 1);
                *current = Some(Arc::new(Identity { generation, certificate, roots }));
            }
            is_news
        });
    }

    /// Whether the certificate files have been written.
    pub(crate) fn is_exported(&self) -> bool {
        self.is_exported.load(Ordering::Relaxed)
    }

    pub(super) fn mark_exported(&self) {
        self.is_exported.store(true, Ordering::Relaxed);
    }

    /// Starts to move to a trust bundle.
    pub(crate) fn adopt(&self, bundle: Roots) {
        self.bundle.send_replace(Some(bundle));
    }

    /// Resolves when every holder uses these roots, and a certificate from the first of them.
    pub(crate) async fn handed_over(&self, bundle: &Roots) {
        let signer = bundle.first();
        let complies = |identity: &Identity| identity.roots == *bundle && identity.certificate.chains_to(&signer);
        let mut changes = self.changes();
        let reached = changes.wait_for(|current| current.as_deref().is_some_and(complies)).await;
        // Neither wait can fail, since `self` has the senders.
        let generation = reached.ok().and_then(|current| Some(current.as_ref()?.generation)).unwrap_or(u64::MAX);
        let _ = self.held.subscribe().wait_for(|held| held.values().all(|held| *held >= generation)).await;
    }

    pub(crate) fn holder(&self) -> Holder {
        let holder = Holder { id: self.next_holder.fetch_add(1, Ordering::Relaxed), held: self.held.clone() };
        holder.uses(0);
        holder
    }
}

/// Something that passes the identity on. A hand-over waits for it, until it is dropped.
pub(crate) struct Holder {
    id: u64,
    held: watch::Sender<BTreeMap<u64, u64>>,
}

impl Holder {
    pub(crate) fn uses(&self, generation: u64) {
        self.held.send_if_modified(|held| held.insert(self.id, generation) != Some(generation));
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.held.send_if_modified(|held| held.remove(&self.id).is_some());
    }
}
