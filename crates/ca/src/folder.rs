//! Writing a CA's folder, so that a crash at any point leaves it usable.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use lateen_identity::Material;

use crate::Error;

/// Present while a first root is being written. Nothing has been signed by what lies beside it.
const UNFINISHED: &str = ".unfinished";

/// A file's name and its next content.
pub(crate) type Change = (&'static str, String);

pub(crate) fn read_or_create(folder: &Path, trust_domain: &str) -> Result<Material, Error> {
    if needs_a_root(folder) {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unwritable(folder))?;
        // Replicas that share the folder must end up with one root.
        let lock = File::open(folder).map_err(unwritable(folder))?;
        lock.lock().map_err(unwritable(folder))?;
        if needs_a_root(folder) {
            create(folder, Material::generate(trust_domain)?)?;
            tracing::info!(folder = %folder.display(), "created a self-signed root");
        }
    }
    Ok(Material::read(folder)?)
}

fn needs_a_root(folder: &Path) -> bool {
    let is_empty = match fs::read_dir(folder) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == "lost+found")),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    };
    is_empty || folder.join(UNFINISHED).exists()
}

fn create(folder: &Path, Material { certificate, key, roots, chain }: Material) -> Result<(), Error> {
    File::create(folder.join(UNFINISHED)).and_then(|_| sync(folder)).map_err(unwritable(folder))?;
    let files = [
        (Material::KEY, key),
        (Material::CERTIFICATE, certificate),
        (Material::CHAIN, chain),
        (Material::ROOTS, roots),
    ];
    files.iter().try_for_each(|(name, text)| write(folder, name, text))?;
    remove(folder, UNFINISHED)
}

/// Changes that turn `from` into `to`, such that the folder loads after each one.
///
/// If the signers differ, the roots of `to` must cover both.
pub(crate) fn changes(from: &Material, to: &Material) -> Vec<Change> {
    let mut changes = vec![(Material::ROOTS, to.roots.clone())];
    if from.certificate != to.certificate {
        changes.extend([
            (Material::KEY, format!("{}\n{}", from.key, to.key)),
            (Material::CHAIN, format!("{}\n{}", from.chain, to.chain)),
            (Material::CERTIFICATE, to.certificate.clone()),
        ]);
    }
    changes.extend([(Material::CHAIN, to.chain.clone()), (Material::KEY, to.key.clone())]);
    changes
}

/// Replaces a file at once and durably. Only certificates are readable by others.
pub(crate) fn write(folder: &Path, name: &str, text: &str) -> Result<(), Error> {
    let (path, draft) = (folder.join(name), folder.join(format!(".{name}.draft")));
    let is_public = [Material::CERTIFICATE, Material::ROOTS, Material::CHAIN].contains(&name);
    let attempt = || {
        // A draft left by a crash is not reused: it would keep its mode.
        let _ = fs::remove_file(&draft);
        let mode = if is_public { 0o644 } else { 0o600 };
        let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&draft)?;
        // The control plane must still read its key after the superuser has replaced it. Others may not do this.
        if let Ok(old) = fs::metadata(&path) {
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, &path)?;
        sync(folder)
    };
    attempt().map_err(unwritable(&path))
}

pub(crate) fn remove(folder: &Path, name: &str) -> Result<(), Error> {
    let path = folder.join(name);
    fs::remove_file(&path).and_then(|()| sync(folder)).map_err(unwritable(&path))
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub(crate) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Unwritable { path: path.into(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_is_created_once_with_a_private_key() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("ca");
        let [first, second] = std::thread::scope(|scope| {
            [(); 2].map(|()| scope.spawn(|| read_or_create(&folder, "mesh").unwrap())).map(|each| each.join().unwrap())
        });
        assert_eq!(first, second);
        assert_eq!(fs::metadata(folder.join(Material::KEY)).unwrap().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
    }

    #[test]
    fn a_partial_folder_is_replaced_only_if_its_creation_was_cut_short() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), Material::KEY, "precious").unwrap();
        assert!(read_or_create(folder.path(), "mesh").unwrap_err().to_string().contains("ca-cert.pem"));
        File::create(folder.path().join(UNFINISHED)).unwrap();
        assert!(read_or_create(folder.path(), "mesh").unwrap().key.contains("PRIVATE KEY"));
    }
}
