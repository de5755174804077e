//! Running a test in a network namespace of its own, which has no way out.

use std::process::Command;
use std::{env, thread};

const MARKER: &str = "LATEEN_TEST_ISOLATED";

/// Runs the calling test again in new namespaces, and `body` there. Every process that it starts ends with it.
pub(crate) fn isolated(body: impl FnOnce()) {
    if env::var_os(MARKER).is_some() {
        shell("ip link set lo up");
        return body();
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    if !rustix::process::geteuid().is_root() {
        unshare.args(["--map-root-user", "--map-auto"]);
    }
    unshare.arg(env::current_exe().unwrap()).args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    let output = unshare.env(MARKER, "1").output().expect("cannot run unshare");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

pub(crate) fn shell(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
