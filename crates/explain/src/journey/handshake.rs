//! A proxy's end of a TLS handshake.

use lateen_api::Text;
use lateen_compile::{Cx, credential};
use lateen_identity::is_for_name;
use lateen_model::{Credential, KeyPair, Roots, ServerTls, TlsVersion, Verification};

use super::{Call, Hello, Layer, Log};
use crate::{
    explanation::{Doubt, Topic},
    phrases::some_of,
};

/// Takes the layer off, and gives the name that the client has proven. A failure says whether the server denies it.
pub(super) fn accept(
    cx: &Cx,
    log: &mut Log,
    tls: &ServerTls,
    identity: Option<&Text>,
    call: &mut Call,
) -> Result<Option<Text>, bool> {
    let outcome = match call.layers.pop() {
        Some(Layer::Tls(hello)) => {
            call.was_mutual = hello.announced.is_some() && tls.client_auth.is_some();
            check_version(tls, &hello)
                .and_then(|()| check_stored(cx, log, tls, &hello))
                .and_then(|()| check_server(log, tls, identity, &hello))
                .map_err(|why| (why, false))
                .and_then(|()| check_client(log, tls, &hello).map_err(|why| (why, true)))
        }
        _ => Err(("it wants TLS, and the connection has none".into(), true)),
    };
    match &outcome {
        Ok(Some(peer)) => log.note(Topic::Tls, format!("it ends TLS; the caller is {peer}")),
        Ok(None) => log.note(Topic::Tls, "it ends TLS; the caller proves no name"),
        Err((why, _)) => log.note(Topic::Tls, format!("the handshake fails: {why}")),
    }
    outcome.map_err(|(_, is_denied)| is_denied)
}

fn check_version(tls: &ServerTls, hello: &Hello) -> Result<(), String> {
    let (least, most) = (tls.parameters.min_version, tls.parameters.max_version);
    let taken = least.unwrap_or(TlsVersion::V1_2)..=most.unwrap_or(TlsVersion::V1_3);
    match hello.version {
        Some(version) if !taken.contains(&version) => Err("it does not take that version of TLS".into()),
        _ => Ok(()),
    }
}

fn check_stored(cx: &Cx, log: &mut Log, tls: &ServerTls, hello: &Hello) -> Result<(), String> {
    let mut chains = Vec::new();
    for stored in tls.stored() {
        let name = format!("{}/{}", stored.namespace, stored.name);
        match cx.get(credential, stored).as_deref() {
            Ok(Credential::KeyPair { chain, .. }) => chains.push((name, chain.clone())),
            Ok(Credential::Roots { .. }) => {}
            Err(_) => {
                log.doubt(Doubt::Certificate, format!("the Secret {name} is not here, and is taken to be sound"), None)
            }
        }
    }
    match (&hello.wanted_name, chains.first()) {
        (Some(wanted), Some((secret, _))) if !chains.iter().any(|(_, chain)| is_for_name(chain, wanted)) => {
            Err(format!("the certificate in the Secret {secret} is not for {wanted}"))
        }
        _ => Ok(()),
    }
}

fn check_server(log: &mut Log, tls: &ServerTls, identity: Option<&Text>, hello: &Hello) -> Result<(), String> {
    let Some(wanted) = &hello.verification else { return Ok(()) };
    match (wanted.roots == Roots::Mesh, identity.filter(|_| tls.key_pairs == [KeyPair::Mesh])) {
        (true, Some(identity)) => check_name(wanted, identity, "the server"),
        (true, None) => Err("the caller wants a certificate of the mesh, and this server has another".into()),
        (false, _) => {
            log.doubt(Doubt::Certificate, "the server's certificate must pass the caller's checks", None);
            Ok(())
        }
    }
}

fn check_client(log: &mut Log, tls: &ServerTls, hello: &Hello) -> Result<Option<Text>, String> {
    let Some(auth) = &tls.client_auth else { return Ok(None) };
    let Some(name) = &hello.certificate else {
        return if auth.required {
            Err("it wants a client certificate, and the caller has none".into())
        } else {
            Ok(None)
        };
    };
    let (wanted, is_of_mesh) = (&auth.verification, hello.announced.is_some());
    if auth.accept_untrusted {
        return Ok(name.clone());
    }
    if wanted.roots == Roots::Mesh && !is_of_mesh {
        return Err("it wants a certificate of the mesh, and the caller has another".into());
    }
    let is_pinned =
        !wanted.key_pins.is_empty() || !wanted.certificate_pins.is_empty() || wanted.revocation_list.is_some();
    if is_pinned || name.is_none() || is_of_mesh && wanted.roots != Roots::Mesh {
        log.doubt(Doubt::Certificate, "the caller's certificate must pass the server's checks", None);
    }
    name.iter().try_for_each(|name| check_name(wanted, name, "the caller"))?;
    Ok(name.clone())
}

fn check_name(wanted: &Verification, name: &Text, whose: &str) -> Result<(), String> {
    let own = std::slice::from_ref(name);
    if wanted.takes_names(own, own, &[]) {
        return Ok(());
    }
    let domains = wanted.trust_domains.iter().map(|domain| format!("any in {domain}"));
    let taken: Vec<_> = wanted.names.iter().map(Text::to_string).chain(domains).collect();
    Err(format!("{whose} is {name}, and the names that are taken are {}", some_of(&taken)))
}
