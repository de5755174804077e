//! Linux: namespaces, capabilities, and the programs that configure a network.
//!
//! All namespaces but the user's belong to a thread, and a new thread or process starts in those of its maker. So
//! the mesh's main thread moves to the router's, a few threads stay on the host, and a short-lived one visits a pod's.

mod init;
mod namespaces;
mod privileges;
mod sandbox;
mod signals;
mod tools;

pub(crate) use init::init;
pub(crate) use namespaces::{SCRATCH, isolate, join, replace_file, set_kernel_option, use_resolver};
pub(crate) use privileges::Privileges;
pub(crate) use sandbox::{Sandbox, on_new_thread};
pub(crate) use signals::{StopSignals, ended, is_in_foreground, send, send_to_group};
pub(crate) use tools::{Tools, find_program};

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

/// As a shell gives it.
pub(crate) fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
