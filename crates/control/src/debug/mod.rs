//! istiod's debug pages, for HTTP and xDS alike, and who may see what in them.

mod dump;
mod over_xds;

use std::sync::Arc;

pub use dump::config_dump;
use lateen_compile::describe;
use lateen_console::{debug::ProxySync, report::Service};
use lateen_identity::SpiffeId;
use lateen_xds::{Code, Status, View};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::{
    Args,
    driver::{Connection, Driver},
    inspect::{self, Inspector},
};

const PAGES: [(&str, &str); 6] = [
    ("config_dump?proxyID=POD.NAMESPACE", "What a connected proxy is to hold, without keys"),
    ("connections", "The connected proxies"),
    ("endpointz", "What stands behind each service"),
    ("list", "These pages"),
    ("registryz", "The services"),
    ("syncz", "How far each connected proxy is with each type of resource"),
];

/// Whose proxies and services a caller may see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Everything,
    Namespace(String),
}

impl Reach {
    pub(crate) fn covers(&self, namespace: &str) -> bool {
        !matches!(self, Self::Namespace(own) if own != namespace)
    }
}

pub(crate) struct Debug {
    inspector: Arc<Inspector>,
    /// Those who call from it are administrators.
    namespace: String,
    cluster_id: String,
    replica: String,
    /// A dump takes many times the memory of its view.
    dumping: Arc<Semaphore>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Connections {
    total_clients: usize,
    clients: Vec<Connection>,
}

#[derive(Serialize)]
struct Backed {
    host: String,
    namespace: String,
    endpoints: Vec<Endpoint>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint {
    address: String,
    service_port: u16,
    port: u16,
    ready: bool,
}

#[derive(Deserialize)]
struct DumpQuery {
    #[serde(rename = "proxyID")]
    proxy_id: String,
}

impl Debug {
    pub(crate) fn new(inspector: Arc<Inspector>, args: &Args) -> Self {
        let replica = std::env::var("POD_NAME").ok().filter(|name| !name.is_empty());
        Self {
            inspector,
            namespace: args.namespace.clone(),
            cluster_id: args.cluster_id.clone(),
            replica: replica.unwrap_or_else(|| args.revision().name_of("istiod")),
            dumping: Arc::new(Semaphore::new(1)),
        }
    }

    /// A credential counts even on this machine. Without one, only a caller on this machine is let in.
    pub(crate) async fn admit(&self, identity: Option<&SpiffeId>, is_local: bool) -> Result<Reach, Status> {
        match identity {
            None if is_local => Ok(Reach::Everything),
            None => Err(Status::new(Code::Unauthenticated, "this needs a token, or a mesh certificate over TLS")),
            Some(id) if self.ask(Driver::trust_domain).await? != id.trust_domain.as_str() => {
                Err(Status::new(Code::PermissionDenied, format!("{id} is not of the mesh's trust domain")))
            }
            Some(id) if id.namespace == self.namespace => Ok(Reach::Everything),
            Some(id) => Ok(Reach::Namespace(id.namespace.clone())),
        }
    }

    /// As JSON. The `target` is what follows `/debug/`.
    pub(crate) async fn page(&self, reach: Reach, target: &str) -> Result<Vec<u8>, Status> {
        let (name, query) = target.split_once('?').unwrap_or((target, ""));
        match name {
            "" | "list" => json(&std::collections::BTreeMap::from(PAGES)),
            "syncz" => json(&self.syncs(reach).await?),
            "connections" | "adsz" => {
                let clients = self.ask(move |driver| driver.connections(&reach)).await?;
                json(&Connections { total_clients: clients.len(), clients })
            }
            "registryz" => {
                let services = self.ask(|driver| driver.read(inspect::services)).await?;
                json(&services.into_iter().filter(|it| reach.covers(&it.namespace)).collect::<Vec<Service>>())
            }
            "endpointz" => json(&self.ask(move |driver| driver.read(|cx| backed(cx, &reach))).await?),
            "config_dump" => {
                let DumpQuery { proxy_id } = serde_urlencoded::from_str(query)
                    .map_err(|_| Status::new(Code::InvalidArgument, "name a proxy, as in `?proxyID=POD.NAMESPACE`"))?;
                let turn = self.dumping.clone().acquire_owned().await;
                let view = self.view(reach, proxy_id).await?;
                let work = move || (json(&config_dump(&view)), turn).0;
                tokio::task::spawn_blocking(work).await.map_err(internal)?
            }
            _ => Err(Status::new(Code::NotFound, format!("there is no debug page {name:?}; `list` names them"))),
        }
    }

    async fn syncs(&self, reach: Reach) -> Result<Vec<ProxySync>, Status> {
        let syncs = self.ask(move |driver| driver.syncs(&reach)).await?;
        let own = |sync| ProxySync { cluster_id: self.cluster_id.clone(), istiod: self.replica.clone(), ..sync };
        Ok(syncs.into_iter().map(own).collect())
    }

    /// One that is out of reach is missing, so that its name cannot be probed for.
    async fn view(&self, reach: Reach, proxy: String) -> Result<View, Status> {
        let missing = Status::new(Code::NotFound, format!("no proxy {proxy:?} is being served here"));
        self.ask(move |driver| driver.view_of(&reach, &proxy)).await?.ok_or(missing)
    }

    async fn ask<T: Send + 'static>(&self, work: impl FnOnce(&mut Driver) -> T + Send + 'static) -> Result<T, Status> {
        self.inspector.ask(work).await.map_err(|error| Status::new(Code::Unavailable, error.to_string()))
    }
}

fn backed(cx: &lateen_compile::Cx, reach: &Reach) -> Vec<Backed> {
    let endpoint = |describe::Backend { address, port, target, ready }| Endpoint {
        address: address.to_string(),
        service_port: port,
        port: target,
        ready,
    };
    let keys = describe::outlines(cx).into_iter().map(|it| it.key).filter(|key| reach.covers(&key.namespace));
    keys.map(|key| Backed {
        endpoints: describe::backends(cx, &key).into_iter().map(endpoint).collect(),
        host: key.host.to_string(),
        namespace: key.namespace.into(),
    })
    .collect()
}

fn json(page: &impl Serialize) -> Result<Vec<u8>, Status> {
    serde_json::to_vec_pretty(page).map_err(internal)
}

fn internal(error: impl ToString) -> Status {
    Status::new(Code::Internal, error.to_string())
}
