//! Lists one kind and then watches it, for as long as the process runs. No failure removes a resource, but
//! for the lasting absence of its CRD.

use std::pin::pin;

use anyhow::anyhow;
use futures_util::StreamExt;
use kube::{
    Api, Client,
    runtime::watcher::{self, Event},
};
use lateen_api::Kind;
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    Revision, Update,
    calls::{Backoff, LONGEST_PAUSE},
    collection::Collection,
    object::{Object, Type},
};

/// An API server that is starting may deny that a kind exists, so one such answer removes nothing.
const ABSENCES: u32 = 4;
/// These are large, or many, and never a certificate.
pub(crate) const USEFUL_SECRETS: &str = "type!=helm.sh/release.v1,type!=kubernetes.io/service-account-token";

/// Each watch gives one `Listed` or `NotInstalled`, after the changes of its first list.
pub(crate) enum News {
    Changes(Vec<Update>),
    Listed,
    NotInstalled(String),
    Unusable(anyhow::Error),
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}

pub(crate) async fn run(client: Client, kind: Kind, revision: Revision, outbox: UnboundedSender<News>) {
    // The receiver outlives every watch.
    let mut tell = |news| drop(outbox.send(news));
    let settings = watcher::Config::default();
    let settings = if kind == Kind::Secret { settings.fields(USEFUL_SECRETS) } else { settings };
    let (mut collection, mut is_first) = (Collection::new(revision), true);
    let (mut backoff, mut last_failure, mut absences) = (Backoff::default(), None, 0);
    loop {
        // An older CRD may lack the newer versions, which all have one schema.
        for of in kind.versions().iter().map(|version| Type { kind, version }) {
            let mut events = pin!(watcher::watcher(Api::<Object>::all_with(client.clone(), &of), settings.clone()));
            while let Some(event) = events.next().await {
                let error = match event {
                    Ok(event) => {
                        let (has_worked, is_listed) = (!matches!(event, Event::Init), matches!(event, Event::InitDone));
                        collection.take(of, event, &mut tell);
                        if is_listed && std::mem::take(&mut is_first) {
                            tell(News::Listed);
                        }
                        if has_worked {
                            (backoff, last_failure, absences) = (Backoff::default(), None, 0);
                        }
                        continue;
                    }
                    Err(error) => error,
                };
                let (code, name) = (status_code(&error), of.full_name());
                let is_news = last_failure.replace(code) != Some(code);
                match code {
                    Some(404) => break,
                    // The watcher lists again.
                    Some(410) => {}
                    Some(401 | 403) if is_news => {
                        let help = format!("its account needs `list` and `watch` on {name} in all namespaces");
                        tell(News::Unusable(
                            anyhow!("{error}").context(format!("the API server refuses the control plane: {help}")),
                        ));
                    }
                    _ if is_news => tracing::warn!("cannot watch {name}, and will try again: {error}"),
                    _ => {}
                }
                backoff.wait().await;
            }
        }
        if std::mem::take(&mut is_first) {
            tell(News::NotInstalled(Type { kind, version: "" }.full_name()));
        }
        absences = ABSENCES.min(absences + 1);
        if absences == ABSENCES {
            collection.clear(&mut tell);
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
}
