//! Requests of both variants, read in place: they can list thousands of names, and most are known already.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::grpc::{Code, Status};
use crate::resource::{ResourceType, Variant};

pub(crate) const MAX_REQUEST_BYTES: usize = 32 << 20;
/// Per type and stream.
pub(super) const MAX_NAMES: usize = 200_000;
const MAX_NAME_BYTES: usize = 2048;
/// Envoy's, with its list of extensions, has some 50 KB.
const MAX_NODE_BYTES: usize = 1 << 20;
const MAX_REJECTION_BYTES: usize = 8192;

#[derive(Default)]
pub(crate) struct Request<'a> {
    /// `None` for a type that is not served.
    pub(crate) kind: Option<ResourceType>,
    pub(crate) type_url: &'a str,
    pub(crate) node: Option<&'a [u8]>,
    /// Delta: the names to add. State of the world: all names.
    pub(crate) subscribe: Vec<&'a str>,
    pub(super) unsubscribe: Vec<&'a str>,
    /// Delta: the names and versions that the client has from an earlier stream.
    pub(super) held: Vec<(&'a str, &'a str)>,
    /// State of the world: the version that the client last accepted.
    pub(super) version: &'a str,
    pub(crate) nonce: &'a str,
    pub(crate) rejection: Option<String>,
}

impl<'a> Request<'a> {
    pub(crate) fn parse(variant: Variant, mut bytes: &'a [u8]) -> Result<Self, Status> {
        use Variant::{Delta, StateOfTheWorld};
        let mut request = Self::default();
        while let Some((number, value)) = next_field(&mut bytes)? {
            match (variant, number) {
                (Delta, 1) | (StateOfTheWorld, 2) => request.node = Some(within(MAX_NODE_BYTES, "the node", value)?),
                (Delta, 2) | (StateOfTheWorld, 4) => request.type_url = text(value)?,
                (_, 3) => request.subscribe.push(text(value)?),
                (Delta, 4) => request.unsubscribe.push(text(value)?),
                (Delta, 5) => request.held.push(map_entry(value)?),
                (Delta, 6) | (StateOfTheWorld, 5) => request.nonce = text(value)?,
                (Delta, 7) | (StateOfTheWorld, 6) => request.rejection = Some(rejection(value)?),
                (StateOfTheWorld, 1) => request.version = text(value)?,
                _ => {}
            }
            if request.subscribe.len().max(request.unsubscribe.len()).max(request.held.len()) > MAX_NAMES {
                return Err(too_many_names());
            }
        }
        Ok(Self { kind: ResourceType::from_type_url(request.type_url), ..request })
    }

    pub(crate) fn is_debug(&self) -> bool {
        self.type_url.starts_with(crate::DEBUG_TYPE)
    }
}

pub(super) fn too_many_names() -> Status {
    Status::new(Code::ResourceExhausted, format!("a stream may name at most {MAX_NAMES} resources of a type"))
}

/// The next length-delimited field. Requests have no others that matter.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Result<Option<(u32, &'a [u8])>, Status> {
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(bytes)?;
        if wire_type == WireType::LengthDelimited {
            let value = usize::try_from(decode_varint(bytes)?).ok().and_then(|size| bytes.split_off(..size));
            let value =
                value.ok_or_else(|| Status::new(Code::InvalidArgument, "a field is longer than its message"))?;
            return Ok(Some((number, value)));
        }
        skip_field(wire_type, number, bytes, DecodeContext::default())?;
    }
    Ok(None)
}

fn within<'a>(limit: usize, what: &str, value: &'a [u8]) -> Result<&'a [u8], Status> {
    if value.len() > limit {
        return Err(Status::new(Code::ResourceExhausted, format!("{what} is over the limit of {limit} bytes")));
    }
    Ok(value)
}

fn text(value: &[u8]) -> Result<&str, Status> {
    str::from_utf8(within(MAX_NAME_BYTES, "a name", value)?)
        .map_err(|_| Status::new(Code::InvalidArgument, "a name is not UTF-8"))
}

fn map_entry(mut entry: &[u8]) -> Result<(&str, &str), Status> {
    let mut pair = ("", "");
    while let Some((number, value)) = next_field(&mut entry)? {
        match number {
            1 => pair.0 = text(value)?,
            2 => pair.1 = text(value)?,
            _ => {}
        }
    }
    Ok(pair)
}

/// The start of an `rpc.Status`'s message, in which Envoy may quote a whole resource.
fn rejection(mut status: &[u8]) -> Result<String, Status> {
    while let Some((number, value)) = next_field(&mut status)? {
        if number == 2 {
            return Ok(String::from_utf8_lossy(&value[..value.len().min(MAX_REJECTION_BYTES)]).into_owned());
        }
    }
    Ok(String::new())
}
