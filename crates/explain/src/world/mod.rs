//! What runs where: workloads by name and address, and Services by address.

mod ambient;
mod capture;
mod gateways;
mod workload;

use std::{collections::BTreeMap, net::IpAddr};

pub(crate) use capture::Capture;
pub(crate) use gateways::deployed;
use lateen_api::{Kind, Resource, ResourceId, Text, closest_matches};
use lateen_survey::Survey;
pub use workload::DataPlane;
pub(crate) use workload::{Running, Workload};

use crate::Error;

pub(crate) struct World {
    pub(crate) survey: Survey,
    pub(crate) data_plane: DataPlane,
    /// In the order of their ids.
    pub(crate) workloads: Vec<Workload>,
    by_address: BTreeMap<IpAddr, usize>,
    services: BTreeMap<IpAddr, ResourceId>,
}

impl World {
    pub(crate) fn new(survey: Survey, resources: &[Resource], data_plane: DataPlane) -> Self {
        let mut workloads: Vec<_> = resources.iter().filter_map(|it| Workload::of(it, &survey, data_plane)).collect();
        workloads.sort_by(|a, b| a.id.cmp(&b.id));
        // Pods come last, so an entry that lists a pod's address does not take its place.
        let addresses = workloads.iter().enumerate().flat_map(|(at, it)| it.addresses.iter().map(move |ip| (*ip, at)));
        let mut services = BTreeMap::new();
        for resource in resources {
            if let Resource::Service(it) = resource {
                services.extend(it.spec.cluster_ips.iter().chain(&it.spec.external_ips).map(|ip| (*ip, resource.id())));
            }
        }
        Self { survey, data_plane, by_address: addresses.collect(), workloads, services }
    }

    pub(crate) fn workload_at(&self, address: IpAddr) -> Option<&Workload> {
        self.workloads.get(*self.by_address.get(&address)?)
    }

    pub(crate) fn service_at(&self, address: IpAddr) -> Option<&ResourceId> {
        self.services.get(&address)
    }

    pub(crate) fn service_address(&self, namespace: &str, name: &str) -> Option<IpAddr> {
        self.services.iter().find(|(_, id)| id.namespace == namespace && id.name == name).map(|(address, _)| *address)
    }

    /// A pod, a WorkloadEntry, or the first pod of a controller or else of a Service.
    pub(crate) fn workload(&self, namespace: &str, name: &str) -> Result<&Workload, Error> {
        let local = || self.workloads.iter().filter(|it| it.id.namespace == namespace);
        let service = ResourceId { kind: Kind::Service, namespace: namespace.into(), name: name.into() };
        let selector = match self.survey.get(&service) {
            Some(Resource::Service(service)) => Some(&service.spec.selector).filter(|it| !it.is_empty()),
            _ => None,
        };
        let found = local().find(|it| it.id.name == name).or_else(|| local().find(|it| it.owner == name));
        found.or_else(|| local().find(|it| selector.is_some_and(|wanted| it.has_labels(wanted)))).ok_or_else(|| {
            let written = format!("{namespace}/{name}");
            let mut names: Vec<_> = self.workloads.iter().map(Workload::owner_name).collect();
            names.sort();
            names.dedup();
            let namesakes = names.iter().filter(|it| it.split_once('/').is_some_and(|(_, own)| own == name));
            let near = closest_matches(&written, &names).into_iter().chain(namesakes);
            unknown("workload", &written, near, &names)
        })
    }

    /// Every name that a Service or ServiceEntry has, as a pod in `namespace` would write it.
    pub(crate) fn hosts(&self, namespace: &str) -> Vec<Text> {
        let names = self.survey.resources().flat_map(|resource| match resource {
            Resource::Service(it) => {
                let (name, home) = (&it.meta.name, &it.meta.namespace);
                let short = (home == namespace).then(|| name.clone());
                let longer = [format!("{name}.{home}"), format!("{name}.{home}.svc.cluster.local")];
                short.into_iter().chain(longer.map(Text::from)).collect()
            }
            Resource::ServiceEntry(entry) => entry.spec.hosts.clone(),
            _ => Vec::new(),
        });
        names.collect()
    }
}

/// Without `near` names, it lists the first of `all`.
pub(crate) fn unknown<'a, T: AsRef<str> + 'a>(
    what: &str,
    written: &str,
    near: impl Iterator<Item = &'a T>,
    all: &'a [T],
) -> Error {
    const MAX_LISTED: usize = 5;
    let listed = |names: &mut dyn Iterator<Item = &'a T>| {
        let mut quoted = Vec::new();
        for name in names.map(|name| format!("`{}`", name.as_ref())).take(MAX_LISTED) {
            quoted.extend((!quoted.contains(&name)).then_some(name));
        }
        quoted
    };
    let advice = match (&listed(&mut { near })[..], &listed(&mut all.iter())[..]) {
        ([], []) => "the mesh has none, so give the manifests that have them too".into(),
        ([], some) => format!("some that there are: {}", some.join(", ")),
        (near, _) => format!("did you mean {}?", near.join(" or ")),
    };
    Error::new(format!("there is no {what} `{written}`; {advice}"))
}
