//! Space to read into, which belongs to the thread so that a connection needs none of its own.

use std::{
    cell::RefCell,
    io,
    pin::pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};

const SIZE: usize = 256 * 1024;

thread_local! {
    /// Several, since reading from TLS reads from the socket under it.
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// What one read yields, in a buffer of at most four times its size.
pub(super) fn poll_chunk(source: &mut (impl AsyncRead + Unpin), cx: &mut Context) -> Poll<io::Result<Bytes>> {
    let mut space = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(SIZE));
    let outcome = pin!(source.read_buf(&mut space)).poll(cx);
    if space.len() >= SIZE / 4 {
        return Poll::Ready(Ok(space.into()));
    }
    let outcome = outcome.map_ok(|_| Bytes::copy_from_slice(&space));
    space.clear();
    SPARE.with_borrow_mut(|spare| spare.push(space));
    outcome
}
