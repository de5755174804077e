//! gRPC's C core, under Python, C++ and Ruby, names a Unix socket's server by the socket's path, with percent
//! escapes. `h2` refuses such an `:authority`, so it is mended on the way in.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const PREFACE_BYTES: u64 = 24;
const HEADERS: u8 = 1;
/// How that library writes the header: its name in full after its length, and the value without compression.
const NAME: &[u8] = b"\x0a:authority";
/// Clients may send no larger frame, since the server does not offer to take one.
const MAX_FRAME_BYTES: usize = 16 << 10;

/// Copies a client's side of an HTTP/2 connection, until either end fails or closes.
pub(super) async fn copy_mended(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    tokio::io::copy(&mut (&mut from).take(PREFACE_BYTES), &mut to).await?;
    loop {
        let mut head = [0; 9];
        from.read_exact(&mut head).await?;
        let (size, kind) = (u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize, head[3]);
        if size > MAX_FRAME_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut payload = vec![0; size];
        from.read_exact(&mut payload).await?;
        if kind == HEADERS {
            // The length stays, and so both ends' header tables keep in step.
            authority(&mut payload).into_iter().flatten().filter(|byte| **byte == b'%').for_each(|byte| *byte = b'-');
        }
        to.write_all(&head).await?;
        to.write_all(&payload).await?;
    }
}

fn authority(headers: &mut [u8]) -> Option<&mut [u8]> {
    let start = headers.windows(NAME.len()).position(|window| window == NAME)? + NAME.len();
    // Two bytes of length reach 254. A socket's path has at most 108 bytes, and few of them are escaped.
    match &mut headers[start..] {
        [length @ ..0x7f, value @ ..] => value.get_mut(..usize::from(*length)),
        [0x7f, more @ ..0x80, value @ ..] => value.get_mut(..0x7f + usize::from(*more)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_authority_changes() {
        let connection = |separator: &str, segments: usize| {
            let path = format!("etc{separator}2F").repeat(segments);
            let length = if path.len() < 0x7f { vec![path.len() as u8] } else { vec![0x7f, path.len() as u8 - 0x7f] };
            let headers = [b"\x40", NAME, &length, path.as_bytes(), b"\x40\x01a\x01%"].concat();
            let frame = |kind, payload: &[u8]| [&[0, 0, payload.len() as u8, kind, 0, 0, 0, 0, 1], payload].concat();
            [vec![b'%'; 24], frame(HEADERS, &headers), frame(0, &[NAME, b"\x01%"].concat())].concat()
        };
        for segments in [1, 30] {
            let mut copied = Vec::new();
            copy_mended(&connection("%", segments)[..], &mut copied).await.unwrap_err();
            assert_eq!(copied, connection("-", segments));
        }
    }
}
