//! `bug-report`: one archive with what a maintainer would ask for, and no secrets.

mod archive;
mod scrub;
mod selection;

use std::{collections::BTreeSet, io::Write, num::NonZeroUsize, time::Duration};

use anyhow::{Context, Result};
pub use archive::Archive;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use lateen_api::Kind;
use lateen_survey::Survey;
pub use selection::Selection;
use serde_json::Value;

use crate::{
    pods::Pod,
    site::{Admin, Replica, Replicas, Site},
};

const PROXY: &str = "istio-proxy";
const CONTROL: &str = "discovery";
const CONTROL_PAGES: [(&str, &str); 8] = [
    ("syncz.json", "/debug/syncz"),
    ("connections.json", "/debug/connections"),
    ("registryz.json", "/debug/registryz"),
    ("endpointz.json", "/debug/endpointz"),
    ("diagnostics.json", lateen_console::report::DIAGNOSTICS),
    ("scopes.json", lateen_console::debug::SCOPES),
    ("ca.json", "/ca/status"),
    ("metrics.txt", "/metrics"),
];
const PROXY_PAGES: [(&str, &str); 2] =
    [("config_dump.json", "/config_dump?include_eds"), ("metrics.txt", "/stats/prometheus")];

pub struct Wishes {
    pub control_namespace: String,
    pub include: Vec<Selection>,
    pub exclude: Vec<Selection>,
    pub admin_port: u16,
    /// Of each log.
    pub lines: Option<i64>,
    pub seconds: Option<i64>,
    pub at_once: NonZeroUsize,
    pub with_resources: bool,
    pub with_dumps: bool,
}

impl Wishes {
    fn covers(&self, pod: &Pod, container: &str) -> bool {
        let any = |all: &[Selection]| all.iter().any(|it| it.covers(pod, container));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}

/// What is to be fetched.
pub struct Plan<'a> {
    site: &'a Site,
    wishes: &'a Wishes,
    replicas: Result<Replicas>,
    proxies: Vec<Pod>,
}

enum Item<'a> {
    Control(&'a Replicas, &'a Replica, &'static str),
    Proxy(&'a Pod, &'static str),
    Log(&'a Pod, &'static str),
}

impl<'a> Plan<'a> {
    pub async fn new(site: &'a Site, wishes: &'a Wishes) -> Result<Self> {
        let mut proxies = site.pods(None, "").await?;
        proxies.retain(|pod| pod.has_proxy && wishes.covers(pod, PROXY));
        Ok(Self { site, wishes, replicas: Replicas::of(site, &wishes.control_namespace, &[]).await, proxies })
    }

    pub fn paths(&self) -> Vec<String> {
        let resources = self.wishes.with_resources.then(|| "resources/*.yaml".into());
        resources.into_iter().chain(self.items().into_iter().map(|(path, _)| path)).collect()
    }

    fn items(&self) -> Vec<(String, Item<'_>)> {
        let mut items = Vec::new();
        for (replicas, replica) in self.replicas.iter().flat_map(|all| all.all.iter().map(move |it| (all, it))) {
            let path = |file| format!("istio/{}/{replica}/{file}", self.wishes.control_namespace);
            items.extend(CONTROL_PAGES.map(|(file, target)| (path(file), Item::Control(replicas, replica, target))));
            if let Replica::Pod(_, pod) = replica
                && !self.wishes.exclude.iter().any(|it| it.covers(pod, CONTROL))
            {
                items.push((path("discovery.log"), Item::Log(pod, CONTROL)));
            }
        }
        for pod in &self.proxies {
            let path = |file| format!("proxies/{}/{}/{file}", pod.namespace, pod.name);
            let pages = PROXY_PAGES.into_iter().filter(|_| self.wishes.with_dumps);
            items.extend(pages.map(|(file, target)| (path(file), Item::Proxy(pod, target))));
            items.extend(
                matches!(self.site, Site::Cluster(_)).then(|| (path("istio-proxy.log"), Item::Log(pod, PROXY))),
            );
        }
        items
    }

