//! One key that verifies tokens.

use aws_lc_rs::hmac;
use aws_lc_rs::signature::{self, ParsedPublicKey, RsaParameters, RsaPublicKeyComponents, VerificationAlgorithm};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

use crate::csr::is_strong_modulus;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub(super) id: Option<String>,
    algorithm: Option<String>,
    numbers: Numbers,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Numbers {
    Rsa { modulus: Vec<u8>, exponent: Vec<u8> },
    Ecdsa { curve: Curve, x: Vec<u8>, y: Vec<u8> },
    Ed25519(Vec<u8>),
    Secret(Secret),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Secret(Vec<u8>);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

/// What to do with shared secrets (`oct` keys). Whoever holds one can also sign with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    Keep,
    LeaveOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Curve {
    P256,
    P384,
    P521,
}

struct CurveFacts {
    name: &'static str,
    algorithm: &'static str,
    coordinate_bytes: usize,
    verification: &'static dyn VerificationAlgorithm,
}

impl Curve {
    fn facts(self) -> CurveFacts {
        let (name, algorithm, coordinate_bytes, verification) = match self {
            Self::P256 => ("P-256", "ES256", 32, &signature::ECDSA_P256_SHA256_FIXED),
            Self::P384 => ("P-384", "ES384", 48, &signature::ECDSA_P384_SHA384_FIXED),
            Self::P521 => ("P-521", "ES512", 66, &signature::ECDSA_P521_SHA512_FIXED),
        };
        CurveFacts { name, algorithm, coordinate_bytes, verification }
    }
}

/// Why a key is left out of its set. It quotes nothing, since the text may be anything that a server sent.
pub(super) type Flaw = &'static str;

impl Key {
    /// Reads only the members that verifying needs.
    pub(super) fn parse(jwk: &Value, secrets: Secrets) -> Result<Self, Flaw> {
        if text(jwk, "use")? == Some("enc") {
            return Err("it is for encryption");
        }
        let algorithm = text(jwk, "alg")?;
        let numbers = match text(jwk, "kty")? {
            Some("RSA") => Numbers::rsa(jwk)?,
            Some("EC") => Numbers::ecdsa(jwk, algorithm)?,
            Some("OKP") => Numbers::ed25519(jwk)?,
            Some("oct") if secrets == Secrets::Keep => Numbers::secret(jwk)?,
            Some("oct") => return Err("it is a shared secret, not a public key"),
            _ => return Err("its kty is not RSA, EC, OKP or oct"),
        };
        if algorithm.is_some_and(|algorithm| !numbers.suits(algorithm)) {
            return Err("its alg is not a signature algorithm for such a key");
        }
        Ok(Self { id: text(jwk, "kid")?.map(String::from), algorithm: algorithm.map(String::from), numbers })
    }

    pub(super) fn to_json(&self) -> Value {
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let members: &[(_, String)] = match &self.numbers {
            Numbers::Rsa { modulus, exponent } => {
                &[("kty", "RSA".into()), ("n", encode(modulus)), ("e", encode(exponent))]
            }
            Numbers::Ecdsa { curve, x, y } => {
                &[("kty", "EC".into()), ("crv", curve.facts().name.into()), ("x", encode(x)), ("y", encode(y))]
            }
            Numbers::Ed25519(x) => &[("kty", "OKP".into()), ("crv", "Ed25519".into()), ("x", encode(x))],
            Numbers::Secret(Secret(k)) => &[("kty", "oct".into()), ("k", encode(k))],
        };
        let labels = [("kid", &self.id), ("alg", &self.algorithm)];
        let labels = labels.into_iter().filter_map(|(name, value)| Some((name, value.clone()?)));
        Map::from_iter(members.iter().cloned().chain(labels).map(|(name, value)| (name.into(), value.into()))).into()
    }

    /// A token chooses only among the algorithms that belong to the key.
    pub(super) fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        if !self.numbers.suits(algorithm) || self.algorithm.as_ref().is_some_and(|own| own != algorithm) {
            return false;
        }
        let key = match &self.numbers {
            Numbers::Rsa { modulus: n, exponent: e } => {
                let key = RsaPublicKeyComponents { n, e };
                return rsa_padding(algorithm).is_some_and(|padding| key.verify(padding, message, signature).is_ok());
            }
            Numbers::Ecdsa { curve, x, y } => point(*curve, x, y),
            Numbers::Ed25519(x) => ParsedPublicKey::new(&signature::ED25519, x).ok(),
            Numbers::Secret(Secret(k)) => {
                let key = hmac_digest(algorithm).map(|digest| hmac::Key::new(digest, k));
                return key.is_some_and(|key| hmac::verify(&key, message, signature).is_ok());
            }
        };
        key.is_some_and(|key| key.verify_sig(message, signature).is_ok())
    }
}

