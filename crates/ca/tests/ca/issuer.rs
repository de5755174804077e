//! An OpenID issuer's key.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

pub(crate) const ISSUER: &str = "https://issuer.test";

pub(crate) struct Issuer(EcdsaKeyPair);

impl Issuer {
    pub(crate) fn new() -> Self {
        Self(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    pub(crate) fn jwks(&self) -> String {
        let (x, y) = self.0.public_key().as_ref()[1..].split_at(32);
        json!({"keys": [{"kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y)}]}).to_string()
    }

    /// A token for `shop/web`, after `edit`.
    pub(crate) fn token(&self, edit: impl FnOnce(&mut Value)) -> String {
        let mut claims =
            json!({"iss": ISSUER, "aud": ["istio-ca"], "sub": "system:serviceaccount:shop:web", "exp": 1e11});
        edit(&mut claims);
        let signed = format!("{}.{}", BASE64.encode(r#"{"alg":"ES256"}"#), BASE64.encode(claims.to_string()));
        format!("{signed}.{}", BASE64.encode(self.0.sign(&SystemRandom::new(), signed.as_bytes()).unwrap()))
    }
}
