//! The hash that keeps a caller with one endpoint.

use std::{fmt::Write, net::IpAddr};

use ::http::HeaderValue;
use lateen_model::{
    HashKey,
    evaluate::{Request, cookie, query_parameter},
};
use xxhash_rust::xxh64::xxh64;

use super::Head;

/// Also gives the `set-cookie` header, if a cookie had to be made.
pub(super) fn hash(key: &HashKey, head: &Head, client: IpAddr) -> (Option<u64>, Option<HeaderValue>) {
    let of = |text: &str| xxh64(text.as_bytes(), 0);
    let hash = match key {
        HashKey::Header(name) => head.header(&name.to_ascii_lowercase()).as_deref().map(of),
        HashKey::QueryParameter(name) => query_parameter(head.target(), name).map(of),
        HashKey::SourceAddress => Some(of(&client.to_string())),
        HashKey::Cookie { name, .. } => cookie(&head.headers, name).filter(|value| !value.is_empty()).map(of),
    };
    let (None, HashKey::Cookie { name, path, ttl: Some(ttl), attributes }) = (hash, key) else { return (hash, None) };
    let value = format!("{:016x}", fastrand::u64(..));
    let mut line = format!("{name}=\"{value}\"");
    let age = Some(ttl.as_secs()).filter(|seconds| *seconds > 0).map(|seconds| seconds.to_string());
    let own =
        [("Max-Age", age.as_deref().unwrap_or_default()), ("Path", path)].into_iter().filter(|(_, it)| !it.is_empty());
    for (name, value) in own.chain(attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()))) {
        let _ = write!(line, "; {name}{}{value}", if value.is_empty() { "" } else { "=" });
    }
    (Some(of(&value)), (line + "; HttpOnly").try_into().ok())
}