impl Numbers {
    fn rsa(jwk: &Value) -> Result<Self, Flaw> {
        let (modulus, exponent) = (integer(jwk, "n")?, integer(jwk, "e")?);
        if !is_strong_modulus(&modulus) || modulus.last().is_some_and(|low| low % 2 == 0) {
            return Err("its modulus is not an odd number of 2048 to 8192 bits");
        }
        // Envoy takes no others.
        if !matches!(exponent[..], [3] | [1, 0, 1]) {
            return Err("its exponent is not 3 or 65537");
        }
        Ok(Self::Rsa { modulus, exponent })
    }

    fn ecdsa(jwk: &Value, algorithm: Option<&str>) -> Result<Self, Flaw> {
        let name = text(jwk, "crv")?;
        let meant = |curve: &Curve| match (name, algorithm) {
            (Some(name), _) => name == curve.facts().name,
            (None, Some(algorithm)) => algorithm == curve.facts().algorithm,
            (None, None) => *curve == Curve::P256,
        };
        let curve = [Curve::P256, Curve::P384, Curve::P521].into_iter().find(meant);
        let curve = curve.ok_or("its curve is not P-256, P-384 or P-521")?;
        let coordinate = |name| -> Result<_, Flaw> {
            let digits = integer(jwk, name)?;
            Ok([vec![0; curve.facts().coordinate_bytes.saturating_sub(digits.len())], digits].concat())
        };
        let (x, y) = (coordinate("x")?, coordinate("y")?);
        point(curve, &x, &y).ok_or("its point is not on its curve")?;
        Ok(Self::Ecdsa { curve, x, y })
    }

    fn ed25519(jwk: &Value) -> Result<Self, Flaw> {
        match (text(jwk, "crv")?, bytes(jwk, "x")?) {
            (Some("Ed25519"), x) if x.len() == signature::ED25519_PUBLIC_KEY_LEN => Ok(Self::Ed25519(x)),
            _ => Err("it is not an Ed25519 key"),
        }
    }

    fn secret(jwk: &Value) -> Result<Self, Flaw> {
        match bytes(jwk, "k")? {
            k if k.is_empty() => Err("its secret is empty"),
            k => Ok(Self::Secret(Secret(k))),
        }
    }

    fn suits(&self, algorithm: &str) -> bool {
        match self {
            Self::Rsa { .. } => rsa_padding(algorithm).is_some(),
            Self::Ecdsa { curve, .. } => algorithm == curve.facts().algorithm,
            Self::Ed25519(_) => algorithm == "EdDSA",
            Self::Secret(_) => hmac_digest(algorithm).is_some(),
        }
    }
}

fn point(curve: Curve, x: &[u8], y: &[u8]) -> Option<ParsedPublicKey> {
    let uncompressed = [4];
    ParsedPublicKey::new(curve.facts().verification, [&uncompressed, x, y].concat()).ok()
}

fn rsa_padding(algorithm: &str) -> Option<&'static RsaParameters> {
    Some(match algorithm {
        "RS256" => &signature::RSA_PKCS1_2048_8192_SHA256,
        "RS384" => &signature::RSA_PKCS1_2048_8192_SHA384,
        "RS512" => &signature::RSA_PKCS1_2048_8192_SHA512,
        "PS256" => &signature::RSA_PSS_2048_8192_SHA256,
        "PS384" => &signature::RSA_PSS_2048_8192_SHA384,
        "PS512" => &signature::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    })
}

fn hmac_digest(algorithm: &str) -> Option<hmac::Algorithm> {
    Some(match algorithm {
        "HS256" => hmac::HMAC_SHA256,
        "HS384" => hmac::HMAC_SHA384,
        "HS512" => hmac::HMAC_SHA512,
        _ => return None,
    })
}

fn text<'a>(jwk: &'a Value, name: &str) -> Result<Option<&'a str>, Flaw> {
    match &jwk[name] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        _ => Err("one of its members is not a string"),
    }
}

/// Some issuers pad, or use the standard alphabet.
fn bytes(jwk: &Value, name: &str) -> Result<Vec<u8>, Flaw> {
    let encoded = text(jwk, name)?.ok_or("one of its numbers is missing")?;
    let encoded = encoded.trim_end_matches('=').replace('+', "-").replace('/', "_");
    BASE64_URL_SAFE_NO_PAD.decode(encoded).map_err(|_| "one of its numbers is not base64")
}

fn integer(jwk: &Value, name: &str) -> Result<Vec<u8>, Flaw> {
    Ok(bytes(jwk, name)?.into_iter().skip_while(|digit| *digit == 0).collect())
}
