//! HTTP/2 by hand, since a library would not send what these tests do.

use crate::{peers::Wire, rig::Rig};

pub(crate) const DATA: u8 = 0;
pub(crate) const HEADERS: u8 = 1;
pub(crate) const PRIORITY: u8 = 2;
pub(crate) const RESET: u8 = 3;
pub(crate) const SETTINGS: u8 = 4;
pub(crate) const PING: u8 = 6;
pub(crate) const GOAWAY: u8 = 7;
pub(crate) const WINDOW_UPDATE: u8 = 8;
pub(crate) const CONTINUATION: u8 = 9;
pub(crate) const END_STREAM: u8 = 1;
pub(crate) const END_HEADERS: u8 = 4;

pub(crate) fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

pub(crate) fn string(bytes: &[u8]) -> Vec<u8> {
    let mut length = vec![bytes.len().min(127) as u8];
    if let Some(mut rest) = bytes.len().checked_sub(127) {
        while rest >= 128 {
            length.push(rest as u8 | 128);
            rest >>= 7;
        }
        length.push(rest as u8);
    }
    [&length, bytes].concat()
}

pub(crate) fn literals(fields: &[(&str, &str)]) -> Vec<u8> {
    fields
        .iter()
        .flat_map(|(name, value)| [vec![0], string(name.as_bytes()), string(value.as_bytes())].concat())
        .collect()
}

pub(crate) fn block(method: &str, fields: &[(&str, &str)]) -> Vec<u8> {
    literals(&[&[(":method", method), (":scheme", "http"), (":path", "/"), (":authority", "app")], fields].concat())
}

pub(crate) fn get(stream: u32, fields: &[(&str, &str)]) -> Vec<u8> {
    frame(HEADERS, END_HEADERS | END_STREAM, stream, &block("GET", fields))
}

pub(crate) fn connect(rig: &Rig) -> Wire {
    let mut wire = rig.connect();
    wire.send([b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), frame(SETTINGS, 0, 0, &[])].concat());
    while next(&mut wire).unwrap().0 != SETTINGS {}
    wire.send(frame(SETTINGS, 1, 0, &[]));
    wire
}

/// The kind, the stream and the payload.
pub(crate) fn next(wire: &mut Wire) -> Option<(u8, u32, Vec<u8>)> {
    let head = wire.take(9)?;
    let payload = wire.take(u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize)?;
    Some((head[3], u32::from_be_bytes(*head.last_chunk()?), payload))
}

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Ok,
    /// Another status, or a reset.
    Refused,
    ConnectionEnded,
}

pub(crate) fn outcome(wire: &mut Wire, stream: u32) -> Outcome {
    const STATUS_200: u8 = 0x88;
    loop {
        match next(wire) {
            None | Some((GOAWAY, ..)) => return Outcome::ConnectionEnded,
            Some((HEADERS, id, block)) if id == stream && block.first() == Some(&STATUS_200) => return Outcome::Ok,
            Some((HEADERS | RESET, id, _)) if id == stream => return Outcome::Refused,
            Some(_) => {}
        }
    }
}
