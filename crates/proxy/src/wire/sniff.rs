//! Tells TLS and HTTP from other protocols.
//!
//! A handshake that is only passed through may be one that rustls would refuse, so its parser is not used.

use lateen_model::{
    Inspection,
    evaluate::{Announced, Opening},
};
use smol_str::StrExt;

use super::{Parsed, alpn};

/// What is still undecided after this many bytes is neither.
pub const MAX_BYTES: usize = 64 * 1024;
pub(crate) const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// Another protocol's command may be any word, and its client would wait for ever for us to see the line's end.
const METHODS: &str = "GET POST PUT DELETE HEAD OPTIONS PATCH CONNECT TRACE QUERY ACL BIND CHECKOUT COPY LINK LOCK \
    M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY PROPFIND PROPPATCH PURGE REBIND REPORT SEARCH SUBSCRIBE \
    UNBIND UNLINK UNLOCK UNSUBSCRIBE";
const HANDSHAKE_RECORD: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const SERVER_NAME_EXTENSION: usize = 0;
const ALPN_EXTENSION: usize = 16;

pub fn sniff(bytes: &[u8], inspection: Inspection) -> Parsed<Opening> {
    let parsed = match bytes.first() {
        None => Parsed::Partial,
        Some(&HANDSHAKE_RECORD) if inspection.tls => handshake(bytes),
        Some(_) if inspection.http => request_line(bytes),
        Some(_) => Parsed::Done(Opening::Other),
    };
    if parsed == Parsed::Partial && bytes.len() >= MAX_BYTES { Parsed::Done(Opening::Other) } else { parsed }
}

fn agree(bytes: &[u8], expected: &[u8]) -> bool {
    bytes.iter().zip(expected).all(|(byte, expected)| byte == expected)
}

fn request_line(bytes: &[u8]) -> Parsed<Opening> {
    let other = Parsed::Done(Opening::Other);
    if agree(bytes, HTTP2_PREFACE) {
        return if bytes.len() >= HTTP2_PREFACE.len() { Parsed::Done(Opening::Http) } else { Parsed::Partial };
    }
    let mut words = bytes.splitn(3, |byte| *byte == b' ');
    let (method, target, version) = (words.next().unwrap_or_default(), words.next(), words.next());
    let mut methods = METHODS.split(' ').map(str::as_bytes);
    if !methods.any(|known| if target.is_some() { known == method } else { known.starts_with(method) })
        || target.is_some_and(|target| target.iter().any(u8::is_ascii_control))
    {
        return other;
    }
    match version.unwrap_or_default() {
        version if !agree(version, b"HTTP/1.") => other,
        [_, _, _, _, _, _, _, b'1', b'\r' | b'\n', ..] => Parsed::Done(Opening::Http),
        [_, _, _, _, _, _, _, b'0', b'\r' | b'\n', ..] => Parsed::Done(Opening::Http10),
        version if version.len() < 9 => Parsed::Partial,
        _ => other,
    }
}

/// A hello may be spread over several records.
fn handshake(bytes: &[u8]) -> Parsed<Opening> {
    let (mut records, mut message) = (Reader(bytes), Vec::new());
    loop {
        if !agree(records.0, &[HANDSHAKE_RECORD, 3]) || !agree(&message, &[CLIENT_HELLO]) {
            return Parsed::Done(Opening::Other);
        }
        let Some(record) = records.take(3).and_then(|_| records.sized(2)) else { return Parsed::Partial };
        message.extend(record.0);
        if let Some((&CLIENT_HELLO, rest)) = message.split_first()
            && let Some(body) = Reader(rest).sized(3)
        {
            return Parsed::Done(hello(body).unwrap_or(Opening::Other));
        }
    }
}

fn hello(mut body: Reader) -> Option<Opening> {
    // The version and the random, then the session, the cipher suites and the compression methods.
    body.take(34)?;
    for width in [1, 2, 1] {
        body.sized(width)?;
    }
    let (mut server_name, mut announced) = (None, None);
    let mut extensions = if body.0.is_empty() { body } else { body.sized(2)? };
    while let Some(kind) = extensions.number(2) {
        let mut content = extensions.sized(2)?;
        match kind {
            SERVER_NAME_EXTENSION => {
                let mut names = content.sized(2)?;
                names.take(1)?;
                let name = str::from_utf8(names.sized(2)?.0).ok()?;
                server_name = Some(name.to_ascii_lowercase_smolstr());
            }
            ALPN_EXTENSION => {
                let mut protocols = content.sized(2)?;
                announced = std::iter::from_fn(|| protocols.sized(1)).find_map(|protocol| announcement(protocol.0));
            }
            _ => {}
        }
    }
    Some(Opening::Tls { server_name, announced })
}

pub(crate) fn announcement(protocol: &[u8]) -> Option<Announced> {
    match protocol {
        alpn::MESH_HTTP1 | alpn::MESH_HTTP2 | b"istio-http/1.0" => Some(Announced::Http),
        alpn::MESH | alpn::PEER_EXCHANGE => Some(Announced::Tcp),
        _ => None,
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes that follow their own count.
    fn sized(&mut self, width: usize) -> Option<Self> {
        let count = self.number(width)?;
        self.take(count).map(Self)
    }
}
