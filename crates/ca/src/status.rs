//! What `GET /ca/status` says: the authority in force, and how far the proxies are with its trust bundle.

use std::collections::BTreeSet;

use lateen_identity::Authority;
use lateen_xds::{OpenStream, Uptake};
use serde::{Deserialize, Serialize};

use crate::metrics::unix_seconds;
use crate::reload::{InForce, bundle_table};

pub(crate) const FORMAT: u32 = 1;
const MAX_NAMES: usize = 100;

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) format: u32,
    #[serde(flatten)]
    pub(crate) fingerprints: Fingerprints,
    /// In seconds since 1970.
    expires: i64,
    pub(crate) folder_error: Option<String>,
    pub(crate) done: usize,
    pub(crate) waiting: Proxies,
    /// On the TLS port, but not subscribed to the trust bundle.
    pub(crate) unable: Proxies,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprints {
    signer: String,
    roots: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proxies {
    pub count: usize,
    /// Some of them, or none if the control plane withholds names.
    pub names: Vec<String>,
}

impl Fingerprints {
    pub(crate) fn of(authority: &Authority) -> Self {
        let roots = authority.trust_bundle().iter().map(|root| root.fingerprint.clone()).collect();
        Self { signer: authority.certificate().fingerprint.clone(), roots }
    }
}

impl Proxies {
    pub(crate) fn add(&mut self, count: usize, names: impl IntoIterator<Item = String>) {
        self.count += count;
        self.names.extend(names.into_iter().take(MAX_NAMES.saturating_sub(self.names.len())));
    }
}

impl Status {
    pub(crate) fn new(in_force: &InForce, streams: &[OpenStream], details: bool) -> Self {
        let authority = in_force.authority.current();
        // Derived from the same authority as the fingerprints, so that the counts are never about another bundle.
        let current = Uptake::Acknowledged(bundle_table(&authority).version());
        let subscribed = streams.iter().filter(|open| open.trust_bundle != Uptake::Unsubscribed);
        let followers: BTreeSet<_> = subscribed.map(|open| (&open.node_id, &open.identity)).collect();
        let (mut done, mut waiting, mut unable) = (0, Proxies::default(), Proxies::default());
        for open in streams {
            let name = |note| details.then(|| format!("{}{note}", open.node_id));
            match open.trust_bundle {
                uptake if uptake == current => done += 1,
                Uptake::Pending | Uptake::Acknowledged(_) => waiting.add(1, name("")),
                Uptake::Rejected => waiting.add(1, name(" (rejected the bundle)")),
                // A plaintext stream has no certificate from here, and a proxy may follow on another of its streams.
                Uptake::Unsubscribed
                    if open.identity.is_none() || followers.contains(&(&open.node_id, &open.identity)) => {}
                Uptake::Unsubscribed => unable.add(1, name("")),
            }
        }
        let folder_error = in_force.folder_error.borrow().clone();
        Self {
            format: FORMAT,
            fingerprints: Fingerprints::of(&authority),
            expires: unix_seconds(authority.expires()),
            folder_error: folder_error.map(|error| if details { error } else { "its files do not load".into() }),
            done,
            waiting,
            unable,
        }
    }
}
