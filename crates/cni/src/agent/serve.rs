//! Answering the plugin.

use std::fs::File;

use anyhow::{Context, Result};

use super::networks::Network;
use super::view::Resident;
use super::{Agent, lock, sidecar};
use crate::membership::Membership;
use crate::message::{Reply, Request, Sandbox};
use crate::packets::Link;

impl Agent {
    pub(super) fn serve(&self, link: &Link) -> Result<()> {
        let (packet, descriptor) = link.receive()?;
        let network = descriptor.map(File::from).and_then(Network::new);
        let reply = match serde_json::from_slice(&packet)? {
            Request::Add(sandbox) => self.decide(&sandbox, |membership, resident| {
                let network = network.context("it has no network namespace of its own")?;
                match membership {
                    Membership::Sidecar(container) => sidecar::capture(container, &network),
                    _ => lock(&self.roster).add(resident, sandbox.clone(), network),
                }
            }),
            Request::Check(sandbox) => self.decide(&sandbox, |membership, resident| match membership {
                Membership::Ambient => lock(&self.roster).check(resident),
                _ => Ok(()),
            }),
            Request::Delete(sandbox) => {
                lock(&self.roster).delete(&sandbox, network.as_ref());
                Reply::Done
            }
            Request::Log(line) => {
                tracing::warn!("the plugin says: {}", line.escape_debug());
                Reply::Done
            }
            Request::Ready => lock(&self.installer).obstacle.clone().map_or(Reply::Done, Reply::Refused),
        };
        Ok(link.send(&serde_json::to_vec(&reply)?, None)?)
    }

    /// A pod outside the mesh waits for no lock.
    fn decide(&self, sandbox: &Sandbox, protect: impl FnOnce(Membership<'_>, &Resident) -> Result<()>) -> Reply {
        let Some(resident) = self.view.find(sandbox) else {
            return Reply::Unknown("lateen's agent on this node has not heard of it".into());
        };
        let outcome = match self.view.membership(&resident) {
            Membership::Outside => Ok(()),
            membership => protect(membership, &resident),
        };
        let Err(error) = outcome else { return Reply::Done };
        let reason = format!("cannot protect {sandbox}: {error:#}");
        tracing::warn!("{reason}");
        Reply::Refused(reason)
    }
}
