//! The engine with the mesh's inputs and indexes.

use std::time::Instant;

use lateen_api::{Resource, ResourceId};

use crate::{
    Account, Engine, KeyWant, Settings, access, gateway,
    grace::{self, Grace},
    policy, proxy, registry, routing, sidecar,
    store::Resources,
};

/// A resource as it now is, or `None` if it is gone.
pub type Change = (ResourceId, Option<Resource>);

pub struct Compiler {
    engine: Engine,
    grace: Grace,
}

impl Compiler {
    /// Starts from what is stored, all of which applies at once.
    pub fn new(settings: Settings, resources: impl IntoIterator<Item = Resource>) -> Self {
        let mut engine = Engine::default();
        for add_indexes in [
            registry::add_indexes,
            policy::add_indexes,
            sidecar::add_indexes,
            routing::add_indexes,
            gateway::add_indexes,
            access::add_indexes,
            proxy::add_indexes,
            grace::add_indexes,
            crate::ambient::add_indexes,
        ] {
            add_indexes(&mut engine);
        }
        engine.set::<Settings>(&(), Some(settings));
        for resource in resources {
            engine.set::<Resources>(&resource.id(), Some(resource));
        }
        Self { engine, grace: Grace::default() }
    }

    /// Takes a batch of changes. Call it with none when [`deadline`](Self::deadline) comes.
    ///
    /// Returns the resources that have been written, which are not those that are being held back.
    pub fn apply(&mut self, changes: Vec<Change>, now: Instant) -> Vec<ResourceId> {
        self.grace.apply(&mut self.engine, changes, now)
    }

    /// Takes the key set, as JSON, that was fetched for a want; or forgets it.
    pub fn set_keys(&mut self, want: &KeyWant, keys: Option<lateen_model::Text>) {
        self.engine.set::<access::FetchedKeys>(want, keys);
    }

    /// Takes the cluster's word on whether an account may read its namespace's Secrets; or forgets it.
    pub fn set_secret_reader(&mut self, account: &Account, is_allowed: Option<bool>) {
        self.engine.set::<proxy::SecretReaders>(account, is_allowed);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.grace.deadline()
    }

    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }
}
