//! Key pairs and roots, from wherever the model says they are.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use lateen_model::{Credential, KeyPair, Roots, Stored, native::Name};
use rustls::{
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, TrustAnchor, pem::PemObject},
    sign::CertifiedKey,
};
use smol_str::ToSmolStr;
use webpki::{CertRevocationList, OwnedCertRevocationList};

use crate::{Shared, config::Config, lock};

/// The workload's own certificate, and the mesh's roots.
pub struct Identity {
    key: Arc<CertifiedKey>,
    pub(crate) roots: Arc<Anchors>,
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8], roots: &[u8]) -> io::Result<Self> {
        Ok(Self { key: key_pair(chain, key)?, roots: Anchors::parse(roots, None)? })
    }
}

#[derive(Debug)]
pub(crate) struct Anchors {
    pub(crate) certificates: Vec<CertificateDer<'static>>,
    pub(super) roots: Vec<TrustAnchor<'static>>,
    pub(super) revocations: Vec<CertRevocationList<'static>>,
}

impl Anchors {
    fn parse(roots: &[u8], revocations: Option<&[u8]>) -> io::Result<Arc<Self>> {
        let certificates: Vec<CertificateDer> = sections(roots)?;
        let usable =
            certificates.iter().filter_map(|root| Some(webpki::anchor_from_trusted_cert(root).ok()?.to_owned()));
        let revocations = revocations.map(revocation_lists).transpose()?.unwrap_or_default();
        Ok(Arc::new(Self { roots: usable.collect(), certificates, revocations }))
    }
}

fn sections<T: PemObject>(pem: &[u8]) -> io::Result<Vec<T>> {
    let found: Vec<_> = T::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(io::Error::other)?;
    if found.is_empty() { Err(io::Error::other("the PEM text lacks what it should hold")) } else { Ok(found) }
}

fn key_pair(chain: &[u8], key: &[u8]) -> io::Result<Arc<CertifiedKey>> {
    let key = PrivateKeyDer::from_pem_slice(key).map_err(io::Error::other)?;
    let key = aws_lc_rs::sign::any_supported_type(&key).map_err(io::Error::other)?;
    let pair = CertifiedKey::new(sections(chain)?, key);
    match pair.keys_match() {
        Err(error @ rustls::Error::InconsistentKeys(_)) => Err(io::Error::other(error)),
        _ => Ok(Arc::new(pair)),
    }
}

#[derive(Clone)]
pub(crate) enum Loaded {
    KeyPair(Arc<CertifiedKey>),
    Roots(Arc<Anchors>),
}

impl Loaded {
    pub(crate) fn new(credential: &Credential) -> io::Result<Self> {
        match credential {
            Credential::KeyPair { chain, key } => key_pair(chain, &key.0).map(Self::KeyPair),
            Credential::Roots { certificates, revocation_list } => {
                Anchors::parse(certificates, revocation_list.as_deref()).map(Self::Roots)
            }
        }
    }
}

/// What tells that a file has changed: its inode, size and time.
type Stamp = (u64, u64, i64, i64);
type Stamped = (Vec<Stamp>, Loaded);

/// Files beside the proxy, read again when they change.
#[derive(Default)]
pub(crate) struct Files(Mutex<BTreeMap<Vec<PathBuf>, Stamped>>);

impl Files {
    /// While the files cannot be used, as between the writes of a key and its certificate, the last good ones are.
    fn load(&self, paths: Vec<PathBuf>, parse: impl Fn(&[Vec<u8>]) -> io::Result<Loaded>) -> io::Result<Loaded> {
        let stamp = |path| fs::metadata(path).map(|it| (it.ino(), it.size(), it.mtime(), it.mtime_nsec()));
        let stamps: Vec<_> = paths.iter().flat_map(stamp).collect();
        let mut known = lock(&self.0);
        let last = known.get(&paths).cloned();
        if let Some((_, loaded)) = last.as_ref().filter(|(seen, _)| *seen == stamps) {
            return Ok(loaded.clone());
        }
        let fresh = paths.iter().map(fs::read).collect::<io::Result<Vec<_>>>().and_then(|contents| parse(&contents));
        let fresh = fresh.map_err(|error| io::Error::other(format!("cannot use {paths:?}: {error}")));
        let loaded = fresh.or_else(|error| {
            tracing::warn!("{error}");
            last.map(|(_, loaded)| loaded).ok_or(error)
        })?;
        known.insert(paths, (stamps, loaded.clone()));
        Ok(loaded)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) config: &'a Config,
}

