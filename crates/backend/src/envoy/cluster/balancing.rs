//! How a cluster picks an endpoint, and when it stops picking one.

use lateen_model::{Balancer, Outliers, Spread, Upstream, Warmup};
use lateen_proto_envoy::envoy::config::{
    cluster::v3::{
        Cluster, OutlierDetection,
        cluster::{
            self, CommonLbConfig, LbConfig, LbPolicy, SlowStartConfig,
            common_lb_config::{LocalityConfigSpecifier, ZoneAwareLbConfig},
        },
    },
    core::v3::RuntimeDouble,
};

use crate::wire::{duration, percent};

pub(super) fn apply(cluster: &mut Cluster, upstream: &Upstream) {
    let (policy, config) = balancer(upstream.balancer.unwrap_or(Balancer::LeastRequest), upstream.warmup);
    cluster.set_lb_policy(policy);
    cluster.lb_config = config;
    cluster.outlier_detection = upstream.outliers.as_ref().map(outlier_detection);
    cluster.common_lb_config = Some(CommonLbConfig {
        // By default Envoy turns to unready endpoints once they are the majority.
        healthy_panic_threshold: percent(upstream.outliers.as_ref().map_or(0, |it| it.min_healthy_percent).into()),
        locality_config_specifier: match upstream.spread {
            Spread::Even => None,
            Spread::Weighted => Some(LocalityConfigSpecifier::LocalityWeightedLbConfig(Default::default())),
            Spread::ZoneAware { minimum_endpoints } => {
                Some(LocalityConfigSpecifier::ZoneAwareLbConfig(ZoneAwareLbConfig {
                    min_cluster_size: minimum_endpoints,
                    ..Default::default()
                }))
            }
        },
        ..Default::default()
    });
}

pub(crate) fn balancer(balancer: Balancer, warmup: Option<Warmup>) -> (LbPolicy, Option<LbConfig>) {
    let slow_start = warmup.map(|warmup| SlowStartConfig {
        slow_start_window: duration(warmup.window),
        aggression: Some(RuntimeDouble {
            default_value: f64::from(warmup.aggression) / 1000.0,
            runtime_key: "lateen.unused".into(),
        }),
        min_weight_percent: percent(warmup.initial.as_percent()),
    });
    match balancer {
        Balancer::Random => (LbPolicy::Random, None),
        Balancer::LeastRequest => {
            let config = |it| cluster::LeastRequestLbConfig { slow_start_config: Some(it), ..Default::default() };
            (LbPolicy::LeastRequest, slow_start.map(config).map(LbConfig::LeastRequestLbConfig))
        }
        Balancer::RoundRobin => {
            let config = |it| cluster::RoundRobinLbConfig { slow_start_config: Some(it) };
            (LbPolicy::RoundRobin, slow_start.map(config).map(LbConfig::RoundRobinLbConfig))
        }
        Balancer::RingHash { minimum_size } => {
            let config = cluster::RingHashLbConfig { minimum_ring_size: minimum_size, ..Default::default() };
            (LbPolicy::RingHash, Some(LbConfig::RingHashLbConfig(config)))
        }
        Balancer::Maglev { table_size } => {
            (LbPolicy::Maglev, Some(LbConfig::MaglevLbConfig(cluster::MaglevLbConfig { table_size })))
        }
    }
}

fn outlier_detection(outliers: &Outliers) -> OutlierDetection {
    let enforced = |count: u32| Some(if count > 0 { 100 } else { 0 });
    OutlierDetection {
        consecutive_5xx: Some(outliers.server_errors),
        enforcing_consecutive_5xx: enforced(outliers.server_errors),
        consecutive_gateway_failure: Some(outliers.gateway_errors),
        enforcing_consecutive_gateway_failure: enforced(outliers.gateway_errors),
        split_external_local_origin_errors: outliers.local_errors.is_some(),
        consecutive_local_origin_failure: outliers.local_errors,
        enforcing_success_rate: Some(0),
        enforcing_local_origin_success_rate: Some(0),
        interval: duration(outliers.interval),
        base_ejection_time: duration(outliers.base_ejection_time),
        max_ejection_percent: Some(outliers.max_ejected_percent),
        ..Default::default()
    }
}
