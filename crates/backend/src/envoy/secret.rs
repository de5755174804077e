//! Stored credentials, as SDS resources.

use std::collections::BTreeMap;

use lateen_compile::{Cx, ROOTS_SUFFIX, credential};
use lateen_model::{Credential, Stored, StoredIn};
use lateen_proto_envoy::envoy::extensions::transport_sockets::tls::v3::{
    CertificateValidationContext, Secret, TlsCertificate, secret::Type,
};
use lateen_xds::{Resource, ResourceType, Table};

use crate::{
    paging::page,
    wire::{Needs, inline},
};

pub(super) fn name(Stored { place, namespace, name, roots }: &Stored) -> String {
    let suffix = if *roots { ROOTS_SUFFIX } else { "" };
    match place {
        StoredIn::OwnSecret => format!("kubernetes://{name}{suffix}"),
        StoredIn::Secret => format!("kubernetes-gateway://{namespace}/{name}{suffix}"),
        StoredIn::ConfigMap => format!("configmap://{namespace}/{name}{suffix}"),
    }
}

pub(super) fn table<'a>(cx: &Cx, stored: impl Iterator<Item = &'a Stored>) -> Table {
    let distinct: BTreeMap<_, _> = stored.map(|stored| (name(stored), stored)).collect();
    page(distinct.into_values().filter_map(|stored| cx.get(resource, stored)).collect())
}

fn resource(cx: &Cx, stored: &Stored) -> Option<Resource> {
    let content = match &*cx.get(credential, stored).ok()? {
        Credential::KeyPair { chain, key } => Type::TlsCertificate(TlsCertificate {
            certificate_chain: inline(chain),
            private_key: inline(&key.0),
            ..Default::default()
        }),
        Credential::Roots { certificates, revocation_list } => Type::ValidationContext(CertificateValidationContext {
            trusted_ca: inline(certificates),
            crl: revocation_list.as_deref().and_then(inline),
            ..Default::default()
        }),
    };
    let secret = Secret { name: name(stored), r#type: Some(content) };
    Some(Resource::new(ResourceType::Secret, &secret.name, vec![Needs::default().chunk(&secret)]))
}
