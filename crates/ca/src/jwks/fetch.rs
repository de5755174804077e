//! Getting a key set once.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lateen_identity::{KeySet, KeySetError};
use serde::Deserialize;

use super::{FetchOptions, KeySource, Want};
use crate::http::{Client, HttpError, Url};

const MAX_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("the discovery document has no jwks_uri")]
    Discovery,
    #[error("the body is not a key set: {0}")]
    Body(#[from] KeySetError),
    #[error("{}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
}

#[derive(Deserialize)]
struct DiscoveryDocument {
    jwks_uri: String,
}

/// One attempt, with discovery and redirects all within the want's timeout.
pub async fn fetch(want: &Want, options: &FetchOptions) -> Result<KeySet, FetchError> {
    let client = Client { allow_loopback: options.allow_loopback, roots_file: options.roots_file.clone() };
    let attempt = async {
        let url = match &want.source {
            KeySource::Uri(url) => Url::parse(url)?,
            KeySource::Discovery(issuer) => discover(&client, issuer).await?,
        };
        let (_, body) = client.get(url).await?;
        Ok(KeySet::parse(str::from_utf8(&body).map_err(|_| KeySetError::NotAKeySet)?)?)
    };
    tokio::time::timeout(want.timeout.min(MAX_TIMEOUT), attempt).await.map_err(|_| HttpError::Timeout)?
}

async fn discover(client: &Client, issuer: &str) -> Result<Url, FetchError> {
    let url = Url::parse(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))?;
    let (url, body) = client.get(url).await?;
    let document: DiscoveryDocument = serde_json::from_slice(&body).map_err(|_| FetchError::Discovery)?;
    Ok(url.follow(&document.jwks_uri)?)
}

pub(crate) fn read_file(path: &Path) -> Result<KeySet, FetchError> {
    let failed = |reason| FetchError::File { path: path.into(), reason };
    let text = std::fs::read_to_string(path).map_err(|error| failed(error.to_string()))?;
    KeySet::parse(&text).map_err(|error| failed(error.to_string()))
}
