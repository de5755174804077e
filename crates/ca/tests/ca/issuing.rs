use std::fs;
use std::time::Duration;

use lateen_ca::Ca;
use lateen_identity::{Authority, Issued, Material, SpiffeId};
use lateen_proto::istio::IstioCertificateRequest;
use lateen_xds::grpc::Channel;
use lateen_xds::{Code, ResourceType};
use rcgen::{BasicConstraints, CertificateParams, IsCa, SanType};
use rustls::HandshakeKind;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use x509_parser::parse_x509_certificate;

use crate::agent::{ask, certificates, dial, leads_to, request, subscribe};
use crate::control::Control;
use crate::issuer::{ISSUER, Issuer};
use crate::web::{Reply, Web};
use crate::{parse, until};

fn id(account: &str) -> SpiffeId {
    format!("spiffe://mesh/ns/shop/sa/{account}").parse().unwrap()
}

fn credential(authority: &Authority) -> Option<Issued> {
    Some(authority.issue(&id("db"), Duration::from_secs(3600)).unwrap())
}

async fn connect(control: &Control, shown: Option<Issued>) -> Channel {
    Channel::connect(dial(control.secure, &control.roots(), shown).await.unwrap()).await.unwrap()
}

/// The identity in the certificate that a plain request gets.
async fn certified(channel: &Channel, token: Option<&str>) -> Result<SpiffeId, Code> {
    let chain = ask(channel, token, &request(&Default::default(), 0)).await.map_err(|status| status.code)?;
    Ok(SpiffeId::from_certificate(&certificates(&chain[0])[0]).unwrap())
}

#[tokio::test]
async fn a_caller_gets_only_its_proven_identity_and_never_a_ca() {
    let control = Control::start(&[]).await;
    let mut greedy = CertificateParams::new(["istiod".into()]).unwrap();
    greedy.subject_alt_names.push(SanType::URI(id("admin").to_string().try_into().unwrap()));
    greedy.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let (token, greedy) = (control.token(), request(&greedy, 0));
    let mut serials = Vec::new();
    for (shown, token, account) in [(None, Some(token.as_str()), "web"), (credential(&control.authority()), None, "db")]
    {
        let chain = ask(&connect(&control, shown).await, token, &greedy).await.unwrap();
        assert_eq!(chain[1..], [control.roots()]);
        let der = certificates(&chain[0]);
        let leaf = parse_x509_certificate(&der[0]).unwrap().1;
        assert!(leads_to(&der, &chain[1]) && !leaf.is_ca() && leaf.subject().iter().next().is_none());
        assert_eq!(leaf.subject_alternative_name().unwrap().unwrap().value.general_names.len(), 1);
        assert_eq!(SpiffeId::from_certificate(&der[0]), Some(id(account)));
        serials.push(leaf.raw_serial_as_string());
    }
    assert_ne!(serials[0], serials[1]);
    let other = prost_types::Struct { fields: [("ImpersonatedIdentity".into(), id("db").to_string().into())].into() };
    let for_another = IstioCertificateRequest { metadata: Some(other), ..greedy };
    let refusal = ask(&connect(&control, None).await, Some(&token), &for_another).await.unwrap_err();
    assert_eq!(refusal.code, Code::PermissionDenied);
    assert_eq!(control.metric("citadel_server_success_cert_issuance_count"), 2);
    assert!(control.metric("citadel_server_root_cert_expiry_seconds") > 9 * 365 * 24 * 3600);
}

#[tokio::test]
async fn lifetimes_are_capped() {
    let control = Control::start(&["--max-cert-lifetime", "48h"]).await;
    let channel = connect(&control, credential(&control.authority())).await;
    for (asked, granted) in [(3, 3), (0, 24 * 3600), (-1, 24 * 3600), (i64::MAX, 48 * 3600)] {
        let der = certificates(&ask(&channel, None, &request(&Default::default(), asked)).await.unwrap()[0]);
        let validity = parse_x509_certificate(&der[0]).unwrap().1.validity().clone();
        let backdated = 300;
        assert_eq!(validity.not_after.timestamp() - validity.not_before.timestamp() - backdated, granted);
    }
}

#[tokio::test]
async fn being_on_localhost_proves_nothing_and_plaintext_issues_nothing() {
    let control = Control::start(&[]).await;
    assert_eq!(certified(&connect(&control, None).await, None).await, Err(Code::Unauthenticated));
    let plaintext = Channel::connect(TcpStream::connect(control.plaintext).await.unwrap()).await.unwrap();
    assert_eq!(certified(&plaintext, Some(&control.token())).await, Err(Code::Unimplemented));
    assert_eq!(control.metric("citadel_server_authentication_failure_count"), 1);
}

#[tokio::test]
async fn unlisted_issuers_and_bad_claims_are_rejected_by_the_ca_and_by_xds() {
    let control = Control::start(&[]).await;
    let claims = [
        ("iss", json!("https://other.test")),
        ("aud", json!("other")),
        ("exp", json!(1)),
        ("sub", json!("web")),
        ("sub", json!(["system:serviceaccount:shop:web"])),
        ("sub", json!("system:serviceaccount:shop:web:more")),
        ("sub", json!("system:serviceaccount:shop/sa/admin:web")),
    ];
    let edited = claims.map(|(name, value)| control.issuer.token(|claims| claims[name] = value));
    let endless = control.issuer.token(|claims| drop(claims.as_object_mut().unwrap().remove("exp")));
    let channel = connect(&control, None).await;
    for token in edited.iter().chain(&[endless, Issuer::new().token(|_| {}), "junk".into()]) {
        assert_eq!(certified(&channel, Some(token)).await, Err(Code::Unauthenticated));
        assert_eq!(
            subscribe(&control, token, "a", ResourceType::Cluster).await.err().unwrap().code,
            Code::Unauthenticated
        );
    }
    subscribe(&control, &control.token(), "a", ResourceType::Cluster).await.unwrap().next().await.unwrap();
    assert_eq!(*control.peers.lock().unwrap(), [Some(id("web"))]);
}

