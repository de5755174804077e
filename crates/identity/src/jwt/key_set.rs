use std::sync::Arc;

use serde_json::{Value, json};

use super::key::{Key, Secrets};

const MAX_BYTES: usize = 1 << 20;
/// A token without a key id is tried against each.
const MAX_KEYS: usize = 256;

/// One or more keys that Envoy accepts. Cheap to clone; sets with the same keys are equal, in any order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeySet(Arc<[Key]>);

/// Why some text is not a key set. It never quotes the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeySetError {
    #[error("it has over {MAX_BYTES} bytes or over {MAX_KEYS} keys")]
    TooLarge,
    #[error("it is not a JSON object with a list of \"keys\"")]
    NotAKeySet,
    #[error("it has no keys")]
    Empty,
    #[error("key {number} is unusable: {flaw}")]
    Unusable { number: usize, flaw: &'static str },
}

impl KeySet {
    /// Keeps the public part of each usable key. It is an error if there is none.
    pub fn parse(text: &str) -> Result<Self, KeySetError> {
        Self::parse_with(text, Secrets::LeaveOut, |_| {})
    }

    /// Also says why each key that it leaves out is unusable.
    pub fn parse_with(
        text: &str,
        secrets: Secrets,
        mut left_out: impl FnMut(&KeySetError),
    ) -> Result<Self, KeySetError> {
        if text.len() > MAX_BYTES {
            return Err(KeySetError::TooLarge);
        }
        let document: Value = serde_json::from_str(text).map_err(|_| KeySetError::NotAKeySet)?;
        let listed = document["keys"].as_array().ok_or(KeySetError::NotAKeySet)?;
        if listed.len() > MAX_KEYS {
            return Err(KeySetError::TooLarge);
        }
        let (mut keys, mut first_error) = (Vec::new(), None);
        for (jwk, number) in listed.iter().zip(1..) {
            match Key::parse(jwk, secrets).map_err(|flaw| KeySetError::Unusable { number, flaw }) {
                Ok(key) => keys.push(key),
                Err(error) => {
                    left_out(&error);
                    first_error.get_or_insert(error);
                }
            }
        }
        keys.sort();
        keys.dedup();
        if keys.is_empty() { Err(first_error.unwrap_or(KeySetError::Empty)) } else { Ok(Self(keys.into())) }
    }

    /// The same text for equal sets.
    pub fn to_json(&self) -> String {
        json!({ "keys": Value::from_iter(self.0.iter().map(Key::to_json)) }).to_string()
    }

    /// The keys that a token with this key id may be signed by.
    pub(super) fn candidates(&self, id: Option<&str>) -> impl Iterator<Item = &Key> {
        self.0.iter().filter(move |key| key.id.as_deref().zip(id).is_none_or(|(own, wanted)| own == wanted))
    }
}
