//! Files that other programs read at any moment.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

/// The file appears whole or not at all.
pub(crate) fn replace(path: &Path, mode: u32, mut content: impl Read) -> Result<()> {
    let draft = path.with_added_extension("lateen-draft");
    let mut write = || {
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        io::copy(&mut content, &mut file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()?;
        // A program cannot be run while it is open for writing.
        drop(file);
        fs::rename(&draft, path)
    };
    let outcome = write().inspect_err(|_| drop(fs::remove_file(&draft)));
    outcome.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file for root alone, unless it has that content.
pub(crate) fn keep_private(path: &Path, content: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == content.as_bytes()) {
        return Ok(());
    }
    replace(path, 0o600, content.as_bytes())
}

pub(crate) struct Watch(OwnedFd);

impl Watch {
    pub(crate) fn new(folders: [&Path; 2]) -> Result<Self> {
        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).context("cannot watch files")?;
        let changes = WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
        for folder in folders {
            inotify::add_watch(&watch, folder, changes)
                .with_context(|| format!("cannot watch {}", folder.display()))?;
        }
        Ok(Self(watch))
    }

    /// Returns after a change, or after some seconds, since a link's target changes unseen.
    pub(crate) fn wait(&self) {
        let _ = poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&Timespec { tv_sec: 5, tv_nsec: 0 }));
        let mut events = [MaybeUninit::uninit(); 4096];
        while rustix::io::read(&self.0, &mut events).is_ok() {}
    }
}
