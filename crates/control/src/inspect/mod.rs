//! Answers under `/inspect`: what the console and `lateen top` show.

pub mod page;
mod phrases;

use std::{
    path::PathBuf,
    sync::{Arc, mpsc::Sender},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use http::Uri;
use lateen_console::{
    report::{self, Manifest, Reference, ServiceQuery},
    traffic::Meter,
};
pub(crate) use page::{service_page, services};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Semaphore, oneshot};

use crate::driver::{Driver, Message};

/// How long a proxy has to acknowledge what it has been sent before it is called pending.
const ACKNOWLEDGEMENT: Duration = Duration::from_millis(250);

pub(crate) struct Inspector {
    messages: Sender<Message>,
    /// Where manifests are, unless the source is a cluster.
    files: Arc<[PathBuf]>,
    meter: Mutex<Meter>,
    /// A change to the mesh waits behind one question at most.
    turn: Semaphore,
}

impl Inspector {
    pub(crate) fn new(messages: Sender<Message>, files: &[PathBuf]) -> Self {
        Self { messages, files: files.into(), meter: Mutex::default(), turn: Semaphore::new(1) }
    }

    /// As JSON.
    pub(crate) async fn answer(&self, uri: &Uri) -> Result<Vec<u8>> {
        Ok(match uri.path() {
            report::SERVICES => serde_json::to_vec(&self.ask(Driver::services).await?),
            report::SERVICE => {
                let wanted: ServiceQuery = query(uri)?;
                serde_json::to_vec(&self.ask(move |driver| driver.service(&wanted)).await?)
            }
            report::DIAGNOSTICS => serde_json::to_vec(&self.ask(|driver| driver.diagnostics()).await?),
            report::PROXIES => {
                let proxies = self.ask(Driver::proxies).await?;
                tokio::time::sleep(ACKNOWLEDGEMENT).await;
                serde_json::to_vec(&proxies.into_iter().map(|proxy| proxy.conclude()).collect::<Vec<_>>())
            }
            report::TRAFFIC => {
                let proxies = self.ask(Driver::reporters).await?;
                serde_json::to_vec(&self.meter.lock().await.traffic(&proxies).await)
            }
            report::MANIFEST => serde_json::to_vec(&self.manifest(query(uri)?).await?),
            path => bail!("there is no report `{path}`"),
        }?)
    }

    /// Gives back the meter's memory once nobody looks.
    pub(crate) async fn tidy(&self) {
        loop {
            tokio::time::sleep(Meter::MEMORY).await;
            self.meter.lock().await.forget_if_idle();
        }
    }

    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Driver) -> T + Send + 'static,
    ) -> Result<T> {
        let (_turn, (reply, answer)) = (self.turn.acquire().await, oneshot::channel());
        drop(self.messages.send(Message::Question(Box::new(move |driver| drop(reply.send(question(driver)))))));
        answer.await.context("the compiler has stopped")
    }

    async fn manifest(&self, reference: Reference) -> Result<Option<Manifest>> {
        let files = self.files.clone();
        let find = move || {
            reference.candidates().iter().find_map(|id| {
                lateen_files::find_last(&files, |path, bytes| {
                    Manifest::cut(&path.display().to_string(), bytes, id, &reference.field)
                })
            })
        };
        Ok(tokio::task::spawn_blocking(find).await?)
    }
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    serde_urlencoded::from_str(uri.query().unwrap_or_default()).context("cannot read the query")
}
