use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

use super::KeySet;

const MAX_BYTES: usize = 64 * 1024;
/// As in Envoy.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

/// A well-formed token. Nothing in it is proven until it is verified.
pub struct Token<'a> {
    signed: &'a str,
    signature: Vec<u8>,
    algorithm: String,
    key_id: Option<String>,
    claims: Claims,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claims {
    pub issuer: Option<String>,
    pub subject: Option<String>,
    pub audiences: Vec<String>,
    /// In seconds since 1970.
    pub expires: Option<f64>,
    pub not_before: Option<f64>,
    pub all: Map<String, Value>,
}

/// It never quotes the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("the token is not a well-formed JWT")]
    Malformed,
    #[error("the token's {0} is malformed")]
    MalformedMember(&'static str),
    #[error("the token is from another issuer")]
    Issuer,
    #[error("the token's key is not among its issuer's")]
    UnknownKey,
    #[error("the token's signature is wrong")]
    Signature,
    #[error("the token is for another audience")]
    Audience,
    #[error("the token has expired")]
    Expired,
    #[error("the token is not valid yet")]
    NotYetValid,
}

impl TokenError {
    /// The HTTP status with which a proxy refuses such a token.
    pub fn status(self) -> u16 {
        if self == Self::Audience { 403 } else { 401 }
    }
}

impl<'a> Token<'a> {
    pub fn parse(text: &'a str) -> Result<Self, TokenError> {
        let (signed, signature) =
            text.rsplit_once('.').filter(|_| text.len() <= MAX_BYTES).ok_or(TokenError::Malformed)?;
        let (header, claims) = signed.split_once('.').ok_or(TokenError::Malformed)?;
        let header = object(header)?;
        // It lists extensions that a verifier must understand, and none is.
        if header.contains_key("crit") {
            return Err(TokenError::MalformedMember("crit"));
        }
        Ok(Self {
            signed,
            signature: decode(signature)?,
            algorithm: member(&header, "alg", string)?.ok_or(TokenError::MalformedMember("alg"))?,
            key_id: member(&header, "kid", string)?.filter(|id| !id.is_empty()),
            claims: Claims::new(object(claims)?)?,
        })
    }

    /// Good only for choosing the keys to verify with.
    pub fn claimed_issuer(&self) -> Option<&str> {
        self.claims.issuer.as_deref()
    }

    /// The token must name one of the `audiences`, unless there are none. It need not have an expiry.
    pub fn verify(
        self,
        keys: &KeySet,
        issuer: &str,
        audiences: &[String],
        now: SystemTime,
    ) -> Result<Claims, TokenError> {
        if self.claimed_issuer() != Some(issuer) {
            return Err(TokenError::Issuer);
        }
        self.check_signature(keys)?;
        self.into_valid_claims(audiences, now)
    }

    /// An empty `issuer` stands for any.
    pub fn check_issuer(&self, issuer: &str) -> Result<(), TokenError> {
        self.claimed_issuer().filter(|own| issuer.is_empty() || issuer == *own).map(drop).ok_or(TokenError::Issuer)
    }

    pub fn check_signature(&self, keys: &KeySet) -> Result<(), TokenError> {
        let mut candidates = keys.candidates(self.key_id.as_deref()).peekable();
        candidates.peek().ok_or(TokenError::UnknownKey)?;
        let is_signed = candidates.any(|key| key.verifies(&self.algorithm, self.signed.as_bytes(), &self.signature));
        is_signed.then_some(()).ok_or(TokenError::Signature)
    }

    /// Checks times and audiences. The claims prove nothing unless the issuer and signature have been checked.
    pub fn into_valid_claims(self, audiences: &[impl AsRef<str>], now: SystemTime) -> Result<Claims, TokenError> {
        let is_wanted = |audience: &String| audiences.iter().any(|wanted| wanted.as_ref() == audience);
        let (claims, now) = (self.claims, now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64());
        if claims.expires.is_some_and(|expires| now > expires + CLOCK_SKEW_SECONDS) {
            Err(TokenError::Expired)
        } else if claims.not_before.is_some_and(|start| now < start - CLOCK_SKEW_SECONDS) {
            Err(TokenError::NotYetValid)
        } else if !audiences.is_empty() && !claims.audiences.iter().any(is_wanted) {
            Err(TokenError::Audience)
        } else {
            Ok(claims)
        }
    }
}

impl Claims {
    fn new(all: Map<String, Value>) -> Result<Self, TokenError> {
        let time = |value: &Value| value.as_f64().filter(|seconds| *seconds >= 0.0);
        let audiences = |value: &Value| match value {
            Value::Array(list) => list.iter().map(string).collect(),
            single => Some(vec![string(single)?]),
        };
        Ok(Self {
            issuer: member(&all, "iss", string)?,
            subject: member(&all, "sub", string)?,
            audiences: member(&all, "aud", audiences)?.unwrap_or_default(),
            expires: member(&all, "exp", time)?,
            not_before: member(&all, "nbf", time)?,
            all,
        })
    }
}

fn decode(part: &str) -> Result<Vec<u8>, TokenError> {
    BASE64_URL_SAFE_NO_PAD.decode(part).map_err(|_| TokenError::Malformed)
}

fn object(part: &str) -> Result<Map<String, Value>, TokenError> {
    serde_json::from_slice(&decode(part)?).map_err(|_| TokenError::Malformed)
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

/// A member of the wrong type is an error; it never counts as absent.
fn member<T>(
    object: &Map<String, Value>,
    name: &'static str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, TokenError> {
    object.get(name).map(|value| read(value).ok_or(TokenError::MalformedMember(name))).transpose()
}
