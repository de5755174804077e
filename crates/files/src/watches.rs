//! Inotify, in terms of the paths that we read. The kernel watches folders, by inode; a path that passes through
//! symbolic links depends on one name in each of several folders.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::ops::Bound;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// Linux follows no more for one path.
const MAX_LINKS: usize = 40;

const NAMES: WatchFlags = WatchFlags::CREATE.union(WatchFlags::DELETE).union(WatchFlags::MOVE);
const CONTENTS: WatchFlags = NAMES.union(WatchFlags::MODIFY).union(WatchFlags::CLOSE_WRITE).union(WatchFlags::ATTRIB);

/// A watched folder, and one name in it or, with none, all of them.
type Interest = (i32, Option<OsString>);

pub(crate) enum Event {
    At {
        path: Arc<Path>,
        flags: ReadFlags,
        cookie: u32,
    },
    /// Events were lost.
    Overflow,
}

pub(crate) struct Watches {
    inotify: OwnedFd,
    paths: BTreeMap<Interest, BTreeSet<Arc<Path>>>,
    interests: BTreeMap<Arc<Path>, Vec<Interest>>,
    /// Watches that lost an interest, and may have none left.
    idle: BTreeSet<i32>,
}

impl AsFd for Watches {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}

impl Watches {
    pub(crate) fn new() -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { inotify, paths: BTreeMap::new(), interests: BTreeMap::new(), idle: BTreeSet::new() })
    }

    /// Watches everything in a folder.
    pub(crate) fn folder(&mut self, path: &Path) -> io::Result<()> {
        self.add(path, None, CONTENTS, path)
    }

    /// Watches each name that resolving `path` passes through, as far as they exist, and the file that it ends at.
    pub(crate) fn route_to(&mut self, path: &Path) -> io::Result<()> {
        let mut folder = if path.is_absolute() { PathBuf::new() } else { env::current_dir()? };
        let (mut remaining, mut links) = (path.to_path_buf(), 0);
        loop {
            let mut components = remaining.components();
            let Some(component) = components.next() else { return Ok(()) };
            let mut rest = components.as_path().to_path_buf();
            match component {
                Component::Normal(name) => {
                    self.add(&folder, Some(name), NAMES, path)?;
                    let next = folder.join(name);
                    match fs::read_link(&next) {
                        Ok(target) if links < MAX_LINKS => (rest, links) = (target.join(rest), links + 1),
                        _ if next.is_dir() => folder = next,
                        _ => return self.add(&folder, Some(name), CONTENTS, path),
                    }
                }
                Component::ParentDir => _ = folder.pop(),
                Component::RootDir => folder = "/".into(),
                Component::CurDir | Component::Prefix(_) => {}
            }
            remaining = rest;
        }
    }

    fn add(&mut self, folder: &Path, name: Option<&OsStr>, flags: WatchFlags, path: &Path) -> io::Result<()> {
        let flags = flags | WatchFlags::MASK_ADD | WatchFlags::ONLYDIR | WatchFlags::EXCL_UNLINK;
        let interest = match inotify::add_watch(&self.inotify, folder, flags) {
            Ok(watch) => (watch, name.map(OsString::from)),
            // It has gone, which its parent's watch tells, or it cannot be listed, which reading it tells.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let path = Arc::<Path>::from(path);
        if self.paths.entry(interest.clone()).or_default().insert(path.clone()) {
            self.interests.entry(path).or_default().push(interest);
        }
        Ok(())
    }

    /// Drops the interests of `path` and of everything under it. Their watches stay until [`Self::release_idle`],
    /// so that no event is lost for those that are added again.
    pub(crate) fn forget(&mut self, path: &Path) {
        let from_here = self.interests.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        let under: Vec<_> = from_here.map(|(key, _)| key).take_while(|key| key.starts_with(path)).cloned().collect();
        for path in under {
            for interest in self.interests.remove(&path).unwrap_or_default() {
                let paths = self.paths.entry(interest.clone()).or_default();
                paths.remove(&path);
                if paths.is_empty() {
                    self.paths.remove(&interest);
                    self.idle.insert(interest.0);
                }
            }
        }
    }

    pub(crate) fn release_idle(&mut self) {
        for watch in std::mem::take(&mut self.idle) {
            if self.paths.range((watch, None)..).next().is_none_or(|((next, _), _)| *next != watch) {
                // This fails if the folder was deleted, which removed the watch.
                let _ = inotify::remove_watch(&self.inotify, watch);
            }
        }
    }

    /// The events that are queued now. It never waits.
    pub(crate) fn drain(&self) -> Vec<Event> {
        // Bounded, so that a storm cannot keep what has been seen from being delivered.
        const MAX_EVENTS: usize = 65_536;
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut events = Vec::new();
        while let Ok(event) = reader.next() {
            let (flags, cookie) = (event.events(), event.cookie());
            if flags.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) {
                events.push(Event::Overflow);
            } else if let Some(name) = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())) {
                let paths = |name| self.paths.get(&(event.wd(), name)).into_iter().flatten();
                let affected =
                    paths(None).map(|folder| folder.join(name).into()).chain(paths(Some(name.into())).cloned());
                events.extend(affected.map(|path| Event::At { path, flags, cookie }));
            }
            if events.len() >= MAX_EVENTS && reader.is_buffer_empty() {
                break;
            }
        }
        events
    }
}
