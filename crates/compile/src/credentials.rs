//! Certificates and keys that are stored in Secrets and ConfigMaps.

use std::sync::Arc;

use lateen_api::kube::Secret;
use lateen_model::{Credential, Private, Stored, StoredIn, Text};
use smol_str::format_smolstr;

use crate::{
    Cx,
    proxy::{Clearance, IsCleared},
    store::object,
};

/// In a proxy's own namespace, this ending names the roots that go with a secret.
pub const ROOTS_SUFFIX: &str = "-cacert";

/// What `credentialName` refers to, for a proxy in `namespace`.
pub(crate) fn named(namespace: &Text, name: &str, roots: bool) -> Stored {
    let own = |place, name: &str| Stored { place, namespace: namespace.clone(), name: name.into(), roots };
    match name.strip_prefix("configmap://") {
        // Only public certificates are kept from ConfigMaps, so any namespace's may be named.
        Some(path) => match path.split_once('/') {
            Some((namespace, name)) => Stored { namespace: namespace.into(), ..own(StoredIn::ConfigMap, name) },
            None => own(StoredIn::ConfigMap, path),
        },
        None => {
            let name = name.strip_prefix("kubernetes://").unwrap_or(name);
            own(StoredIn::OwnSecret, name.strip_suffix(ROOTS_SUFFIX).filter(|_| roots).unwrap_or(name))
        }
    }
}

/// The credential, checked so that no proxy will reject it, or why it cannot be used.
pub fn credential(cx: &Cx, stored: &Stored) -> Result<Arc<Credential>, Text> {
    let Stored { place, namespace, name, roots } = stored;
    let secret = |name: &str| object!(cx, Secret, namespace, name);
    let missing = |kind| format_smolstr!("there is no {kind} {namespace}/{name}");
    let credential = match (place, roots) {
        (StoredIn::ConfigMap, true) => {
            let map =
                object!(cx, ConfigMap, namespace, name).ok_or_else(|| missing("ConfigMap with `ca.crt` named"))?;
            trusted(map.spec.ca_crt.as_bytes(), map.spec.ca_crl.as_ref().map(|crl| crl.as_bytes()))
        }
        (StoredIn::ConfigMap, false) => Err("a ConfigMap cannot hold a private key".into()),
        (_, true) => {
            let apart = || secret(&format!("{name}{ROOTS_SUFFIX}")).filter(|_| *place == StoredIn::OwnSecret);
            let secret = apart().or_else(|| secret(name)).ok_or_else(|| missing("Secret"))?;
            let certificates = entry(&secret.spec, ["cacert", "ca.crt"]).ok_or_else(|| "it has no `ca.crt`".to_owned());
            certificates.and_then(|certificates| trusted(certificates, entry(&secret.spec, ["crl", "ca.crl"])))
        }
        (_, false) if name.ends_with(ROOTS_SUFFIX) => {
            Err(format!("a name that ends in `{ROOTS_SUFFIX}` is for roots only"))
        }
        (_, false) => key_pair(&secret(name).ok_or_else(|| missing("Secret"))?.spec),
    };
    credential.map(Arc::new).map_err(|reason| format_smolstr!("{namespace}/{name} cannot be used: {reason}"))
}

/// `None` if the proxy may not have it.
pub fn credential_for_proxy(cx: &Cx, stored: &Stored) -> Option<Arc<Credential>> {
    cx.ask(IsCleared(Clearance::needed_for(stored))).then(|| cx.get(credential, stored).ok())?
}

/// Whether the proxy will be sent these. Configuration that names one that it won't would never become active.
pub(crate) fn available<'a>(cx: &Cx, stored: impl IntoIterator<Item = &'a Stored>) -> bool {
    fn is_usable(cx: &Cx, stored: &Stored) -> bool {
        let is_missing =
            || stored.place != StoredIn::ConfigMap && object!(cx, Secret, &stored.namespace, &stored.name).is_none();
        cx.get(credential, stored).is_ok() || crate::store::settings(cx).presumes_secrets && is_missing()
    }
    stored.into_iter().all(|stored| cx.ask(IsCleared(Clearance::needed_for(stored))) && cx.get(is_usable, stored))
}

fn entry<'a, const N: usize>(secret: &'a Secret, keys: [&str; N]) -> Option<&'a [u8]> {
    keys.iter().filter_map(|key| secret.data.get(*key)).map(|bytes| &**bytes).find(|bytes| !bytes.is_empty())
}

fn key_pair(secret: &Secret) -> Result<Credential, String> {
    let pair = |chain, key| entry(secret, [chain]).zip(entry(secret, [key]));
    let (chain, key) = pair("cert", "key").or(pair("tls.crt", "tls.key")).ok_or("it needs `tls.crt` and `tls.key`")?;
    lateen_identity::check_tls_key_pair(chain, key).map_err(|error| error.to_string())?;
    Ok(Credential::KeyPair { chain: chain.into(), key: Private(key.into()) })
}

fn trusted(certificates: &[u8], revocation_list: Option<&[u8]>) -> Result<Credential, String> {
    lateen_identity::check_roots(certificates).map_err(|error| error.to_string())?;
    revocation_list.map(lateen_identity::check_crl).transpose().map_err(|error| error.to_string())?;
    Ok(Credential::Roots { certificates: certificates.into(), revocation_list: revocation_list.map(Arc::from) })
}
