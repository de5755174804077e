//! The settings that only the native proxy has.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::Uri;
use lateen_api::mesh::ProxyConfig;

use super::Environment;

const MAX_CONNECTIONS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
const UNUSED_LIFETIME: Duration = Duration::from_secs(600);
const MAX_SERIES: NonZeroU32 = NonZeroU32::new(5000).unwrap();
const SERIES_LIFETIME: Duration = Duration::from_secs(3600);

/// Each stands for settings that the agent can be given in other ways too.
#[derive(Clone, Debug, Default)]
pub struct NativeFlags {
    pub control: Option<String>,
    pub certs: Option<PathBuf>,
}

pub(crate) struct Native {
    pub(crate) socket_mark: Option<u32>,
    pub(crate) max_connections: NonZeroU32,
    pub(crate) unused_lifetime: Duration,
    pub(crate) max_series: NonZeroU32,
    pub(crate) series_lifetime: Duration,
}

impl NativeFlags {
    pub(super) fn apply(&self, environment: &mut Environment, proxy: &mut ProxyConfig) -> Result<Native> {
        environment.set("ISTIO_META_GENERATOR", lateen_model::native::GENERATOR);
        environment.set("DISABLE_ENVOY", "true");
        if let Some(folder) = &self.certs {
            environment.set("FILE_MOUNTED_CERTS", "true");
            environment.set("LATEEN_MOUNTED_CERTS", folder.to_str().context("the path of --certs is not UTF-8")?);
        }
        if let Some(url) = &self.control {
            let parsed = url.parse::<Uri>().unwrap_or_default();
            let (host, port, policy) = match (parsed.scheme_str(), parsed.host(), parsed.path()) {
                (Some("https"), Some(host), "/") => (host, 15012, "MUTUAL_TLS"),
                (Some("http"), Some(host), "/") => (host, 15010, "NONE"),
                _ => bail!("--control is {url:?}, but must be a URL such as https://istiod.istio-system.svc:15012"),
            };
            proxy.discovery_address = format!("{host}:{}", parsed.port_u16().unwrap_or(port)).into();
            proxy.control_plane_auth_policy = Some(policy.into());
        }
        Ok(Native {
            socket_mark: environment.read("LATEEN_SOCKET_MARK", "a number", |text| text.parse().ok())?,
            max_connections: environment.number("LATEEN_MAX_CONNECTIONS", MAX_CONNECTIONS)?,
            unused_lifetime: environment.duration("LATEEN_UNUSED_CONFIG_LIFETIME", UNUSED_LIFETIME)?,
            max_series: environment.number("LATEEN_MAX_SERIES", MAX_SERIES)?,
            series_lifetime: environment.duration("LATEEN_UNUSED_SERIES_LIFETIME", SERIES_LIFETIME)?,
        })
    }
}
