//! Key sets and tokens.
#![allow(clippy::unwrap_used)]

use std::time::{Duration, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use lateen_identity::{KeySet, KeySetError, Secrets, Token, TokenError};
use serde_json::{Value, json};

type Sign = dyn Fn(&[u8]) -> Vec<u8>;

struct Signer {
    algorithm: &'static str,
    jwk: Value,
    sign: Box<Sign>,
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn ecdsa(algorithm: &'static str, curve: &str, kind: &'static signature::EcdsaSigningAlgorithm) -> Signer {
    let key = EcdsaKeyPair::generate(kind).unwrap();
    let point = &key.public_key().as_ref()[1..];
    let (x, y) = point.split_at(point.len() / 2);
    let jwk = json!({"kty": "EC", "crv": curve, "x": encode(x), "y": encode(y)});
    Signer { algorithm, jwk, sign: Box::new(move |text| key.sign(&SystemRandom::new(), text).unwrap().as_ref().into()) }
}

fn p256() -> Signer {
    ecdsa("ES256", "P-256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING)
}

fn rsa(algorithm: &'static str, padding: &'static dyn signature::RsaEncoding) -> Signer {
    let key = RsaKeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let jwk =
        json!({"kty": "RSA", "e": "AQAB", "n": encode(key.public_key().modulus().big_endian_without_leading_zero())});
    let sign = move |text: &[u8]| {
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(padding, &SystemRandom::new(), text, &mut signature).unwrap();
        signature
    };
    Signer { algorithm, jwk, sign: Box::new(sign) }
}

fn ed25519() -> Signer {
    let key = Ed25519KeyPair::generate().unwrap();
    let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": encode(key.public_key())});
    Signer { algorithm: "EdDSA", jwk, sign: Box::new(move |text| key.sign(text).as_ref().into()) }
}

fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

fn set(keys: &[Value]) -> Result<KeySet, KeySetError> {
    KeySet::parse(&json!({ "keys": keys }).to_string())
}

impl Signer {
    /// Signs a token that is good but for the given changes, and verifies it.
    fn verdict(&self, keys: &KeySet, header: Value, claims: Value) -> Result<(), TokenError> {
        let header = with(&json!({"alg": self.algorithm}), header);
        let claims = with(&json!({"iss": "me", "aud": "you", "exp": 1000}), claims);
        let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let text = format!("{signed}.{}", encode((self.sign)(signed.as_bytes())));
        Token::parse(&text)?.verify(keys, "me", &["you".into()], UNIX_EPOCH + Duration::from_secs(1000)).map(drop)
    }
}

#[test]
fn every_kind_of_key_verifies_its_own_tokens_after_being_written_again() {
    let signers = [
        p256(),
        ecdsa("ES384", "P-384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
        ecdsa("ES512", "P-521", &signature::ECDSA_P521_SHA512_FIXED_SIGNING),
        rsa("RS256", &signature::RSA_PKCS1_SHA256),
        rsa("PS512", &signature::RSA_PSS_SHA512),
        ed25519(),
    ];
    for (index, owner) in signers.iter().enumerate() {
        let keys = KeySet::parse(&set(std::slice::from_ref(&owner.jwk)).unwrap().to_json()).unwrap();
        for (other, signer) in signers.iter().enumerate() {
            assert_eq!(
                signer.verdict(&keys, json!({}), json!({})).err(),
                (index != other).then_some(TokenError::Signature)
            );
        }
    }
}

#[test]
fn only_the_public_part_of_usable_keys_is_passed_on() {
    let (ec, rsa) = (p256().jwk, rsa("RS256", &signature::RSA_PKCS1_SHA256).jwk);
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(rsa["n"].as_str().unwrap()).unwrap();
    let unusable = [
        json!({"kty": "oct", "k": "c2VjcmV0"}),
        json!(null),
        with(&ec, json!({"use": "enc"})),
        with(&ec, json!({"y": ec["x"]})),
        with(&ec, json!({"alg": "ES384"})),
        with(&ec, json!({"crv": "secp256k1"})),
        with(&ec, json!({"kid": 7})),
        with(&rsa, json!({"e": "BQ"})),
        with(&rsa, json!({"n": encode(&modulus[128..])})),
        with(&rsa, json!({"alg": "HS256"})),
    ];
    for key in &unusable {
        assert!(matches!(set(std::slice::from_ref(key)), Err(KeySetError::Unusable { number: 1, .. })), "{key}");
    }
    let sloppy = with(&rsa, json!({"n": BASE64_STANDARD.encode([&[0], &modulus[..]].concat()), "x5c": ["a"]}));
    let kept = set(&[&unusable[..], &[with(&ec, json!({"d": "private"})), sloppy]].concat()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&kept.to_json()).unwrap(), json!({"keys": [rsa, ec]}));
}

#[test]
fn other_documents_are_not_key_sets() {
    for text in ["", "<html>", "[]", r#"{"token": "secret"}"#, r#"{"keys": {}}"#, &"[".repeat(100_000)] {
        assert_eq!(KeySet::parse(text), Err(KeySetError::NotAKeySet));
    }
    assert_eq!((set(&[]), set(&vec![p256().jwk; 257])), (Err(KeySetError::Empty), Err(KeySetError::TooLarge)));
}

#[test]
fn issuer_audience_dates_and_algorithm_are_checked() {
    let signer = p256();
    let keys = set(&[with(&signer.jwk, json!({"kid": "a"}))]).unwrap();
    let cases = [
        (json!({"kid": "a"}), json!({"aud": ["them", "you"], "exp": 950.5, "nbf": 1050}), None),
        (json!({"kid": "b"}), json!({}), Some(TokenError::UnknownKey)),
        (json!({"alg": "none"}), json!({}), Some(TokenError::Signature)),
        (json!({"alg": "HS256"}), json!({}), Some(TokenError::Signature)),
        (json!({"crit": ["b64"]}), json!({}), Some(TokenError::MalformedMember("crit"))),
        (json!({}), json!({"iss": "me/"}), Some(TokenError::Issuer)),
        (json!({}), json!({"aud": []}), Some(TokenError::Audience)),
        (json!({}), json!({"exp": 930}), Some(TokenError::Expired)),
        (json!({}), json!({"nbf": 1070}), Some(TokenError::NotYetValid)),
    ];
    for (header, claims, expected) in cases {
        assert_eq!(signer.verdict(&keys, header.clone(), claims.clone()).err(), expected, "{header} {claims}");
    }
}

#[test]
fn malformed_claims_are_errors() {
    let signer = p256();
    let keys = set(std::slice::from_ref(&signer.jwk)).unwrap();
    for name in ["iss", "sub", "aud", "exp", "nbf"] {
        for value in [json!(null), json!(-1), json!([1]), json!({}), json!(true)] {
            assert_eq!(signer.verdict(&keys, json!({}), json!({name: value})), Err(TokenError::MalformedMember(name)));
        }
    }
    for text in ["", ".", "..", "e30.e30.e30.e30", "é.é.é", "W10.W10."] {
        assert!(Token::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_shared_secret_verifies_only_where_it_is_kept() {
    let [owner, other] = [b"one secret", b"the second"].map(|secret| {
        let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, secret);
        let sign = Box::new(move |text: &[u8]| aws_lc_rs::hmac::sign(&key, text).as_ref().into());
        Signer { algorithm: "HS256", jwk: json!({"kty": "oct", "k": encode(secret)}), sign }
    });
    let text = json!({"keys": [owner.jwk]}).to_string();
    assert!(KeySet::parse(&text).is_err());
    let keys = KeySet::parse_with(&text, Secrets::Keep, |_| {}).unwrap();
    assert!(owner.verdict(&keys, json!({}), json!({})).is_ok());
    assert_eq!(other.verdict(&keys, json!({}), json!({})).err(), Some(TokenError::Signature));
}
