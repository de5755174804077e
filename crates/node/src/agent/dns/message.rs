//! As much of the DNS format as answering for addresses takes. What is forwarded stays as it is.

use std::net::IpAddr;

use bytes::{Buf, BufMut};

use super::names::Found;

const HEADER_BYTES: usize = 12;
const MAX_NAME_BYTES: usize = 255;
const MAX_LABEL_BYTES: usize = 63;
/// What fits in a datagram unless the client offers more.
const PLAIN_UDP_BYTES: u16 = 512;
const TTL_SECONDS: u32 = 30;

const RESPONSE: u16 = 0x8000;
const OPCODE: u16 = 0x7800;
const AUTHORITATIVE: u16 = 0x0400;
const TRUNCATED: u16 = 0x0200;
const RECURSION_DESIRED: u16 = 0x0100;
const RECURSION_AVAILABLE: u16 = 0x0080;
const SERVER_FAILURE: u8 = 2;
const REFUSED: u8 = 5;
/// Marks a name as the offset of an earlier one.
const POINTER: u16 = 0xc000;

const INTERNET: u16 = 1;
const A: u16 = 1;
const CNAME: u16 = 5;
const AAAA: u16 = 28;
const OPT: u16 = 41;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transport {
    Udp,
    Tcp,
}

/// A standard query with one question.
pub(super) struct Query<'a> {
    id: u16,
    flags: u16,
    /// As it was sent, since some clients check the case of its letters.
    question: &'a [u8],
    /// In lower case, without a final dot.
    pub(super) name: String,
    kind: u16,
    class: u16,
    /// The size of datagram that the client takes, if it says so.
    offered_size: Option<u16>,
}

pub(super) fn is_query(message: &[u8]) -> bool {
    message.len() >= HEADER_BYTES && u16::from_be_bytes([message[2], message[3]]) & RESPONSE == 0
}

pub(super) fn responds_to(response: &[u8], query: &[u8]) -> bool {
    response.len() >= HEADER_BYTES && !is_query(response) && response.get(..2) == query.get(..2)
}

/// Whether another server might do better.
pub(super) fn is_failure(response: &[u8]) -> bool {
    response.get(3).is_none_or(|flags| matches!(flags & 0x0f, SERVER_FAILURE | REFUSED))
}

impl<'a> Query<'a> {
    pub(super) fn parse(message: &'a [u8]) -> Option<Self> {
        let (mut header, body) = message.split_at_checked(HEADER_BYTES)?;
        let (id, flags, questions) = (header.get_u16(), header.get_u16(), header.get_u16());
        if flags & (RESPONSE | OPCODE) != 0 || questions != 1 {
            return None;
        }
        let (mut rest, mut labels) = (body, Vec::new());
        while let length @ 1.. = usize::from(rest.try_get_u8().ok()?) {
            let label = str::from_utf8(rest.split_off(..length)?).ok()?;
            if length > MAX_LABEL_BYTES || label.contains('.') || body.len() - rest.len() >= MAX_NAME_BYTES {
                return None;
            }
            labels.push(label);
        }
        let (kind, class) = (rest.try_get_u16().ok()?, rest.try_get_u16().ok()?);
        let offered_size = match *rest {
            [0, a, b, c, d, ..] if u16::from_be_bytes([a, b]) == OPT => Some(u16::from_be_bytes([c, d])),
            _ => None,
        };
        let (question, name) = (&body[..body.len() - rest.len()], labels.join(".").to_ascii_lowercase());
        Some(Self { id, flags, question, name, kind, class, offered_size })
    }

    pub(super) fn asks_for_addresses(&self) -> bool {
        self.class == INTERNET && matches!(self.kind, A | AAAA)
    }

