//! Socket calls that no library here offers.

use std::{
    io,
    os::fd::{AsFd, AsRawFd},
};

/// Lets the socket use another machine's address. It holds for IPv6 sockets too.
pub(crate) fn make_transparent(socket: &impl AsFd) -> io::Result<()> {
    switch_on(socket, libc::IP_TRANSPARENT)
}

/// Leaves the choice of a port until the destination is known, so that one port can serve many.
pub(crate) fn defer_port_choice(socket: &impl AsFd) -> io::Result<()> {
    switch_on(socket, libc::IP_BIND_ADDRESS_NO_PORT)
}

#[expect(unsafe_code, reason = "a system call")]
fn switch_on(socket: &impl AsFd, option: libc::c_int) -> io::Result<()> {
    let on: libc::c_int = 1;
    let (descriptor, size) = (socket.as_fd().as_raw_fd(), size_of_val(&on) as libc::socklen_t);
    // SAFETY: the descriptor is open, and the pointer is to an integer of the given size.
    let outcome = unsafe { libc::setsockopt(descriptor, libc::SOL_IP, option, (&raw const on).cast(), size) };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// How many of the bytes that were written the peer's kernel has not accepted.
#[expect(unsafe_code, reason = "a system call")]
pub(crate) fn unacknowledged(socket: &impl AsFd) -> Option<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one integer.
    let outcome = unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), libc::TIOCOUTQ, &raw mut count) };
    usize::try_from(count).ok().filter(|_| outcome == 0)
}
