//! What the agent itself wants of the control plane: the trust bundle and the name table.

use anyhow::Result;
use bytes::Bytes;
use lateen_proto::istio::{NameTable, ProxyConfig};
use lateen_xds::{ResourceType, Status, Variant};
use prost::Message;
use tokio::sync::{mpsc, watch};

use super::wire::{self, Singleton};
use crate::agent::dns::Names;
use crate::agent::identity::Roots;
use crate::agent::{Agent, Settings, ambient};

pub(super) fn wanted(settings: &Settings) -> Vec<ResourceType> {
    // Roots from a server that has proven nothing would let anyone on the path into the mesh.
    let follows_bundle = settings.certificates.mounted.is_none() && !settings.discovery.is_plaintext;
    let kinds = [(ResourceType::TrustBundle, follows_bundle), (ResourceType::NameTable, settings.dns.is_some())];
    kinds.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(kind, _)| kind).collect()
}

/// The agent's part in one stream.
pub(super) struct Subscriptions<'a> {
    agent: &'a Agent,
    variant: Variant,
    kinds: &'a [ResourceType],
    outbox: mpsc::Sender<Bytes>,
    /// The latest usable bundle, and the request that acknowledges it.
    bundle: watch::Sender<Option<(Roots, Bytes)>>,
}

impl<'a> Subscriptions<'a> {
    pub(super) fn new(
        agent: &'a Agent,
        variant: Variant,
        kinds: &'a [ResourceType],
        outbox: mpsc::Sender<Bytes>,
    ) -> Self {
        Self { agent, variant, kinds, outbox, bundle: watch::Sender::default() }
    }

    pub(super) async fn request(&self, kinds: &[ResourceType]) {
        for kind in kinds {
            self.send(wire::subscription(self.variant, *kind, None)).await;
        }
    }

    /// Handles a response if it is for the agent, and says whether it was.
    pub(super) async fn take(&self, response: &Bytes) -> Result<bool, Status> {
        let kind = wire::kind_of(response)?;
        if let (Some(ResourceType::Model), Some(native)) = (kind, &self.agent.native) {
            self.send(super::model::take(native, response)?).await;
            return Ok(true);
        }
        if let (Some(ResourceType::Address | ResourceType::Authorization), Some(own)) = (kind, &self.agent.ambient) {
            self.send(ambient::take(own, response)?).await;
            return Ok(true);
        }
        let Some(kind) = kind.filter(|kind| self.kinds.contains(kind)) else { return Ok(false) };
        let response = Singleton::decode(self.variant, kind, response)?;
        let outcome = match kind {
            ResourceType::TrustBundle => self.take_bundle(&response),
            _ => self.take_names(&response),
        };
        match outcome {
            Ok(Acknowledge::Now) => self.send(response.reply(self.variant, None)).await,
            Ok(Acknowledge::AfterHandOver) => {}
            Err(error) => {
                tracing::warn!(?kind, "rejected a resource: {error:#}");
                self.send(response.reply(self.variant, Some(format!("{error:#}")))).await;
            }
        }
        Ok(true)
    }

    fn take_bundle(&self, response: &Singleton) -> Result<Acknowledge> {
        let pems = ProxyConfig::decode(response.resource.clone().unwrap_or_default())?.ca_certificates_pem;
        // A control plane that keeps no bundle leaves the roots to the CA's answers.
        if pems.is_empty() {
            return Ok(Acknowledge::Now);
        }
        let roots = Roots::parse(&pems.join("\n"))?;
        self.agent.control_plane.trust(roots.clone(), &self.agent.settings.discovery);
        self.agent.store.adopt(roots.clone());
        self.bundle.send_replace(Some((roots, response.reply(self.variant, None))));
        Ok(Acknowledge::AfterHandOver)
    }

    fn take_names(&self, response: &Singleton) -> Result<Acknowledge> {
        let table = NameTable::decode(response.resource.clone().unwrap_or_default())?;
        let settings = &self.agent.settings;
        let search = settings.dns.as_ref().and_then(|dns| dns.resolver.search.first());
        let names = Names::new(table, &settings.pod.namespace, &settings.domain, search.map(String::as_str));
        self.agent.names.send_replace(Some(names));
        Ok(Acknowledge::Now)
    }

    /// Never ends. A root rotation takes its next step on these acknowledgements, so none is sent early, and none
    /// for a bundle that a newer one overtakes.
    pub(super) async fn acknowledge_bundles(&self) {
        let mut bundles = self.bundle.subscribe();
        loop {
            let latest = bundles.borrow_and_update().clone();
            let acknowledge = async {
                if let Some((roots, acknowledgement)) = latest {
                    self.agent.store.handed_over(&roots).await;
                    self.send(acknowledgement).await;
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                _ = bundles.changed() => {}
                () = acknowledge => {}
            }
        }
    }

    async fn send(&self, request: Bytes) {
        // This fails only once the stream is over.
        let _ = self.outbox.send(request).await;
    }
}

enum Acknowledge {
    Now,
    AfterHandOver,
}
