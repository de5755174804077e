//! Fetches the token issuers' keys that the compiler wants.

use std::{collections::BTreeSet, sync::mpsc::Sender};

use lateen_ca::jwks::{FetchOptions, KeyFetcher, KeySource, Want};
use lateen_compile::KeyWant;

use crate::driver::Message;

pub(crate) struct Keys {
    fetcher: KeyFetcher,
    /// Those of the latest wants for which nothing has come since.
    awaited: BTreeSet<KeyWant>,
}

impl Keys {
    /// Call it within a runtime.
    pub(crate) fn new(options: FetchOptions, messages: Sender<Message>) -> Self {
        let fetcher = KeyFetcher::new(options, move |Want { source, timeout }, keys| {
            let (KeySource::Uri(url) | KeySource::Discovery(url)) = source;
            let want =
                KeyWant { url: url.into(), discover: matches!(source, KeySource::Discovery(_)), timeout: *timeout };
            drop(messages.send(Message::Keys(want, keys.to_json().into())));
        });
        Self { fetcher, awaited: BTreeSet::new() }
    }

    pub(crate) fn want(&mut self, wants: &[KeyWant]) {
        self.awaited = wants.iter().cloned().collect();
        self.fetcher.set_wants(wants.iter().map(|KeyWant { url, discover, timeout }| Want {
            source: if *discover { KeySource::Discovery(url.to_string()) } else { KeySource::Uri(url.to_string()) },
            timeout: *timeout,
        }));
    }

    pub(crate) fn arrived(&mut self, want: &KeyWant) {
        self.awaited.remove(want);
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.awaited.is_empty()
    }
}