    /// A name that has only addresses of the other family gets an empty answer, and is not looked for elsewhere.
    pub(super) fn answer(&self, found: &Found<'_>, transport: Transport) -> Vec<u8> {
        let mut records = Vec::new();
        let mut owner = HEADER_BYTES;
        if let Some(canonical) = found.canonical {
            let labels = canonical.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
            let name: Vec<_> = labels.chain([0]).collect();
            let alias = record(owner, CNAME, &name);
            owner += self.question.len() + alias.len() - name.len();
            records.push(alias);
        }
        let aliases = records.len();
        records.extend(found.addresses.iter().filter_map(|address| match (address, self.kind) {
            (IpAddr::V4(address), A) => Some(record(owner, A, &address.octets())),
            (IpAddr::V6(address), AAAA) => Some(record(owner, AAAA, &address.octets())),
            _ => None,
        }));
        // Most clients take the first address.
        fastrand::shuffle(&mut records[aliases..]);
        let limit = match transport {
            Transport::Udp => self.offered_size.unwrap_or(0).max(PLAIN_UDP_BYTES),
            Transport::Tcp => u16::MAX,
        };
        let mut size = self.response(0, &[]).len();
        let fitting = records.iter().take_while(|record| {
            size += record.len();
            size <= limit.into()
        });
        let fitting = fitting.count();
        self.response(AUTHORITATIVE | if fitting < records.len() { TRUNCATED } else { 0 }, &records[..fitting])
    }

    pub(super) fn failure(&self) -> Vec<u8> {
        self.response(SERVER_FAILURE.into(), &[])
    }

    fn response(&self, flags: u16, records: &[Vec<u8>]) -> Vec<u8> {
        let flags = flags | RESPONSE | RECURSION_AVAILABLE | (self.flags & RECURSION_DESIRED);
        let header = [self.id, flags, 1, records.len() as u16, 0, self.offered_size.is_some().into()];
        let mut message = [header.map(u16::to_be_bytes).as_flattened(), self.question, &records.concat()].concat();
        if let Some(size) = self.offered_size {
            message.put_u8(0);
            message.extend([OPT, size, 0, 0, 0].map(u16::to_be_bytes).as_flattened());
        }
        message
    }
}

/// `owner` is the offset of the record's name.
fn record(owner: usize, kind: u16, data: &[u8]) -> Vec<u8> {
    let mut record = [POINTER | owner as u16, kind, INTERNET].map(u16::to_be_bytes).concat();
    record.put_u32(TTL_SECONDS);
    record.put_u16(data.len() as u16);
    record.put_slice(data);
    record
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\x00\0\x01\0\0\0\0\0\0\x02Db\x01x\0\0\x01\0\x01";

    #[test]
    fn an_alias_leads_to_the_addresses_of_the_family_asked_for() {
        let query = Query::parse(QUERY).unwrap();
        let addresses = ["10.0.0.1".parse().unwrap(), "::1".parse().unwrap()];
        let expected: [&[u8]; 4] = [
            b"\x12\x34\x85\x80\0\x01\0\x02\0\0\0\0",
            &QUERY[HEADER_BYTES..],
            b"\xc0\x0c\0\x05\0\x01\0\0\0\x1e\0\x04\x02db\0",
            b"\xc0\x22\0\x01\0\x01\0\0\0\x1e\0\x04\x0a\0\0\x01",
        ];
        assert_eq!(query.name, "db.x");
        assert_eq!(
            query.answer(&Found { canonical: Some("db"), addresses: addresses.into() }, Transport::Udp),
            expected.concat()
        );
    }

    #[test]
    fn a_long_answer_is_cut_to_what_the_client_takes() {
        let found = Found { canonical: None, addresses: [IpAddr::from([10, 0, 0, 1]); 100].into() };
        let extended = [QUERY, b"\0\0\x29\x10\0\0\0\0\0\0\0"].concat();
        for (query, transport, count) in
            [(QUERY, Transport::Udp, 30), (QUERY, Transport::Tcp, 100), (&extended, Transport::Udp, 100)]
        {
            let answer = Query::parse(query).unwrap().answer(&found, transport);
            assert_eq!((answer[7], answer[2] & 2 != 0), (count, count < 100));
        }
    }

    #[test]
    fn a_damaged_query_is_not_understood() {
        assert!((0..QUERY.len()).all(|length| Query::parse(&QUERY[..length]).is_none()));
        for name in [&b"\xc0\x0c"[..], b"\x03a.b\0", &[b"\x01a".repeat(128), vec![0]].concat()] {
            assert!(Query::parse(&[&QUERY[..HEADER_BYTES], name, b"\0\x01\0\x01"].concat()).is_none());
        }
    }
}
