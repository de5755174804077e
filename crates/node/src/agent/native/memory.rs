//! Lets go of the program's pages that only start-up needed: the command line, the settings, the first load.
//!
//! They stay in the kernel's cache, which may now reuse them. Any that is needed again is mapped again.

use std::sync::Arc;
use std::time::Duration;

use rustix::mm::{Advice, madvise};

use crate::agent::Agent;

const POLL: Duration = Duration::from_millis(250);

pub(crate) async fn release_after_start(agent: Arc<Agent>) {
    while agent.check_own_proxy().is_err() {
        tokio::time::sleep(POLL).await;
    }
    tokio::time::sleep(POLL).await;
    let (maps, program) = (std::fs::read_to_string("/proc/self/maps"), std::env::current_exe());
    if let (Ok(maps), Some(program)) = (maps, program.ok().as_ref().and_then(|path| path.to_str())) {
        let files = [program, "/libc.so.6", "/libm.so.6"];
        for (start, end) in maps.lines().flat_map(|line| files.map(|file| unwritten_range(line, file))).flatten() {
            #[expect(unsafe_code, reason = "a system call")]
            // SAFETY: nothing has written to these pages, so the file gives the same bytes again.
            let _ = unsafe { madvise(std::ptr::without_provenance_mut(start), end - start, Advice::LinuxDontNeed) };
        }
    }
    std::future::pending().await
}

/// The code, and the constants at the file's start. The loader has written to the other read-only part.
fn unwritten_range(line: &str, file: &str) -> Option<(usize, usize)> {
    let [range, access, offset] = line.strip_suffix(file)?.split(' ').take(3).collect::<Vec<_>>()[..] else {
        return None;
    };
    let (start, end) =
        range.split_once('-').filter(|_| access == "r-xp" || access == "r--p" && offset == "00000000")?;
    usize::from_str_radix(start, 16).ok().zip(usize::from_str_radix(end, 16).ok())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_was_never_written_is_released() {
        let range = |line| super::unwritten_range(line, "/bin/lateen");
        assert_eq!(range("1000-2000 r--p 00000000 fe:00 7   /bin/lateen"), Some((0x1000, 0x2000)));
        assert_eq!(range("2000-5000 r-xp 00001000 fe:00 7   /bin/lateen"), Some((0x2000, 0x5000)));
        assert_eq!(range("5000-6000 r--p 00004000 fe:00 7   /bin/lateen"), None);
        assert_eq!(range("6000-7000 rw-p 00005000 fe:00 7   /bin/lateen"), None);
        assert_eq!(range("8000-9000 r-xp 00001000 fe:00 8   /lib/libc.so.6"), None);
    }
}
