use std::fmt;
use std::str::FromStr;

use rustls::pki_types::CertificateDer;
use x509_parser::extensions::GeneralName;

use crate::pem;

/// A workload's identity: `spiffe://TRUST-DOMAIN/ns/NAMESPACE/sa/ACCOUNT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpiffeId {
    pub trust_domain: String,
    pub namespace: String,
    pub account: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not of the form spiffe://TRUST-DOMAIN/ns/NAMESPACE/sa/ACCOUNT")]
pub struct InvalidSpiffeId(String);

impl SpiffeId {
    /// The identity that a certificate states, if it has exactly one URI. The caller must have verified it.
    pub fn from_certificate(der: &CertificateDer<'_>) -> Option<Self> {
        let certificate = pem::parse(der).ok()?;
        let names = &certificate.subject_alternative_name().ok()??.value.general_names;
        let mut uris = names.iter().filter(|name| matches!(name, GeneralName::URI(_)));
        match (uris.next(), uris.next()) {
            (Some(GeneralName::URI(uri)), None) => uri.parse().ok(),
            _ => None,
        }
    }
}

impl FromStr for SpiffeId {
    type Err = InvalidSpiffeId;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let plain = |part: &&str| {
            !matches!(*part, "" | "." | "..") && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        };
        let parts: Vec<_> = text.strip_prefix("spiffe://").unwrap_or_default().split('/').collect();
        match parts[..] {
            [trust_domain, "ns", namespace, "sa", account] if parts.iter().all(plain) => {
                Ok(Self { trust_domain: trust_domain.into(), namespace: namespace.into(), account: account.into() })
            }
            _ => Err(InvalidSpiffeId(text.into())),
        }
    }
}

impl fmt::Display for SpiffeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "spiffe://{}/ns/{}/sa/{}", self.trust_domain, self.namespace, self.account)
    }
}

#[cfg(test)]
mod tests {
    use super::SpiffeId;

    #[test]
    fn parses_what_it_prints() {
        let text = "spiffe://cluster.local/ns/shop/sa/web";
        let id: SpiffeId = text.parse().unwrap();
        assert_eq!((id.namespace.as_str(), id.account.as_str(), id.to_string().as_str()), ("shop", "web", text));
    }

    #[test]
    fn refuses_other_shapes() {
        let paths = ["td/ns/a", "td/ns//sa/b", "td/ns/a/sa/b/c", "td/ns/../sa/b", "td/ns/a/sa/b\0", "u@td/ns/a/sa/b"];
        for path in paths {
            assert!(format!("spiffe://{path}").parse::<SpiffeId>().is_err(), "{path}");
        }
        assert!("https://td/ns/a/sa/b".parse::<SpiffeId>().is_err());
    }
}
