//! What each end sends first on a connection whose protocol is `istio-peer-exchange`: a mark, a length and an `Any`.

use std::{io, sync::Arc};

use bytes::Bytes;
use prost::Message;
use prost_types::{Any, Struct, value::Kind};
use tokio::io::AsyncWriteExt;

use super::{Introduction, MAX_DESCRIPTION_BYTES, METADATA, METADATA_ID, Peer, document};
use crate::{connection::HANDSHAKE_TIMEOUT, io::Pipe};

const MARK: [u8; 4] = 0x3D23_0467_u32.to_be_bytes();
const HEAD_BYTES: usize = 8;

pub(super) fn write(document: Struct, id: &str) -> Bytes {
    let fields = [(METADATA.to_string(), Kind::StructValue(document).into()), (METADATA_ID.to_string(), id.into())];
    let value = Struct { fields: fields.into() }.encode_to_vec();
    let content = Any { type_url: "type.googleapis.com/google.protobuf.Struct".into(), value }.encode_to_vec();
    [&MARK[..], &(content.len() as u32).to_be_bytes(), &content].concat().into()
}

impl Introduction {
    /// Envoy sends its own only once it has read or written something, so this end speaks first in either role.
    /// Bytes without the mark are the application's.
    pub(crate) async fn exchange(&self, pipe: &mut Pipe) -> io::Result<Option<Arc<Peer>>> {
        Box::pin(tokio::time::timeout(HANDSHAKE_TIMEOUT, self.send_and_receive(pipe))).await?
    }

    async fn send_and_receive(&self, pipe: &mut Pipe) -> io::Result<Option<Arc<Peer>>> {
        pipe.write_all(&self.preamble).await?;
        pipe.flush().await?;
        loop {
            let seen = pipe.peeked();
            if !MARK.starts_with(&seen[..seen.len().min(MARK.len())]) {
                return Ok(None);
            }
            if let Some((&[.., a, b, c, d], rest)) = seen.split_first_chunk::<HEAD_BYTES>() {
                let length = u32::from_be_bytes([a, b, c, d]) as usize;
                if length > MAX_DESCRIPTION_BYTES {
                    return Err(io::Error::other("the peer's metadata is too long"));
                }
                if let Some(content) = rest.get(..length) {
                    let peer = read(content).map(Arc::new);
                    pipe.skip(HEAD_BYTES + length);
                    return Ok(peer);
                }
            }
            if !pipe.peek().await? {
                return if pipe.peeked().is_empty() { Ok(None) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            }
        }
    }
}

fn read(content: &[u8]) -> Option<Peer> {
    let outer = Struct::decode(&*Any::decode(content).ok()?.value).ok()?;
    document::inner(&outer, METADATA.as_str()).map(document::read)
}