#[tokio::test]
async fn an_issuer_is_found_by_discovery() {
    let issuer = Issuer::new();
    let jwks = issuer.jwks();
    let keys = Web::start(None, move |_| Reply::Body(jwks.clone())).await;
    let document = json!({"jwks_uri": keys.url}).to_string();
    let web = Web::start(None, move |path| match path {
        "/.well-known/openid-configuration" => Reply::Body(document.clone()),
        _ => Reply::Failure,
    })
    .await;
    let control = Control::start(&["--token-issuer", &web.url, "--jwks-allow-loopback"]).await;
    until("the keys are fetched", || keys.connections() > 0).await;
    let token = issuer.token(|claims| claims["iss"] = Value::from(web.url.as_str()));
    assert_eq!(certified(&connect(&control, None).await, Some(&token)).await, Ok(id("web")));
}

#[tokio::test]
async fn an_issuer_without_keys_accepts_no_token() {
    let web = Web::start(None, |_| Reply::Failure).await;
    let control = Control::start(&["--token-issuer", ISSUER, "--token-jwks", &web.url, "--jwks-allow-loopback"]).await;
    assert_eq!(certified(&connect(&control, None).await, Some(&control.token())).await, Err(Code::Unavailable));
}

#[tokio::test]
async fn requests_are_limited_in_size_and_rate() {
    let control = Control::start(&["--max-cert-rate", "1"]).await;
    let (channel, token) = (connect(&control, None).await, control.token());
    for (size, code) in [(100, Code::InvalidArgument), (40_000, Code::ResourceExhausted)] {
        let junk = IstioCertificateRequest { csr: "x".repeat(size), ..Default::default() };
        assert_eq!(ask(&channel, Some(&token), &junk).await.unwrap_err().code, code);
    }
    let mut refusal = None;
    for _ in 0..200 {
        refusal = certified(&channel, Some(&token)).await.err();
        if refusal.is_some() {
            break;
        }
    }
    assert_eq!(refusal, Some(Code::ResourceExhausted));
    assert_eq!(certified(&connect(&control, credential(&control.authority())).await, None).await, Ok(id("db")));
}

#[tokio::test]
async fn a_broken_folder_never_replaces_a_working_ca() {
    let control = Control::start(&[]).await;
    let (roots, signer) = (control.roots(), control.status(true)["signer"].clone());
    fs::write(control.ca_dir.join(Material::KEY), Material::generate("mesh").unwrap().key).unwrap();
    let fault = "ca-key.pem: the private key does not belong to the certificate";
    until("the error shows", || {
        control.status(true)["folder_error"].as_str().is_some_and(|error| error.ends_with(fault))
    })
    .await;
    assert_eq!(control.status(false)["folder_error"], "its files do not load");
    assert_eq!(control.status(true)["signer"], signer);
    let channel = Channel::connect(dial(control.secure, &roots, None).await.unwrap()).await.unwrap();
    assert_eq!(certified(&channel, Some(&control.token())).await, Ok(id("web")));
    let restart = Ca::start(&parse(&["--ca-dir", control.ca_dir.to_str().unwrap()]), "mesh", &mut Default::default());
    assert!(restart.err().unwrap().to_string().ends_with(fault));
}

#[tokio::test]
async fn a_dropped_root_proves_nothing_on_old_connections_or_new() {
    let control = Control::start(&[]).await;
    let old = control.authority();
    let open = connect(&control, credential(&old)).await;
    assert_eq!(certified(&open, None).await, Ok(id("db")));
    let Material { certificate, key, roots, .. } = Material::generate("mesh").unwrap();
    for (name, text) in [(Material::KEY, key), (Material::CERTIFICATE, certificate), (Material::ROOTS, roots)] {
        fs::write(control.ca_dir.join(name), text).unwrap();
    }
    let new = control.authority();
    until("the new CA is loaded", || control.status(false)["signer"] == new.certificate().fingerprint).await;
    assert_eq!(certified(&open, None).await, Err(Code::Unauthenticated));
    assert_eq!(certified(&open, Some(&control.token())).await, Ok(id("web")));
    let again = async {
        certified(
            &Channel::connect(dial(control.secure, &control.roots(), credential(&old)).await.ok()?).await.ok()?,
            None,
        )
        .await
        .ok()
    };
    assert_eq!(again.await, None);
    assert_eq!(certified(&connect(&control, credential(&new)).await, None).await, Ok(id("db")));
}

#[tokio::test]
async fn sessions_are_never_resumed() {
    let control = Control::start(&[]).await;
    let connector =
        tokio_rustls::TlsConnector::from(control.authority().client_config(credential(&control.authority())).unwrap());
    for _ in 0..2 {
        let socket = TcpStream::connect(control.secure).await.unwrap();
        let socket = connector.connect("istiod".try_into().unwrap(), socket).await.unwrap();
        assert_eq!(socket.get_ref().1.handshake_kind(), Some(HandshakeKind::Full));
        assert_eq!(certified(&Channel::connect(socket).await.unwrap(), None).await, Ok(id("db")));
    }
}
