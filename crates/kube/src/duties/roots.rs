//! Puts the mesh's roots in every namespace, where new proxies read them.

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams, PostParams},
    core::ObjectMeta,
};
use lateen_ca::Ca;
use lateen_identity::Material;
use tokio::{sync::watch, time::Instant};

use super::{rest, rewrites::Rewrites};
use crate::{
    Known,
    calls::{Failure, promptly},
    follow::{follow, named},
    revision::{OURS, our_labels},
};

pub(crate) const ROOT_CONFIG_MAP: &str = "istio-ca-root-cert";
const WRITES_AT_ONCE: usize = 8;

pub(super) async fn run(client: Client, ca: Ca, mut known: watch::Receiver<Known>, mut leads: watch::Receiver<bool>) {
    let mut maps = follow(Api::<ConfigMap>::all(client.clone()), named(ROOT_CONFIG_MAP));
    let (mut bundle, mut rewrites) = (ca.trust_bundle(), Rewrites::new());
    while leads.wait_for(|leads| *leads).await.is_ok() && maps.wait_for(Option::is_some).await.is_ok() {
        let roots = String::from_utf8_lossy(&ca.roots_pem()).into_owned();
        rewrites.forget_old(Instant::now());
        // A namespace that is made anew has a new age, and so a clean record.
        let due: Vec<_> = (known.borrow_and_update().mesh_namespaces())
            .filter_map(|namespace| {
                let (maps, key) = (maps.borrow(), (namespace.name.to_string(), ROOT_CONFIG_MAP.to_owned()));
                let map = maps.as_ref()?.get(&key);
                let (name, content) = (format!("ConfigMap {}/{}", key.0, key.1), (namespace.created, roots.clone()));
                let is_due = !map.is_some_and(|map| suffices(map, &roots)) && rewrites.allows(&name, &content);
                is_due.then_some((key.0, map.is_some(), name, content))
            })
            .collect();
        let writes = due.into_iter().map(|(namespace, exists, name, content)| {
            let maps = Api::namespaced(client.clone(), &namespace);
            async move { (write(maps, exists, &content.1).await, name, content) }
        });
        let mut has_failed = false;
        for (outcome, name, content) in stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).collect::<Vec<_>>().await
        {
            has_failed |= rewrites.conclude(name, content, outcome);
        }
        let news = async {
            tokio::select! {
                _ = known.changed() => {}
                _ = maps.changed() => {}
                _ = bundle.changed() => {}
            }
        };
        rest(has_failed, news).await;
    }
}

/// Another's ConfigMap may order or wrap the same roots otherwise, or hold more.
fn suffices(map: &ConfigMap, roots: &str) -> bool {
    let held = map.data.as_ref().and_then(|data| data.get(Material::ROOTS)).map_or("", String::as_str);
    if map.labels().get(OURS.0).is_some_and(|manager| manager == OURS.1) {
        return held == roots;
    }
    let [held, roots] = [held, roots].map(|pem| pem.split_whitespace().collect::<String>());
    roots.split_inclusive("ENDCERTIFICATE-----").all(|root| held.contains(root))
}

async fn write(maps: Api<ConfigMap>, exists: bool, roots: &str) -> Result<(), Failure> {
    let mut labels = our_labels();
    labels.insert("istio.io/config".into(), "true".into());
    let map = ConfigMap {
        metadata: ObjectMeta { name: Some(ROOT_CONFIG_MAP.into()), labels: Some(labels), ..ObjectMeta::default() },
        data: Some([(Material::ROOTS.into(), roots.into())].into()),
        ..ConfigMap::default()
    };
    match exists {
        true => promptly(maps.patch(ROOT_CONFIG_MAP, &PatchParams::default(), &Patch::Merge(&map))).await,
        false => promptly(maps.create(&PostParams::default(), &map)).await,
    }
    .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anothers_config_map_is_left_alone_while_it_has_our_roots() {
        let pem = |body: &str| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        let map = |roots: String, labels| ConfigMap {
            metadata: ObjectMeta { labels, ..ObjectMeta::default() },
            data: Some([("root-cert.pem".into(), roots)].into()),
            ..ConfigMap::default()
        };
        let (ours, more) = (pem("AAAA") + &pem("BBBB"), pem("CCCC") + &pem("BB\r\nBB") + &pem("AAAA"));
        assert!(suffices(&map(more.clone(), None), &ours));
        assert!(!suffices(&map(pem("AAAA"), None), &ours));
        assert!(!suffices(&map(more, Some(our_labels())), &ours), "a dropped root must leave ours");
        assert!(suffices(&map(ours.clone(), Some(our_labels())), &ours));
    }
}
