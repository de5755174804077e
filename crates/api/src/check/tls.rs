//! TLS parameters, as Envoy's BoringSSL takes them.

use base64::Engine;

use super::{Checker, Flaw, Verdict, ensure, http, numbers};
use crate::{FieldPath, Text};

#[rustfmt::skip]
const CIPHER_SUITES: &[&str] = &[
    "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305",
    "ECDHE-ECDSA-AES128-SHA", "ECDHE-ECDSA-AES256-SHA",
    "ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-RSA-CHACHA20-POLY1305",
    "ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA",
    "AES128-GCM-SHA256", "AES256-GCM-SHA384", "AES128-SHA", "AES256-SHA", "DES-CBC3-SHA",
];

const CURVES: &[&str] = &["X25519", "P-256", "P-384", "P-521", "X25519MLKEM768"];

/// Each item is a suite, a group of equal preference (`[A|B]`), `ALL`, or after `ALL` a suite to leave out (`-A`).
pub(crate) fn cipher_suites(checker: &mut Checker, at: &FieldPath, suites: &[Text]) {
    let can_subtract = suites.first().is_some_and(|first| first == "ALL") && !suites.iter().any(|s| s.contains('['));
    let known = |name: &str| {
        ensure(CIPHER_SUITES.contains(&name), || match Flaw::not(name, "a known cipher suite") {
            flaw if name.starts_with("TLS_") => flaw.help("use OpenSSL's names; TLS 1.3's suites cannot be chosen"),
            flaw => flaw.suggest(name, CIPHER_SUITES),
        })
    };
    checker.strings(at, "cipherSuites", suites, |suite| {
        match suite.strip_prefix('[').and_then(|group| group.strip_suffix(']')) {
            Some(group) => group.split('|').try_for_each(known),
            None if suite == "ALL" => Ok(()),
            None => known(suite.strip_prefix(['-', '!', '+']).filter(|_| can_subtract).unwrap_or(suite)),
        }
    });
}

pub(crate) fn curve(name: &str) -> Verdict {
    ensure(CURVES.contains(&name), || Flaw::not(name, "a known curve").suggest(name, CURVES))
}

pub(crate) fn server_name(name: &str) -> Verdict {
    numbers::length(name, 0..=255)?;
    http::line(name)
}

pub(crate) fn subject_alt_name(name: &str) -> Verdict {
    numbers::length(name, 1..=2048)?;
    http::line(name)
}

pub(crate) fn certificate_hash(hash: &str) -> Verdict {
    let is_hex = |digits: &str, length| digits.len() == length && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure(is_hex(hash, 64) || (hash.len() == 95 && hash.split(':').all(|pair| is_hex(pair, 2))), || {
        Flaw::not(hash, "a SHA-256 hash").help("write 64 hexadecimal digits, with or without `:` between pairs")
    })
}

pub(crate) fn spki_pin(pin: &str) -> Verdict {
    let is_valid = base64::engine::general_purpose::STANDARD.decode(pin).is_ok_and(|hash| hash.len() == 32);
    ensure(is_valid, || Flaw::not(pin, "a SHA-256 hash in base64"))
}
