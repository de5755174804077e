//! What is done to a cluster.

mod api;
mod helm;
mod install;
mod namespace;
mod precheck;
mod readiness;
mod resources;
mod rights;
mod running;
mod tag;
mod uninstall;

use anyhow::Result;
pub use running::Running;
pub use tag::Tag;
pub use uninstall::{Removal, Scope};

use crate::object::{Object, REVISION, Type};

/// Something to tell the user along the way.
pub enum Event {
    Done(String),
    /// What is being waited for, and why. It comes again when the reason changes.
    Waiting(String),
    Note(String),
    Warning(String),
}

pub struct Installer {
    client: kube::Client,
    tell: fn(Event),
}

impl Installer {
    pub fn new(client: kube::Client, tell: fn(Event)) -> Self {
        Self { client, tell }
    }

    /// The injectors of every revision and tag, Istio's too.
    async fn injectors(&self) -> Result<Vec<Object>> {
        self.list(Type::MutatingWebhookConfiguration, REVISION).await
    }

    /// The Deployments of Istio's control planes or, if those run elsewhere, their injectors.
    async fn istio(&self) -> Result<Vec<Object>> {
        let mut found = self.list(Type::Deployment, "app=istiod").await?;
        found.extend(self.injectors().await?);
        found.retain(|object| !object.is_ours());
        Ok(found)
    }
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 5;
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.split_at_checked(SHOWN).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => names.join(", "),
    }
}
