//! Where the application serves its metrics, for the agent to merge them with the proxy's.

use serde::{Deserialize, Serialize};

use crate::InvalidOption;

pub const VARIABLE: &str = "ISTIO_PROMETHEUS_ANNOTATIONS";
/// Where the agent serves the merged metrics.
pub const MERGED_PATH: &str = "/stats/prometheus";

/// The sidecar's own. Scraping one would loop, count twice, or show the administration port to anyone.
const RESERVED_PORTS: [u16; 9] = [15000, 15001, 15004, 15006, 15008, 15020, 15021, 15053, 15090];

/// The pod's `prometheus.io` annotations as they were written. What is absent is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Annotations {
    pub scrape: String,
    pub path: String,
    pub port: String,
    /// In place of `path` and `port`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Place {
    pub port: String,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub port: u16,
    /// It starts with a slash, and may have a query.
    pub path: String,
}

impl Annotations {
    pub fn targets(&self, status_port: u16) -> Result<Vec<Target>, InvalidOption> {
        if crate::parse_switch(&self.scrape) == Some(false) {
            return Ok(Vec::new());
        }
        if self.targets.is_empty() {
            let port = if self.port.is_empty() { "80" } else { &self.port };
            return Ok(vec![Target::new(port, &self.path, status_port)?]);
        }
        self.targets.iter().map(|Place { port, path }| Target::new(port, path, status_port)).collect()
    }
}

impl Target {
    pub fn new(port: &str, path: &str, status_port: u16) -> Result<Self, InvalidOption> {
        let number = port.parse().ok().filter(|port| *port != 0).ok_or_else(|| InvalidOption::new(port, "a port"))?;
        if number == status_port || RESERVED_PORTS.contains(&number) {
            return Err(InvalidOption::new(port, "an application's port, but one of the sidecar's own"));
        }
        if !path.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(InvalidOption::new(path, "a URL's path"));
        }
        let path = if path.is_empty() { "metrics" } else { path.strip_prefix('/').unwrap_or(path) };
        Ok(Self { port: number, path: format!("/{path}") })
    }
}
