//! The control plane, with this process as its API server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Error, Result, anyhow};
use clap::{Args, FromArgMatches};
use lateen_api::{Resource, ResourceId};
use lateen_ca::{ServiceAccount, TokenReviewer};
use lateen_control::ControlPlane;
use lateen_files::{Batch, Change};
use lateen_xds::Outcome;
use rustix::rand::{GetRandomFlags, getrandom};
use tokio::task::JoinHandle;

use crate::plan::ROUTER;

pub(crate) const XDS_PORT: u16 = 15012;
pub(crate) const MONITORING_PORT: u16 = 15014;

pub(crate) type Resources = BTreeMap<ResourceId, Resource>;

pub(crate) struct Control {
    pub(crate) roots_pem: Arc<[u8]>,
    pub(crate) tokens: Tokens,
    published: Resources,
    source: Box<dyn Fn(Batch) + Send>,
    task: JoinHandle<Result<()>>,
}

impl Control {
    pub(crate) async fn start(resources: Resources, paths: &[PathBuf]) -> Result<Self> {
        // By its flags, so that the rest has the defaults of `lateen control`. It reads the files only to show them.
        let (xds, monitoring) = (format!("{ROUTER}:{XDS_PORT}"), format!("{ROUTER}:{MONITORING_PORT}"));
        let flags = ["control", "--config", "-", "--secure-addr", &xds, "--monitoring-addr", &monitoring];
        let flags = lateen_control::Args::augment_args(clap::Command::new("control")).try_get_matches_from(flags)?;
        let args = lateen_control::Args { config: paths.into(), ..lateen_control::Args::from_arg_matches(&flags)? };
        let tokens = Tokens::default();
        let first = difference(&Resources::new(), &resources);
        let plane = ControlPlane::start_from(&args, first, vec![Box::new(tokens.clone())]).await?;
        let (roots_pem, source) = (plane.ca.roots_pem().into(), Box::new(plane.source()));
        let task = tokio::spawn(plane.run_until(std::future::pending()));
        Ok(Self { roots_pem, tokens, published: resources, source, task })
    }

    pub(crate) fn publish(&mut self, resources: Resources) {
        let batch = difference(&self.published, &resources);
        self.published = resources;
        if !batch.changes.is_empty() {
            (self.source)(batch);
        }
    }

    pub(crate) async fn failure(&mut self) -> Error {
        let cause = (&mut self.task).await.map_err(Error::from).flatten().err();
        cause.unwrap_or_else(|| anyhow!("it gave no reason")).context("the control plane has stopped")
    }
}

fn difference(old: &Resources, new: &Resources) -> Batch {
    let removed = old.keys().filter(|id| !new.contains_key(id)).cloned().map(Change::Remove);
    let put = new.iter().filter(|(id, resource)| old.get(id) != Some(resource)).map(|(_, it)| Change::Put(it.clone()));
    Batch { changes: removed.chain(put).collect(), ..Batch::default() }
}

/// What each pod's proxy proves its service account with.
#[derive(Clone, Default)]
pub(crate) struct Tokens(Arc<Mutex<BTreeMap<String, ServiceAccount>>>);

impl Tokens {
    pub(crate) fn issue(&self, account: ServiceAccount) -> Result<String> {
        let mut secret = [0; 16];
        getrandom(&mut secret, GetRandomFlags::empty())?;
        let token = format!("{:032x}", u128::from_ne_bytes(secret));
        self.lock().insert(token.clone(), account);
        Ok(token)
    }

    pub(crate) fn revoke(&self, token: &str) {
        self.lock().remove(token);
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, ServiceAccount>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TokenReviewer for Tokens {
    fn review<'a>(&'a self, token: &'a str) -> Outcome<'a, Option<ServiceAccount>> {
        Box::pin(std::future::ready(Ok(self.lock().get(token).cloned())))
    }
}
