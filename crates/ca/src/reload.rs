//! The authority in force, and keeping it in step with its folder or Secret.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lateen_identity::{Authority, LiveAuthority, LoadError, Material};
use lateen_proto::istio::ProxyConfig;
use lateen_xds::{Chunk, Page, Resource, ResourceType, SINGLETON, Table};
use prost::Message;
use tokio::sync::watch;

/// Reading four small files is cheap, and unlike change notification it works on every kind of volume.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A CA's files where they are not in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// For messages, such as `Secret istio-system/cacerts`.
    pub place: String,
    pub material: Material,
}

impl Stored {
    pub(crate) fn authority(&self) -> Result<Authority, LoadError> {
        Authority::from_material(&self.material, self.place.as_ref())
    }
}

pub(crate) struct InForce {
    pub(crate) authority: LiveAuthority,
    pub(crate) bundle: watch::Sender<Table>,
    /// Why the folder's present content is not in force.
    pub(crate) folder_error: watch::Sender<Option<String>>,
}

impl InForce {
    pub(crate) fn new(authority: Authority) -> Arc<Self> {
        let bundle = watch::Sender::new(bundle_table(&authority));
        Arc::new(Self { authority: LiveAuthority::new(Arc::new(authority)), bundle, folder_error: Default::default() })
    }

    /// The signer changes first, since a proxy that sees a new first root asks for a certificate under it.
    fn replace(&self, authority: Authority) {
        let (table, signer) = (bundle_table(&authority), &authority.certificate().fingerprint);
        tracing::info!(%signer, roots = authority.trust_bundle().len(), "loaded the CA's changed files");
        self.authority.replace(Arc::new(authority));
        self.bundle.send_if_modified(|current| std::mem::replace(current, table) != *current);
    }

    fn note(&self, error: Option<String>) {
        let before = self.folder_error.send_replace(error.clone());
        if let Some(error) = error.filter(|error| Some(error) != before.as_ref()) {
            tracing::error!("{error}; the CA goes on with what it had");
        }
    }
}

pub(crate) fn bundle_table(authority: &Authority) -> Table {
    let ca_certificates_pem = authority.trust_bundle().iter().map(|root| root.pem.clone()).collect();
    let chunk = Chunk::new(ProxyConfig { ca_certificates_pem }.encode_to_vec(), []);
    Table::new(vec![Page::new(vec![Resource::new(ResourceType::TrustBundle, SINGLETON, vec![chunk])])])
}

pub(crate) async fn follow_stored(in_force: Arc<InForce>, mut stored: watch::Receiver<Stored>) {
    while stored.changed().await.is_ok() {
        let outcome = stored.borrow_and_update().authority();
        in_force.note(outcome.map(|authority| in_force.replace(authority)).err().map(|error| error.to_string()));
    }
}

pub(crate) async fn follow(in_force: Arc<InForce>, folder: PathBuf, mut loaded: Material) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let (folder, known) = (folder.clone(), loaded.clone());
        let read = tokio::task::spawn_blocking(move || -> Result<_, LoadError> {
            let material = Material::read(&folder)?;
            // The files are read one by one, and may have been caught between two changes.
            if material == known || material != Material::read(&folder)? {
                return Ok(None);
            }
            Ok(Some((Authority::from_material(&material, &folder)?, material)))
        });
        let Ok(outcome) = read.await else { return };
        in_force.note(outcome.as_ref().err().map(LoadError::to_string));
        if let Ok(Some((authority, material))) = outcome {
            in_force.replace(authority);
            loaded = material;
        }
    }
}
