//! A small set of objects, kept current.

use std::{collections::BTreeMap, fmt::Debug, pin::pin};

use futures_util::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    runtime::watcher::{Config, Event, watcher},
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::calls::Backoff;

/// By namespace and name. `None` until the first list is whole.
pub type Followed<K> = watch::Receiver<Option<BTreeMap<(String, String), K>>>;

pub(crate) fn named(name: &str) -> Config {
    Config::default().fields(&format!("metadata.name={name}"))
}

/// The watch ends when nobody looks any more.
pub fn follow<K>(api: Api<K>, which: Config) -> Followed<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let (current, followed) = watch::channel(None);
    tokio::spawn(async move {
        tokio::select! {
            () = keep(api, which, &current) => {}
            () = current.closed() => {}
        }
    });
    followed
}

async fn keep<K>(api: Api<K>, which: Config, current: &watch::Sender<Option<BTreeMap<(String, String), K>>>)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let key = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
    let trimmed = |mut object: K| {
        object.meta_mut().managed_fields = None;
        object
    };
    let (mut events, mut listed, mut backoff) = (pin!(watcher(api, which)), BTreeMap::new(), Backoff::default());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(it)) => drop(listed.insert(key(&it), trimmed(it))),
            Ok(Event::InitDone) => {
                backoff = Backoff::default();
                current.send_replace(Some(std::mem::take(&mut listed)));
            }
            Ok(Event::Apply(it)) => {
                current.send_modify(|all| drop(all.get_or_insert_default().insert(key(&it), trimmed(it))))
            }
            Ok(Event::Delete(it)) => current.send_modify(|all| drop(all.get_or_insert_default().remove(&key(&it)))),
            // The source's own watches report an outage, and missing rights are reported at start-up.
            Err(error) => {
                tracing::debug!("a watch has failed, and will be tried again: {error}");
                backoff.wait().await;
            }
        }
    }
}

/// The one object that is followed, once it is known whether it exists.
pub(crate) async fn only<K: Clone>(followed: &mut Followed<K>) -> Option<K> {
    let all = followed.wait_for(Option::is_some).await.ok()?;
    all.as_ref()?.values().next().cloned()
}
