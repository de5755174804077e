//! Turns the pieces that come and go into the next snapshot.

use std::{collections::BTreeMap, sync::Arc};

use lateen_model::{
    Endpoints, Text, UpstreamId,
    native::{Local, Name, Piece},
};
use smol_str::ToSmolStr;

use super::{Config, Gate, Site};
use crate::{Shared, telemetry::Reporters, tls::Loaded, upstream::Upstream};

pub struct Update {
    pub name: Text,
    /// Absent, the piece is removed.
    pub piece: Option<Piece>,
}

/// What ties pieces together, by their names.
#[derive(Default)]
pub(crate) struct Store {
    pages: BTreeMap<Text, u32>,
    /// Under the names of both the upstream and its endpoints.
    upstreams: BTreeMap<Text, UpstreamId>,
    endpoints: BTreeMap<Text, Arc<Endpoints>>,
}

impl Store {
    pub(crate) fn apply(
        &mut self,
        shared: &Arc<Shared>,
        config: &mut Config,
        updates: impl IntoIterator<Item = Update>,
    ) {
        let directory = config.directory.clone();
        for Update { name, piece } in updates {
            match piece {
                Some(piece) => self.put(shared, config, name, piece),
                None => self.remove(config, &name),
            }
        }
        if !Arc::ptr_eq(&directory, &config.directory) {
            Arc::make_mut(&mut config.directory).settle();
            config.admission += 1;
        }
    }

    fn put(&mut self, shared: &Arc<Shared>, config: &mut Config, name: Text, piece: Piece) {
        match piece {
            Piece::Local(local) => {
                config.upstreams.values().for_each(|upstream| upstream.set_local(local.clone()));
                renew_reporters(shared, config, &local);
                config.local = Some(local);
                config.admission += 1;
            }
            Piece::Index(index) => {
                let directory = Arc::make_mut(&mut config.directory);
                if let Some(old) = self.pages.insert(name, directory.add(&index)) {
                    directory.remove(old);
                }
            }
            Piece::Listener(listener) => {
                config.gates.insert(name, Gate::new(listener, &config.reporters));
                config.admission += 1;
            }
            Piece::Host(host) => drop(config.sites.insert(name, Site::new(host))),
            Piece::Upstream(spec) if config.upstreams.get(&spec.id).is_some_and(|old| old.spec == spec) => {}
            Piece::Upstream(spec) => {
                let (id, endpoints) = (spec.id.clone(), Name::Endpoints(&spec.id).to_smolstr());
                let local = config.local.clone().unwrap_or_default();
                config
                    .upstreams
                    .insert(id.clone(), Upstream::new(spec, self.endpoints.get(&endpoints).cloned(), local));
                self.upstreams.extend([(name, id.clone()), (endpoints, id)]);
            }
            Piece::Endpoints(endpoints) => {
                if let Some(upstream) = self.upstreams.get(&name).and_then(|id| config.upstreams.get(id)) {
                    upstream.set_endpoints(endpoints.clone());
                }
                self.endpoints.insert(name, endpoints);
            }
            Piece::Credential(credential) => {
                let loaded = Loaded::new(&credential).inspect_err(|error| tracing::warn!("cannot use {name}: {error}"));
                config.credentials.remove(&name);
                config.credentials.extend(loaded.ok().map(|loaded| (name, loaded)));
                config.trust += 1;
                config.admission += 1;
            }
        }
    }

    /// An upstream keeps its last endpoints when they are removed, since it leaves with them.
    fn remove(&mut self, config: &mut Config, name: &str) {
        config.sites.remove(name);
        if let Some(page) = self.pages.remove(name) {
            Arc::make_mut(&mut config.directory).remove(page);
        }
        if self.endpoints.remove(name).is_none()
            && let Some(id) = self.upstreams.get(name).filter(|id| Name::Upstream(id).to_smolstr() == name).cloned()
        {
            config.upstreams.remove(&id);
            self.upstreams.remove(name);
            self.upstreams.remove(&Name::Endpoints(&id).to_smolstr());
        }
        let was_credential = config.credentials.remove(name).is_some();
        config.trust += u64::from(was_credential);
        config.admission += u64::from(config.gates.remove(name).is_some() || was_credential);
    }
}

/// A connection finds its reporter in its gate, so those are made anew too.
fn renew_reporters(shared: &Arc<Shared>, config: &mut Config, local: &Local) {
    if config.local.as_ref().is_some_and(|old| old.telemetry == local.telemetry && old.workload == local.workload) {
        return;
    }
    config.reporters = Arc::new(Reporters::new(shared, local));
    config.gates.values_mut().for_each(|gate| {
        *gate = Gate::new(gate.listener.clone(), &config.reporters);
        gate.usage.note();
    });
}
