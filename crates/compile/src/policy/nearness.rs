//! Settings that make a proxy prefer the endpoints near it.

use lateen_api::{istio, mesh::MeshConfig};
use lateen_model::{Locality, Spread, Text};

use super::Policy;
use crate::registry::{Placement, Preference, Service};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Nearness {
    #[default]
    Off,
    /// For callers within a locality, the share of each destination locality.
    Distribute(Vec<(Locality, Vec<(Locality, u32)>)>),
    /// Nearer endpoints are used while enough of them are healthy.
    Failover(Ordering),
    ZoneAware {
        ordering: Ordering,
        minimum_endpoints: Option<u64>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ordering {
    /// The more of these labels match in a row, the nearer. Each is compared with the caller's, or a given value.
    pub(crate) labels: Vec<(Text, Option<Text>)>,
    /// For callers in a region, the region to try next.
    pub(crate) regions: Vec<(Text, Text)>,
}

impl Ordering {
    fn new(labels: &[Text], regions: &[istio::Failover]) -> Self {
        let label = |label: &Text| match label.split_once('=') {
            Some((key, value)) => (key.into(), Some(value.into())),
            None => (label.clone(), None),
        };
        let regions = regions.iter().map(|failover| (failover.from.clone(), failover.to.clone()));
        Self { labels: labels.iter().map(label).collect(), regions: regions.collect() }
    }
}

impl Nearness {
    pub(super) fn by_locality(setting: &istio::LocalityLbSetting) -> Self {
        let shares = |rule: &istio::Distribute| {
            (Locality::parse(&rule.from), rule.to.iter().map(|(to, share)| (Locality::parse(to), *share)).collect())
        };
        match setting.enabled {
            Some(false) => Self::Off,
            _ if setting.distribute.is_empty() => {
                Self::Failover(Ordering::new(&setting.failover_priority, &setting.failover))
            }
            _ => Self::Distribute(setting.distribute.iter().map(shares).collect()),
        }
    }

    pub(super) fn zone_aware(setting: &istio::ZoneAwareLbSetting) -> Self {
        let ordering = Ordering::new(&setting.failover_priority, &setting.failover);
        match setting.enabled {
            Some(false) => Self::Off,
            _ => Self::ZoneAware { ordering, minimum_endpoints: setting.min_cluster_size },
        }
    }

    /// The rule's setting, else the service's preference, else the mesh's.
    ///
    /// Failover needs outlier detection, or a failing locality would never be left. A service's preference is the
    /// exception, as it is in Kubernetes.
    pub(crate) fn effective(policy: &Policy, service: &Service, mesh: &MeshConfig) -> Self {
        let own = policy.balancing.as_ref().and_then(|balancing| balancing.nearness.clone());
        let setting = match (own, service.preference) {
            (Some(own), _) => own,
            (None, Some(preference)) => {
                let depth = if preference == Preference::SameZone { 3 } else { Placement::LABELS.len() };
                let labels = Placement::LABELS[..depth].iter().map(|key| (Text::new_static(key), None)).collect();
                return Self::Failover(Ordering { labels, regions: Vec::new() });
            }
            (None, None) => match &mesh.zone_aware_lb_setting {
                Some(setting) => Self::zone_aware(setting),
                None => Self::by_locality(&mesh.locality_lb_setting),
            },
        };
        if matches!(setting, Self::Failover(_)) && policy.outliers.is_none() { Self::Off } else { setting }
    }

    pub(crate) fn spread(&self) -> Spread {
        match self {
            Self::Distribute(_) => Spread::Weighted,
            Self::ZoneAware { minimum_endpoints, .. } => Spread::ZoneAware { minimum_endpoints: *minimum_endpoints },
            Self::Off | Self::Failover(_) => Spread::Even,
        }
    }
}
