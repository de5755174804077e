use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use lateen_identity::LiveAuthority;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

/// The gauges count only upwards. As counters their names would gain `_total`, which istiod's do not have.
#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) requests: Gauge,
    pub(crate) unauthenticated: Gauge,
    pub(crate) unreadable: Gauge,
    pub(crate) failed: Gauge,
    pub(crate) issued: Gauge,
    pub(crate) throttled: Counter,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry, authority: LiveAuthority) -> Self {
        let throttled = Counter::default();
        registry.register("lateen_ca_throttled", "Signing requests refused by a rate limit", throttled.clone());
        registry.register_collector(Box::new(Expiries(authority)));
        let mut count = |name, help| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        Self {
            requests: count("citadel_server_csr_count", "Signing requests"),
            unauthenticated: count(
                "citadel_server_authentication_failure_count",
                "Signing requests from no one proven",
            ),
            unreadable: count("citadel_server_csr_parsing_err_count", "Signing requests that were unusable"),
            failed: count("citadel_server_csr_sign_err_count", "Certificates that could not be signed"),
            issued: count("citadel_server_success_cert_issuance_count", "Certificates issued"),
            throttled,
        }
    }
}

/// Worked out at each scrape, since the time left keeps changing.
#[derive(Debug)]
struct Expiries(LiveAuthority);

impl Collector for Expiries {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (authority, now) = (self.0.current(), unix_seconds(SystemTime::now()));
        for (what, expires) in [("root_cert", authority.trust_bundle()[0].expires), ("cert_chain", authority.expires())]
        {
            let at = unix_seconds(expires);
            for (unit, help, value) in [("timestamp", "When it expires.", at), ("seconds", "Time left.", at - now)] {
                let name = format!("citadel_server_{what}_expiry_{unit}");
                ConstGauge::new(value).encode(encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn unix_seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
}