    pub async fn gather(&self, archive: &mut Archive<impl Write>, patience: Duration) -> Result<()> {
        let gathered = tokio::time::timeout(patience, self.gather_all(archive)).await;
        gathered.unwrap_or_else(|_| {
            archive.note("the rest", &anyhow::anyhow!("it has taken {patience:?}"));
            Ok(())
        })
    }

    async fn gather_all(&self, archive: &mut Archive<impl Write>) -> Result<()> {
        if let Err(failure) = &self.replicas {
            archive.note("istio", failure);
        }
        archive.add("versions.txt", anyhow::Ok(self.versions().await))?;
        if self.wishes.with_resources {
            let objects = self.objects(archive).await;
            archive.add_resources(objects, &self.wishes.control_namespace)?;
        }
        let fetches = self.items().into_iter().map(async |(path, item)| (path, self.fetch(item).await));
        let mut fetched = stream::iter(fetches).buffered(self.wishes.at_once.get());
        while let Some((path, content)) = fetched.next().await {
            archive.add(&path, content)?;
        }
        Ok(())
    }

    async fn fetch(&self, item: Item<'_>) -> Result<Bytes> {
        let (site, Wishes { admin_port, lines, seconds, .. }) = (self.site, self.wishes);
        match (item, site) {
            (Item::Control(all, replica, target), _) => all.call(replica, Method::GET, target, Bytes::new()).await,
            (Item::Proxy(pod, target), _) => Admin { site, pod, port: *admin_port }.call(Method::GET, target).await,
            (Item::Log(pod, container), Site::Cluster(cluster)) => {
                Ok(cluster.log(pod, container, *lines, *seconds).await?.into())
            }
            (Item::Log(..), Site::Up(_)) => anyhow::bail!("`lateen up` keeps no logs"),
        }
    }

    async fn versions(&self) -> String {
        let mut text = format!("client: {}\n", env!("CARGO_PKG_VERSION"));
        if let Site::Cluster(cluster) = self.site {
            let version = cluster.client().apiserver_version().await;
            text.extend(version.map(|it| format!("kubernetes: {}\n", it.git_version)));
        }
        for replica in self.replicas.iter().flat_map(|it| &it.all) {
            let Replica::Pod(_, pod) = replica else { continue };
            text.extend(pod.labels.get("app.kubernetes.io/version").map(|version| format!("{replica}: {version}\n")));
        }
        text
    }

    /// Secrets are not even read from a cluster.
    async fn objects(&self, archive: &mut Archive<impl Write>) -> Vec<Value> {
        let mut lists = Vec::new();
        match self.site {
            Site::Cluster(cluster) => {
                for kind in Kind::ALL.iter().filter(|kind| !matches!(kind, Kind::Secret | Kind::MeshConfig)) {
                    let namespace = (*kind == Kind::ConfigMap).then_some(&*self.wishes.control_namespace);
                    lists.push(cluster.objects(*kind, namespace).await);
                }
            }
            Site::Up(mesh) => lists.push(manifests(mesh)),
        }
        lists
            .into_iter()
            .filter_map(|list| list.inspect_err(|it| archive.note("resources", it)).ok())
            .flatten()
            .collect()
    }
}

fn manifests(mesh: &str) -> Result<Vec<Value>> {
    // An error's report quotes the file.
    let survey = Survey::of_paths(&lateen_up::manifests_of(mesh)?, "default").ok();
    let survey = survey.context("a manifest cannot be read; `lateen validate` says why")?;
    let files: BTreeSet<_> = survey.entries().filter_map(|entry| Some(entry.file.as_ref()?.path())).collect();
    let mut objects = Vec::new();
    for path in files {
        let documents = serde_saphyr::from_multiple::<Value>(&std::fs::read_to_string(path)?).ok();
        for mut document in documents.with_context(|| format!("cannot read {}", path.display()))? {
            match document.get_mut("items").and_then(Value::as_array_mut) {
                Some(items) => objects.append(items),
                None => objects.push(document),
            }
        }
    }
    Ok(objects)
}
