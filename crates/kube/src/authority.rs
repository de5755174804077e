//! The CA's files, in the Secrets that Istio keeps them in.

use anyhow::{Context, Result};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, ResourceExt, api::PostParams, core::ObjectMeta};
use lateen_ca::Stored;
use lateen_identity::Material;
use tokio::sync::watch;

use crate::{
    Cluster, Revision,
    calls::patiently,
    follow::{Followed, follow, named, only},
    revision::our_labels,
};

/// The operator's own, which wins.
const PLUGGED_IN: &str = "cacerts";
const SELF_SIGNED: &str = "istio-ca-secret";

impl Cluster {
    /// If there is neither Secret, it stores a new root. Of replicas that start together, the first to write wins.
    pub async fn authority(&self, revision: &Revision, trust_domain: &str) -> Result<watch::Receiver<Stored>> {
        let secrets = Api::<Secret>::namespaced(self.client(), &revision.namespace);
        let mut followed = [PLUGGED_IN, SELF_SIGNED].map(|name| follow(secrets.clone(), named(name)));
        if chosen(&mut followed).await.is_none() {
            let (secret, plain) = (self_signed(Material::generate(trust_domain)?), PostParams::default());
            let place = format!("Secret {}/{SELF_SIGNED}", revision.namespace);
            match patiently("store a new root", || secrets.create(&plain, &secret)).await {
                Ok(_) => tracing::info!("created a self-signed root in the {place}"),
                Err(failure) if failure.is_conflict() => {}
                Err(failure) => return Err(failure).context(format!("cannot create the {place}")),
            }
        }
        let first = loop {
            match chosen(&mut followed).await {
                Some(stored) => break stored,
                None => changed(&mut followed).await,
            }
        };
        let (current, stored) = watch::channel(first);
        tokio::spawn(async move {
            while !current.is_closed() {
                changed(&mut followed).await;
                match chosen(&mut followed).await {
                    Some(new) => drop(current.send_if_modified(|old| std::mem::replace(old, new) != *old)),
                    None => tracing::error!("the CA's Secret is gone; restore it, or a restart will make a new root"),
                }
            }
        });
        Ok(stored)
    }
}

async fn changed([first, second]: &mut [Followed<Secret>; 2]) {
    tokio::select! {
        _ = first.changed() => {}
        _ = second.changed() => {}
    }
}

async fn chosen([first, second]: &mut [Followed<Secret>; 2]) -> Option<Stored> {
    let secret = only(first).await.or(only(second).await)?;
    let place = format!("Secret {}/{}", secret.namespace().unwrap_or_default(), secret.name_any());
    Some(Stored { place, material: material(&secret) })
}

/// Reads Istio's own keys, or those of `kubernetes.io/tls`, which cert-manager writes.
fn material(secret: &Secret) -> Material {
    let entry = |keys: [&str; 2]| {
        let found = keys.iter().filter_map(|key| secret.data.as_ref()?.get(*key)).find(|bytes| !bytes.0.is_empty());
        found.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned())
    };
    let certificate = entry([Material::CERTIFICATE, "tls.crt"]).unwrap_or_default();
    Material {
        key: entry([Material::KEY, "tls.key"]).unwrap_or_default(),
        // A root that Istio made is stored with no bundle.
        roots: entry([Material::ROOTS, "ca.crt"]).unwrap_or_else(|| certificate.clone()),
        chain: entry([Material::CHAIN, "tls.crt"]).unwrap_or_default(),
        certificate,
    }
}

/// As Istio would store it, so that an Istio installed later has the same root.
fn self_signed(Material { certificate, key, roots, .. }: Material) -> Secret {
    let files = [(Material::CERTIFICATE, certificate), (Material::KEY, key), (Material::ROOTS, roots)];
    Secret {
        metadata: ObjectMeta { name: Some(SELF_SIGNED.into()), labels: Some(our_labels()), ..ObjectMeta::default() },
        type_: Some("istio.io/ca-root".into()),
        data: Some(files.map(|(name, text)| (name.into(), ByteString(text.into()))).into()),
        ..Secret::default()
    }
}

#[cfg(test)]
mod tests {
    use lateen_identity::Authority;

    use super::*;

    #[test]
    fn each_way_to_store_a_root_gives_the_same_authority() {
        let made = Material::generate("mesh").unwrap();
        let (certificate, key) = (made.certificate.as_str(), made.key.as_str());
        let secret = |entries: &[(&str, &str)]| Secret {
            data: Some(entries.iter().map(|(name, text)| ((*name).into(), ByteString((*text).into()))).collect()),
            ..Secret::default()
        };
        let forms = [
            self_signed(made.clone()),
            secret(&[("ca-cert.pem", certificate), ("ca-key.pem", key), ("root-cert.pem", ""), ("cert-chain.pem", "")]),
            secret(&[("tls.crt", certificate), ("tls.key", key), ("ca.crt", certificate)]),
        ];
        let roots =
            |material: &Material| Authority::from_material(material, "".as_ref()).unwrap().roots_pem().to_owned();
        for form in forms {
            assert_eq!(roots(&material(&form)), roots(&made));
        }
    }
}
