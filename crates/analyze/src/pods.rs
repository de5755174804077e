//! Whatever a selector may select, by its labels.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use lateen_api::kube::{self, PodDetails, Service};
use lateen_api::{Kind, Labels, Meta, Object, Resource, ResourceId, Text};
use lateen_survey::{Deployed, Entry, Survey};

use crate::mesh::objects;

pub(crate) const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";

/// What an installation has, and so an application's files do not.
static USUAL_INGRESS: LazyLock<Survey> = LazyLock::new(|| {
    let text = "
        {apiVersion: v1, kind: List, items: [
          {apiVersion: v1, kind: Pod, spec: {containers: [{name: istio-proxy}]}, metadata:
            {namespace: istio-system, name: istio-ingressgateway, labels: {istio: ingressgateway, app: istio-ingressgateway}}},
          {apiVersion: v1, kind: Service, metadata: {namespace: istio-system, name: istio-ingressgateway}, spec:
            {selector: {istio: ingressgateway}, ports:
              [{port: 80, targetPort: 8080}, {port: 443, targetPort: 8443}, {port: 15443}, {port: 31400}]}}]}";
    Survey::of_text("", text).unwrap_or_default()
});

/// A Pod, a controller's template, a WorkloadEntry, or the pods that a Gateway API Gateway gets.
pub(crate) struct Pod<'a> {
    pub(crate) id: ResourceId,
    /// Its `kind`, as written.
    pub(crate) kind: &'a str,
    /// With the pod's own labels and annotations.
    pub(crate) meta: Cow<'a, Meta>,
    pub(crate) spec: Option<&'a kube::Pod>,
    pub(crate) details: &'a PodDetails,
    /// Those that select it.
    pub(crate) services: Vec<&'a Object<Service>>,
    /// No resource says that it exists.
    pub(crate) is_assumed: bool,
}

impl<'a> Pod<'a> {
    fn of(Entry { resource, written, .. }: &'a Entry, started: Option<&Labels>) -> Option<Self> {
        let with = |labels: Labels| Meta { labels, annotations: Labels::new(), ..resource.meta().clone() };
        let (mut meta, spec) = match resource {
            Resource::Pod(pod) => (Cow::Borrowed(&pod.meta), Some(&pod.spec)),
            Resource::Workload(it) => {
                let meta = Meta { annotations: it.spec.annotations.clone(), ..with(it.spec.labels.clone()) };
                (Cow::Owned(meta), Some(&it.spec.pod))
            }
            Resource::WorkloadEntry(it) => {
                (Cow::Owned(with(it.spec.labels.clone().into_iter().chain(it.meta.labels.clone()).collect())), None)
            }
            Resource::KubeGateway(it) => (Cow::Owned(with([(GATEWAY_NAME.into(), it.meta.name.clone())].into())), None),
            _ => return None,
        };
        if let Some(labels) = started {
            meta.to_mut().labels.clone_from(labels);
        }
        let details = &written.details.pod;
        Some(Self {
            id: resource.id(),
            kind: &written.kind,
            meta,
            spec,
            details,
            services: Vec::new(),
            is_assumed: false,
        })
    }

    pub(crate) fn is_ambient(&self) -> bool {
        self.meta.annotations.get("ambient.istio.io/redirection").is_some_and(|it| it == "enabled")
    }

    /// The path of its pod's spec.
    pub(crate) fn spec_path(&self) -> &'static str {
        if self.id.kind == Kind::Pod { "spec" } else { "spec.template.spec" }
    }

    pub(crate) fn shown(&self) -> String {
        format!("{} {}/{}", self.kind, self.id.namespace, self.id.name)
    }
}

/// A namespace, or `None` for all, and a label, or `None` for any.
type Shelf = (Option<Text>, Option<(Text, Text)>);

pub(crate) struct Pods<'a> {
    all: Vec<Pod<'a>>,
    shelves: BTreeMap<Shelf, Vec<usize>>,
}

impl<'a> Pods<'a> {
    pub(crate) fn new(survey: &'a Survey, deployed: &Deployed) -> Self {
        let started = deployed.resources.iter().filter(|resource| resource.kind() == Kind::Pod);
        let started: BTreeMap<_, _> =
            started.filter_map(|pod| Some((deployed.stand_ins.get(&pod.id())?, &pod.meta().labels))).collect();
        let entries = [Kind::Pod, Kind::Workload, Kind::WorkloadEntry, Kind::KubeGateway].map(|it| survey.of_kind(it));
        let entries = entries.into_iter().flatten();
        let mut all: Vec<_> = entries.filter_map(|it| Pod::of(it, started.get(&it.resource.id()).copied())).collect();

        let is_ingress = |pod: &Pod| pod.meta.labels.get("istio").is_some_and(|name| name == "ingressgateway");
        let assumed = (!survey.has_cluster() && !all.iter().any(is_ingress)).then(|| &*USUAL_INGRESS);
        let assumed_pods = assumed.into_iter().flat_map(Survey::entries).filter_map(|entry| Pod::of(entry, None));
        all.extend(assumed_pods.map(|pod| Pod { is_assumed: true, ..pod }));

        let mut shelves = BTreeMap::<Shelf, Vec<_>>::new();
        for (index, pod) in all.iter().enumerate() {
            for label in pod.meta.labels.clone().into_iter().map(Some).chain([None]) {
                shelves.entry((Some(pod.id.namespace.clone()), label.clone())).or_default().push(index);
                shelves.entry((None, label)).or_default().push(index);
            }
        }
        let mut pods = Self { all, shelves };
        for (id, service) in [survey].into_iter().chain(assumed).flat_map(|survey| objects!(survey, Service)) {
            if !service.spec.selector.is_empty() {
                let selected: Vec<_> = pods.positions(Some(&id.namespace), &service.spec.selector).collect();
                selected.into_iter().for_each(|index| pods.all[index].services.push(service));
            }
        }
        pods
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Pod<'a>> {
        self.all.iter()
    }

    /// In one namespace, or in all. An empty selector selects everything.
    pub(crate) fn selected(&self, namespace: Option<&Text>, selector: &Labels) -> impl Iterator<Item = &Pod<'a>> {
        self.positions(namespace, selector).map(|index| &self.all[index])
    }

    fn positions(&self, namespace: Option<&Text>, selector: &Labels) -> impl Iterator<Item = usize> {
        let shelf = |label| self.shelves.get(&(namespace.cloned(), label)).map_or(&[][..], Vec::as_slice);
        let shelves = selector.iter().map(|(key, value)| shelf(Some((key.clone(), value.clone()))));
        let shortest = shelves.min_by_key(|shelf| shelf.len()).unwrap_or_else(|| shelf(None));
        shortest.iter().copied().filter(|index| has_all(&self.all[*index].meta.labels, selector))
    }
}

pub(crate) fn has_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// As `kubectl -l` takes it.
pub(crate) fn shown_selector(selector: &Labels) -> String {
    selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}
