//! Pods' network namespaces.

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;

use lateen_node::capture::Namespace;

/// An open namespace, which is never the node's own.
pub(super) struct Network {
    file: File,
    pub(super) inode: u64,
}

impl Network {
    pub(super) fn new(file: File) -> Option<Self> {
        let (inode, node) = (file.metadata().ok()?.ino(), fs::metadata("/proc/self/ns/net").ok()?.ino());
        (inode != node).then_some(Self { file, inode })
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// It is valid while this is open.
    pub(super) fn rules(&self) -> Namespace {
        Namespace(Some(format!("/proc/{}/fd/{}", process::id(), self.file.as_raw_fd()).into()))
    }
}

/// The node's processes, the oldest first, each with its control groups.
pub(super) struct Processes(Vec<(u64, PathBuf, String)>);

impl Processes {
    pub(super) fn list(proc_dir: &Path) -> Self {
        let read = |folder: PathBuf| {
            folder.file_name()?.to_str()?.parse::<u32>().ok()?;
            let start = start_time(&String::from_utf8_lossy(&fs::read(folder.join("stat")).ok()?))?;
            // systemd has `_` in place of a UID's `-`.
            let groups = String::from_utf8_lossy(&fs::read(folder.join("cgroup")).ok()?).replace('_', "-");
            Some((start, folder, groups))
        };
        let mut all: Vec<_> =
            fs::read_dir(proc_dir).into_iter().flatten().flatten().filter_map(|it| read(it.path())).collect();
        all.sort();
        Self(all)
    }

    /// That of the pod's oldest process, since a later one may have made a namespace of its own.
    pub(super) fn network_of(&self, uid: &str) -> Option<Network> {
        let group = format!("pod{uid}");
        let mut members = self.0.iter().filter(|(_, _, groups)| groups.contains(&group));
        members.find_map(|(_, folder, _)| Network::new(File::open(folder.join("ns/net")).ok()?))
    }
}

/// The 22nd field. The second is the program's name, which may hold anything.
fn start_time(stat: &str) -> Option<u64> {
    stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_process_of_a_pod_gives_its_network() {
        let root = tempfile::tempdir().unwrap();
        for (pid, start, group) in
            [(5, 30, "/kubepods/poda-1/x"), (9, 20, "/kubepods-poda_1.slice/y"), (2, 10, "/podb")]
        {
            let folder = root.path().join(pid.to_string());
            fs::create_dir_all(folder.join("ns")).unwrap();
            fs::write(folder.join("stat"), format!("{pid} (a) 1) S {}{start} 0", "0 ".repeat(18))).unwrap();
            fs::write(folder.join("cgroup"), format!("0::{group}\n")).unwrap();
            fs::write(folder.join("ns/net"), "").unwrap();
        }
        let processes = Processes::list(root.path());
        assert_eq!(
            processes.network_of("a-1").unwrap().inode,
            fs::metadata(root.path().join("9/ns/net")).unwrap().ino()
        );
        assert!(processes.network_of("c").is_none());
    }
}
