//! What a peer's certificate says.

use std::{fmt::Write, net::IpAddr, time::SystemTime};

use aws_lc_rs::digest::{Algorithm, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use lateen_model::Text;
use rustls::pki_types::CertificateDer;
use smol_str::ToSmolStr;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Name};

#[derive(Debug)]
pub(crate) struct PeerCertificate {
    /// Never empty.
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) uris: Vec<Text>,
    pub(crate) dns_names: Vec<Text>,
    pub(crate) ips: Vec<Text>,
    pub(crate) emails: Vec<Text>,
    pub(crate) subject: Text,
    /// In seconds since 1970.
    pub(crate) validity: (i64, i64),
}

impl PeerCertificate {
    pub(crate) fn new(chain: Vec<CertificateDer<'static>>) -> Option<Self> {
        let (_, leaf) = X509Certificate::from_der(chain.first()?).ok()?;
        let [mut uris, mut dns_names, mut ips, mut emails] = [const { Vec::new() }; 4];
        for name in leaf.subject_alternative_name().ok()?.iter().flat_map(|names| &names.value.general_names) {
            match name {
                GeneralName::URI(uri) => uris.push(Text::new(uri)),
                GeneralName::DNSName(name) => dns_names.push(Text::new(name)),
                GeneralName::RFC822Name(email) => emails.push(Text::new(email)),
                GeneralName::IPAddress(octets) => {
                    let v4 = <[u8; 4]>::try_from(*octets).map(IpAddr::from);
                    ips.extend(v4.or(<[u8; 16]>::try_from(*octets).map(IpAddr::from)).map(|ip| ip.to_smolstr()));
                }
                _ => {}
            }
        }
        let validity = (leaf.validity().not_before.timestamp(), leaf.validity().not_after.timestamp());
        let subject = distinguished(leaf.subject());
        Some(Self { chain, uris, dns_names, ips, emails, subject, validity })
    }

    /// The name that policy knows the peer by.
    pub(crate) fn name(&self) -> &str {
        self.uris.first().or(self.dns_names.first()).unwrap_or(&self.subject)
    }

    pub(crate) fn has_expired(&self) -> bool {
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.as_secs().cast_signed() > self.validity.1)
    }

    pub(crate) fn parsed(&self) -> Option<X509Certificate<'_>> {
        X509Certificate::from_der(&self.chain[0]).ok().map(|(_, leaf)| leaf)
    }

    pub(crate) fn issuer(&self) -> Option<Text> {
        Some(distinguished(self.parsed()?.issuer()))
    }

    /// In hex, for each certificate of the chain.
    pub(crate) fn fingerprints(&self, algorithm: &'static Algorithm) -> impl Iterator<Item = String> {
        self.chain.iter().map(move |certificate| {
            digest(algorithm, certificate).as_ref().iter().fold(String::new(), |mut hex, byte| {
                let _ = write!(hex, "{byte:02x}");
                hex
            })
        })
    }

    /// The first `count` certificates, percent-encoded so that they fit in a header.
    pub(crate) fn escaped_pem(&self, count: usize) -> String {
        let pem = self.chain.iter().take(count).map(|certificate| {
            // 48 bytes make the 64 letters of a line.
            let lines: String = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
            format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
        });
        let escapes = [("\n", "%0A"), (" ", "%20"), ("+", "%2B"), ("/", "%2F"), ("=", "%3D")];
        escapes.iter().fold(pem.collect(), |text: String, (letter, escape)| text.replace(letter, escape))
    }
}

/// As RFC 2253 writes it: the last part first.
fn distinguished(name: &X509Name) -> Text {
    let registry = x509_parser::objects::oid_registry();
    let mut parts: Vec<_> = (name.iter_attributes())
        .map(|part| {
            let key = x509_parser::objects::oid2abbrev(part.attr_type(), registry);
            let mut text = key.map_or_else(|_| part.attr_type().to_id_string(), str::to_owned) + "=";
            for letter in part.as_str().unwrap_or_default().chars() {
                text.extend(",+\"\\<>;".contains(letter).then_some('\\').into_iter().chain([letter]));
            }
            text
        })
        .collect();
    parts.reverse();
    parts.join(",").into()
}
