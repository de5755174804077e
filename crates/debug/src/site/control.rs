//! Asking a control plane's replicas.

use std::{fmt, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use http::{Method, StatusCode};
use lateen_console::debug::{self, ProxySync, Scope};
use lateen_up::Destination;
use lateen_web::Refusal;
use lateen_xds::{Code, Status};
use serde::de::DeserializeOwned;

use super::{Central, MAX_ANSWER_BYTES, Site, Socket, TIMEOUT, connect, in_time};
use crate::{
    dump::Dump,
    levels::changed_scopes,
    pods::{Pod, unknown},
};

const MONITORING_PORT: u16 = 15014;

pub enum Replica {
    Pod(Site, Pod),
    Up(String),
    /// By its monitoring port.
    Local(SocketAddr),
    Central(Central),
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(_, pod) => f.write_str(&pod.name),
            Self::Up(_) => f.write_str("istiod"),
            Self::Local(address) => address.fmt(f),
            Self::Central(central) => f.write_str(&central.address),
        }
    }
}

/// At least one.
pub struct Replicas {
    pub all: Vec<Replica>,
    pub port: u16,
    pub timeout: Duration,
}

impl From<Replica> for Replicas {
    fn from(replica: Replica) -> Self {
        Self { all: vec![replica], port: MONITORING_PORT, timeout: TIMEOUT }
    }
}

impl Replicas {
    /// The `selector` narrows down a cluster's.
    pub async fn of(site: &Site, namespace: &str, selector: &[String]) -> Result<Self> {
        let cluster = match site {
            Site::Up(mesh) => return Ok(Replica::Up(mesh.clone()).into()),
            Site::Cluster(cluster) => cluster,
        };
        let labels = [&[lateen_kube::CONTROL_PLANES.to_owned()], selector].concat().join(",");
        let pods = site.pods(Some(namespace), &labels).await?.into_iter().filter(|pod| pod.is_running);
        let all: Vec<_> = pods.map(|pod| Replica::Pod(site.clone(), pod)).collect();
        let which = if selector.is_empty() { String::new() } else { format!(" with `{}`", selector.join(",")) };
        ensure!(
            !all.is_empty(),
            "no control plane of lateen{which} runs in the namespace `{namespace}` at {}; \
             give its namespace with `-i`, or its address with `--xds-address`",
            cluster.address()
        );
        Ok(Self { all, port: MONITORING_PORT, timeout: TIMEOUT })
    }

    /// Leaves only the replica of that name.
    pub fn narrow(&mut self, name: &str, namespace: &str) -> Result<()> {
        let known = self.all.iter().map(|it| (it.to_string(), namespace.to_owned())).collect();
        self.all.retain(|it| it.to_string() == name);
        if self.all.is_empty() { Err(unknown("control plane", name, Some(namespace), &known)) } else { Ok(()) }
    }

    pub(crate) async fn call(&self, replica: &Replica, method: Method, target: &str, body: Bytes) -> Result<Bytes> {
        let answer = async {
            let socket: Box<dyn Socket> = match replica {
                Replica::Pod(site, pod) => site.dial(pod, self.port).await?,
                Replica::Up(mesh) => Box::new(lateen_up::forward(mesh, &Destination::Control { port: self.port })?),
                Replica::Local(address) => Box::new(connect(address, "--control").await?),
                Replica::Central(central) => return central.page(target.trim_start_matches("/debug/")).await,
            };
            lateen_web::call(socket, method, target, body, MAX_ANSWER_BYTES).await
        };
        in_time(self.timeout, answer).await.with_context(|| format!("cannot ask the control plane {replica}"))
    }

    /// `page` is what follows `/debug/`.
    pub async fn page(&self, replica: &Replica, page: &str) -> Result<Bytes> {
        self.call(replica, Method::GET, &format!("{}/{page}", debug::PREFIX), Bytes::new()).await
    }

    /// The proxies of the replicas that answer, and why the others do not.
    pub async fn proxies(&self) -> (Vec<ProxySync>, Vec<anyhow::Error>) {
        let ask = async |replica| decode::<Vec<ProxySync>>(&self.page(replica, "syncz").await?);
        let (mut proxies, mut failures) = (Vec::new(), Vec::new());
        for answer in join_all(self.all.iter().map(ask)).await {
            match answer {
                Ok(some) => proxies.extend(some),
                Err(failure) => failures.push(failure),
            }
        }
        (proxies, failures)
    }

    /// From whichever replica serves it. `proxy` is `POD.NAMESPACE`.
    pub async fn dump_for(&self, proxy: &str) -> Result<Dump> {
        let page = format!("config_dump?{}", serde_urlencoded::to_string([("proxyID", proxy)])?);
        let mut failure =
            anyhow!("no control plane serves {proxy}; `lateen proxy-status` lists those that are connected");
        for replica in &self.all {
            match self.page(replica, &page).await {
                Ok(json) => return Dump::read(&json).context("cannot use the control plane's dump"),
                Err(error) if is_missing(&error) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    pub async fn scopes(&self, replica: &Replica) -> Result<Vec<Scope>> {
        decode(&self.call(replica, Method::GET, debug::SCOPES, Bytes::new()).await?)
    }

    /// In every replica.
    pub async fn set_levels(&self, wanted: &str) -> Result<()> {
        let set = async |replica| {
            for scope in changed_scopes(&self.scopes(replica).await?, wanted)? {
                let target = format!("{}/{}", debug::SCOPES, scope.name);
                self.call(replica, Method::PUT, &target, serde_json::to_vec(&scope)?.into()).await?;
            }
            anyhow::Ok(())
        };
        try_join_all(self.all.iter().map(set)).await.map(drop)
    }
}

fn is_missing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|it| it.status == StatusCode::NOT_FOUND)
        || error.downcast_ref::<Status>().is_some_and(|it| it.code == Code::NotFound)
}

fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).context("cannot read the control plane's answer; is it this version?")
}
