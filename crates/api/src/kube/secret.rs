use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::Text;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Secret {
    pub secret_type: Text,
    /// `data`, overlaid with `stringData`.
    pub data: BTreeMap<Text, Bytes>,
}

/// A ConfigMap that holds a CA bundle. Others are not kept.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ConfigMap {
    pub ca_crt: Text,
    pub ca_crl: Option<Text>,
}

/// Bytes that never show in debug output.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Bytes(Arc<[u8]>);

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<redacted>")
    }
}