/// Where a handshake finds what its settings name.
pub(crate) trait Keyring: Copy {
    fn key_pair(self, wanted: &KeyPair) -> io::Result<Arc<CertifiedKey>>;
    fn roots(self, wanted: &Roots) -> io::Result<Arc<Anchors>>;
    /// A list of revoked certificates, with no roots.
    fn revocations(self, path: &str) -> io::Result<Arc<Anchors>>;
}

/// It has only the mesh's.
impl Keyring for &Identity {
    fn key_pair(self, wanted: &KeyPair) -> io::Result<Arc<CertifiedKey>> {
        (*wanted == KeyPair::Mesh).then(|| self.key.clone()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn roots(self, wanted: &Roots) -> io::Result<Arc<Anchors>> {
        (*wanted == Roots::Mesh).then(|| self.roots.clone()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn revocations(self, _: &str) -> io::Result<Arc<Anchors>> {
        Err(io::ErrorKind::NotFound.into())
    }
}

/// As the configuration is when each is asked for.
impl Keyring for &Shared {
    fn key_pair(self, wanted: &KeyPair) -> io::Result<Arc<CertifiedKey>> {
        Sources { shared: self, config: &self.config() }.key_pair(wanted)
    }

    fn roots(self, wanted: &Roots) -> io::Result<Arc<Anchors>> {
        Sources { shared: self, config: &self.config() }.roots(wanted)
    }

    fn revocations(self, path: &str) -> io::Result<Arc<Anchors>> {
        Sources { shared: self, config: &self.config() }.revocations(path)
    }
}

impl Keyring for Sources<'_> {
    fn key_pair(self, wanted: &KeyPair) -> io::Result<Arc<CertifiedKey>> {
        let loaded = match wanted {
            KeyPair::Mesh => return Ok(self.identity()?.key.clone()),
            KeyPair::Stored(stored) => self.stored(stored)?,
            KeyPair::Files { chain, key } => {
                let parse = |files: &[Vec<u8>]| key_pair(&files[0], &files[1]).map(Loaded::KeyPair);
                self.shared.files.load(vec![chain.as_str().into(), key.as_str().into()], parse)?
            }
        };
        match loaded {
            Loaded::KeyPair(key) => Ok(key),
            Loaded::Roots(_) => Err(io::Error::other("the credential has no key")),
        }
    }

    fn roots(self, wanted: &Roots) -> io::Result<Arc<Anchors>> {
        let from_file = |path: &Path| {
            self.shared.files.load(vec![path.into()], |files| Anchors::parse(&files[0], None).map(Loaded::Roots))
        };
        match wanted {
            Roots::Mesh => Ok(self.identity()?.roots.clone()),
            Roots::System => from_file(&self.shared.options.system_roots)?.into_anchors(),
            Roots::File(path) => from_file(path.as_ref())?.into_anchors(),
            Roots::Stored(stored) => self.stored(stored)?.into_anchors(),
        }
    }

    fn revocations(self, path: &str) -> io::Result<Arc<Anchors>> {
        let parse = |files: &[Vec<u8>]| {
            let revocations = revocation_lists(&files[0])?;
            Ok(Loaded::Roots(Arc::new(Anchors { certificates: Vec::new(), roots: Vec::new(), revocations })))
        };
        // Twice, to tell it from the same file read for its roots.
        self.shared.files.load(vec![path.into(), path.into()], parse)?.into_anchors()
    }
}

impl Sources<'_> {
    fn identity(&self) -> io::Result<&Identity> {
        self.config.identity.as_deref().ok_or_else(|| io::Error::other("the workload has no certificate yet"))
    }

    fn stored(self, stored: &Stored) -> io::Result<Loaded> {
        let found = self.config.credentials.get(&Name::Credential(stored).to_smolstr()).cloned();
        found.ok_or_else(|| io::Error::other(format!("the secret {}/{} is missing", stored.namespace, stored.name)))
    }
}

impl Loaded {
    fn into_anchors(self) -> io::Result<Arc<Anchors>> {
        match self {
            Self::Roots(anchors) => Ok(anchors),
            Self::KeyPair(_) => Err(io::Error::other("the credential has no roots")),
        }
    }
}

fn revocation_lists(pem: &[u8]) -> io::Result<Vec<CertRevocationList<'static>>> {
    let lists: Vec<CertificateRevocationListDer> = sections(pem)?;
    lists.iter().map(|list| OwnedCertRevocationList::from_der(list).map(Into::into).map_err(io::Error::other)).collect()
}
