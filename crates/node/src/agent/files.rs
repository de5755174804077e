//! Writing files that another process may be reading.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};

pub(super) const PUBLIC: u32 = 0o644;
pub(super) const PRIVATE: u32 = 0o600;
/// The link to the current version of a set of files.
const CURRENT: &str = "..data";

pub(super) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// `None` if there is no such file.
pub(super) fn read_optional(path: &Path) -> Result<Option<String>> {
    if path.exists() { read(path).map(Some) } else { Ok(None) }
}

/// A reader sees the old content or the new.
pub(super) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let created = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = created.and_then(|()| swap_in(path, |draft| create(draft, content, PUBLIC)));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces files in one step, as the kubelet does, so that a crash never leaves a key beside another's certificate.
pub(super) fn replace_together(folder: &Path, files: &[(&str, &str, u32)]) -> io::Result<()> {
    // The previous version stays, for a reader that has just followed the link.
    let current = fs::read_link(folder.join(CURRENT)).unwrap_or_default();
    let version = if current == Path::new("..a") { "..b" } else { "..a" };
    fs::create_dir_all(folder.join(version))?;
    for (name, content, mode) in files {
        swap_in(&folder.join(version).join(name), |draft| create(draft, content.as_bytes(), *mode))?;
    }
    swap_in(&folder.join(CURRENT), |draft| symlink(version, draft))?;
    files
        .iter()
        .try_for_each(|(name, ..)| swap_in(&folder.join(name), |draft| symlink(Path::new(CURRENT).join(name), draft)))
}

fn swap_in(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    // Left by a crash, if it is there.
    let _ = fs::remove_file(&draft);
    make(&draft)?;
    fs::rename(draft, path)
}

fn create(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(content)?;
    file.sync_all()
}
