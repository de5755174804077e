//! Getting the right to make networks, with or without root.

use std::fs;
use std::io;

use anyhow::{Error, Result, anyhow};
use rustix::process::{getegid, geteuid};
use rustix::thread::{
    CapabilitySet, UnshareFlags, capabilities, clear_ambient_capability_set, configure_capability_in_ambient_set,
    set_capabilities,
};

use super::namespaces::unshare;

const NEEDED: CapabilitySet = CapabilitySet::SYS_ADMIN.union(CapabilitySet::NET_ADMIN);
/// Settings under `/proc/sys` that forbid user namespaces: the value that does, and one that does not.
const RESTRICTIONS: [(&str, &str, &str); 3] = [
    ("kernel/apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel/unprivileged_userns_clone", "0", "1"),
    ("user/max_user_namespaces", "0", "10000"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Privileges {
    /// The process had them.
    Root,
    /// They hold only within a user namespace, in which the user has the same id as outside.
    Namespaced,
}

impl Privileges {
    /// The process must have one thread.
    pub(crate) fn acquire() -> Result<Self> {
        if geteuid().is_root() && capabilities(None)?.effective.contains(NEEDED) {
            return Ok(Self::Root);
        }
        // Read first, since a new namespace has limits of its own.
        let advice = advice();
        let explain =
            |error: io::Error| -> Error { anyhow!("cannot create a user namespace: {error}\n  = help: {advice}") };
        enter_user_namespace().map(|()| Self::Namespaced).map_err(explain)
    }

    /// Keeps the capabilities from the programs that this thread starts.
    pub(crate) fn withhold(self) -> io::Result<()> {
        if self == Self::Namespaced { Ok(clear_ambient_capability_set()?) } else { Ok(()) }
    }
}

fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    // A program that is not run by root keeps only ambient capabilities, and `ip`, `nft` and the proxies need them.
    let mut held = capabilities(None)?;
    held.inheritable = NEEDED;
    set_capabilities(None, held)?;
    NEEDED.iter().try_for_each(|capability| configure_capability_in_ambient_set(capability, true))?;
    // AppArmor lets the namespace be made, and then refuses to honour its capabilities.
    unshare(UnshareFlags::NEWUTS)
}

fn advice() -> String {
    let is_set = |name: &str, value: &str| {
        fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|text| text.trim() == value)
    };
    match RESTRICTIONS.into_iter().find(|(name, forbidding, _)| is_set(name, forbidding)) {
        Some((name, _, allowing)) => format!("run `sudo sysctl {}={allowing}`, or run as root", name.replace('/', ".")),
        None => "run as root; a container must allow namespaces, as with `--privileged`".into(),
    }
}
