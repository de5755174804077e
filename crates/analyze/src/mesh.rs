//! What every rule reads: the survey, the compiler, and the indexes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use lateen_api::mesh::MeshConfig;
use lateen_api::{Kind, Meta, Object, Resource, ResourceId, Text};
use lateen_compile::{Compiler, Cx, Settings, inspect};
use lateen_inject::{Injector, for_revision};
use lateen_survey::Survey;

use crate::pods::{Pod, Pods};

pub(crate) const REVISION: &str = "istio.io/rev";

/// Each resource of a kind, with its id.
macro_rules! objects {
    ($survey:expr, $kind:ident) => {
        $survey.of_kind(lateen_api::Kind::$kind).filter_map(|entry| match &entry.resource {
            lateen_api::Resource::$kind(object) => Some((entry.resource.id(), &**object)),
            _ => None,
        })
    };
}
pub(crate) use objects;

pub(crate) struct Mesh<'a> {
    pub(crate) survey: &'a Survey,
    pub(crate) settings: Arc<Object<MeshConfig>>,
    pub(crate) pods: Pods<'a>,
    /// By the names of their ConfigMaps.
    injectors: BTreeMap<Text, Injector>,
    pub(crate) default_injector: Option<Injector>,
    compiler: RefCell<Compiler>,
}

impl<'a> Mesh<'a> {
    pub(crate) fn new(survey: &'a Survey) -> Self {
        let deployed = survey.deployed();
        let pods = Pods::new(survey, &deployed);
        let mut compiler = Compiler::new(Settings::default(), deployed.resources);
        let injectors = objects!(survey, Injector);
        let injectors = injectors.filter_map(|(id, it)| Some((id.name, Injector::new(&it.spec.values, "").ok()?)));
        Self {
            survey,
            settings: compiler.engine().read(inspect::mesh),
            pods,
            injectors: injectors.collect(),
            default_injector: Injector::new("", "").ok(),
            compiler: RefCell::new(compiler),
        }
    }

    pub(crate) fn ask<T>(&self, question: impl FnOnce(&Cx) -> T) -> T {
        self.compiler.borrow_mut().engine().read(question)
    }

    /// Whether what is not there of a kind does not exist. Files that have none of it leave it to a cluster.
    pub(crate) fn knows_all(&self, kind: Kind) -> bool {
        self.survey.knows(kind) && (self.survey.has_cluster() || self.survey.of_kind(kind).next().is_some())
    }

    pub(crate) fn knows_all_pods(&self) -> bool {
        self.knows_all(Kind::Pod) || self.knows_all(Kind::Workload)
    }

    pub(crate) fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&'a Resource> {
        self.survey.get(&ResourceId { kind, namespace: namespace.into(), name: name.into() })
    }

    pub(crate) fn namespace(&self, name: &str) -> Option<&'a Meta> {
        self.get(Kind::Namespace, "", name).map(Resource::meta)
    }

    pub(crate) fn is_ambient(&self, namespace: &str) -> bool {
        let label = |key| self.namespace(namespace)?.labels.get(key).map(Text::as_str);
        label("istio.io/dataplane-mode") == Some("ambient")
            && label("istio-injection") != Some("enabled")
            && label(REVISION).is_none_or(str::is_empty)
    }

    /// Where a policy's selector looks: in its own namespace or, from the root namespace, in all.
    pub(crate) fn reach<'n>(&self, namespace: &'n Text) -> Option<&'n Text> {
        (*namespace != self.settings.spec.root_namespace).then_some(namespace)
    }

    /// The injector of the namespace's revision, if its settings were read.
    pub(crate) fn injector(&self, namespace: &str) -> Option<&Injector> {
        let revision = self.namespace(namespace).and_then(|meta| meta.labels.get(REVISION));
        self.injectors.get(for_revision("istio-sidecar-injector", revision.map_or("", Text::as_str)).as_str())
    }

    /// Whether it has a proxy, or will get one.
    pub(crate) fn is_meshed(&self, pod: &Pod) -> bool {
        let namespace = self.namespace(&pod.id.namespace).map(|meta| &meta.labels);
        let is_by_default = || self.injector(&pod.id.namespace).is_some_and(Injector::injects_namespaces_by_default);
        let namespace = namespace.filter(|labels| labels.contains_key("istio-injection") || !is_by_default());
        let Some(spec) = pod.spec else { return true };
        pod.details.proxy().is_some() || pod.is_ambient() || lateen_survey::wants_sidecar(&pod.meta, spec, namespace)
    }
}
