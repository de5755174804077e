//! Moving the calling thread between namespaces, and furnishing new ones.

use std::fs;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};
use rustix::thread::{ThreadNameSpaceType as Type, UnshareFlags, move_into_thread_name_spaces, unshare_unsafe};

use crate::plan::DOMAIN;

/// Each pod has its own, as a container does. It is the one place for files that needs no folder on the host.
const SHARED_MEMORY: &str = "/dev/shm";
pub(crate) const SCRATCH: &str = "/dev/shm/.lateen";
/// Where glibc would find the host's cache of names.
const NAME_CACHE: &str = "/var/run/nscd";

pub(super) fn unshare(flags: UnshareFlags) -> io::Result<()> {
    #[expect(unsafe_code, reason = "unshare(2) has no safe wrapper")]
    // SAFETY: only `FILES` could make a descriptor invalid on another thread, and it is left out.
    Ok(unsafe { unshare_unsafe(flags - UnshareFlags::FILES) }?)
}

/// Moves to a new network, a new view of the files with an empty [`SCRATCH`], and whatever `others` adds.
pub(crate) fn isolate(others: UnshareFlags) -> Result<()> {
    unshare(UnshareFlags::NEWNET | UnshareFlags::NEWNS | others).context("cannot create namespaces")?;
    // From here on no mount reaches the host.
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .context("cannot detach from the host's mounts")?;
    for folder in [SHARED_MEMORY].into_iter().chain(Path::new(NAME_CACHE).is_dir().then_some(NAME_CACHE)) {
        mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)
            .with_context(|| format!("cannot mount a private {folder}"))?;
    }
    fs::create_dir(SCRATCH).with_context(|| format!("cannot create {SCRATCH}"))?;
    // Modules such as systemd's would ask the host, over a socket in the file system.
    if let Ok(sources) = fs::read_to_string("/etc/nsswitch.conf") {
        let others = sources.lines().filter(|line| !line.trim_start().starts_with("hosts"));
        let text: String = others.chain(["hosts: files dns"]).flat_map(|line| [line, "\n"]).collect();
        replace_file("/etc/nsswitch.conf", "nsswitch.conf", &text)?;
    }
    Ok(())
}

/// Moves to the namespaces of a pod's first process. Only a process with one thread can join its `users`.
pub(crate) fn join(init: &OwnedFd, users: bool) -> io::Result<()> {
    // Threads share their working folder unless told otherwise, and joining changes it.
    unshare(UnshareFlags::FS)?;
    let always = Type::NETWORK | Type::MOUNT | Type::PROCESS_ID | Type::HOST_NAME_AND_NIS_DOMAIN_NAME;
    Ok(move_into_thread_name_spaces(init.as_fd(), if users { always | Type::USER } else { always })?)
}

/// Makes `path` read as `text` in the thread's own view of the files. The text is kept in [`SCRATCH`] as `name`.
pub(crate) fn replace_file(path: &str, name: &str, text: &str) -> Result<()> {
    let source = Path::new(SCRATCH).join(name);
    let replace = || io::Result::Ok(fs::write(&source, text).map(|()| mount_bind(&source, path))??);
    replace().with_context(|| format!("cannot put a private file over {path}"))
}

pub(crate) fn use_resolver(server: Ipv4Addr, namespace: &str) -> Result<()> {
    let text = format!("nameserver {server}\nsearch {namespace}.svc.{DOMAIN} svc.{DOMAIN} {DOMAIN}\noptions ndots:5\n");
    replace_file("/etc/resolv.conf", &format!("resolv-{server}.conf"), &text)
}

/// Sets an option of the thread's network, such as `ipv4/ip_forward`.
pub(crate) fn set_kernel_option(name: &str, value: &str) -> Result<()> {
    let path = format!("/proc/sys/net/{name}");
    fs::write(&path, value).with_context(|| format!("cannot set {path} in a private network"))
}
